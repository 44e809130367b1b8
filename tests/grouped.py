"""Models with a group of each kind, which are built by hand so that every state is known."""

import math

import numpy as np
import pandas as pd
import torch
from torch import nn
from torch.nn.functional import pad

import latentune as lt
from latentune.vae.fitting import Fitting, Network
from latentune.vae.networks.factors import BLOCK_SIZE, CENTRES, RANGE, Coordinates, FactorLayer
from latentune.vae.training.settings import Training

GROUPS = (
    lt.Group(kind="line", axes=(0,), states=12),
    lt.Group(kind="choice", axes=(1,), states=4),
    lt.Group(kind="space", axes=(2, 3), states=6),
    lt.Group(kind="circle", axes=(4,), states=12),
)
FACTORS = ("size", "colour", "place", "turn")
LATENTS = 6
#: Bring each column of the rows between 0.1 and 0.9.
SPANS = np.array([11, 3, 5, 2, 2]) / 0.8
LEAST = np.array([0, 0, 0, 1, 1]) + 0.1 * SPANS


def factor_grid():
    """(3456, 4) states, of which the circle's changes fastest."""
    return np.indices([group.states for group in GROUPS]).reshape(4, -1).T


def rows_of(states):
    """A table that gives the states away, with the circle as two columns."""
    size, colour, place, turn = np.transpose(states).astype(float)
    angle = turn * math.tau / 12
    return pd.DataFrame({"size": size, "colour": colour, "place": place, "x": np.cos(angle), "y": np.sin(angle)})


def images_of(states):
    """(n, 8, 8), with a band for each column of those rows."""
    bands = (rows_of(states).to_numpy() + LEAST) / SPANS
    return (255 * bands[:, [0, 0, 1, 1, 2, 2, 3, 4], None].repeat(8, 2)).round().astype(np.uint8)


def states_of(made):
    """The reverse of those two, unrounded: (..., 4)."""
    if isinstance(made, pd.DataFrame):
        made = made[["size", "colour", "place", "x", "y"]].to_numpy(float)
    else:
        made = made.mean((-1, -2))[..., [0, 2, 4, 6, 7]] * SPANS - LEAST
    turn = (np.arctan2(made[..., 4], made[..., 3]) * 12 / math.tau + 0.5) % 12 - 0.5
    return np.concatenate([made[..., :3], turn[..., None]], -1)


def points_of(group):
    """Its states on its axes: (S, m)."""
    if group.kind == "space":
        return torch.cartesian_prod(torch.tensor([-1.2, 0.05, 1.2]), torch.tensor([-1.0, 1.0]))
    return ((torch.arange(group.states) + 0.5) / group.states - 0.5)[:, None] * RANGE


@torch.no_grad()
def with_groups(data, states):
    """A model whose last layers are solved for, so that it encodes `data` to its `states` (N, 4) and decodes those."""
    torch.manual_seed(0)
    data = lt.load_data(data)
    model = Fitting(None, data, Training(device="cpu"), Network(LATENTS, arch="mlp", likelihood="gaussian")).model
    vae, items = model.vae, torch.cat(list(model.stream(data, "Reading")))
    trunk, width = vae.new_trunk()
    for _ in range(20):  # for its batch normalisation
        trunk(vae.encoder.centred(items[torch.randint(len(items), (64,))]))
    coordinates = [_coordinates(group) for group in GROUPS]
    blocks = torch.cat([each.centres[own] for each, own in zip(coordinates, states.T, strict=True)], 1)
    head = nn.Linear(width, len(GROUPS) * BLOCK_SIZE)
    _solve(head, trunk.eval()(vae.encoder.centred(items)), blocks)
    model.configure(groups=GROUPS)
    vae.add_factors(nn.Sequential(trunk, head), GROUPS, coordinates)
    entry, hidden, last = (layer for layer in vae.decoder if isinstance(layer, FactorLayer | nn.Linear))
    for parameter in (*vae.encoder.last_layer.parameters(), *entry.entry.parameters(), hidden.bias):
        parameter.zero_()
    nn.init.eye_(entry.embeddings.weight)
    nn.init.eye_(hidden.weight)
    _solve(last, entry(vae.encoder(items).mean), (items - vae.likelihood.expected(0 * items)).flatten(1))
    return model


def _coordinates(group):
    points, spare = points_of(group), (0, 0, 0, CENTRES - group.states)
    centres = 3 * torch.arange(group.states).float()[:, None]
    values = points
    if group.kind == "circle":
        values = torch.cat([(points * math.tau / RANGE).cos(), (points * math.tau / RANGE).sin()], 1)
        centres = 6 * values
    centres = pad(pad(centres, (0, BLOCK_SIZE - centres.shape[1])), spare, value=1000)
    variance = torch.full((len(group.axes),), 1e-3)
    return Coordinates(centres, pad(values, spare), torch.zeros(BLOCK_SIZE, values.shape[1]), variance, points)


def _solve(layer, inputs, outputs):
    inputs = pad(inputs.double(), (0, 1), value=1)
    solved = torch.linalg.solve(inputs.T @ inputs + 1e-4 * torch.eye(inputs.shape[1]), inputs.T @ outputs.double())
    layer.weight.copy_(solved[:-1].T)
    layer.bias.copy_(solved[-1])
