"""The parts that a VAE gains when pairs have shown its factors: their own encoder, and the decoder's way to read them.

A factor is a group of axes. Those come first among the latents, and the VAE's own encoder gives the rest.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from latentune.distributions import Gaussian, full_precision
from latentune.vae.config import Group

BLOCK_SIZE = 8
CENTRES = 256
#: A squared distance in a block, in which two states of a factor are at least about 1 apart.
SOFTNESS = 0.15
#: States are evenly spaced over this range around 0, which gives their axis the variance of the prior.
RANGE = 2 * math.sqrt(3)
#: How far the decoder blends neighbouring states, in squared spacings. A choice has nothing between its states.
BLENDING = {"choice": 0.1, "line": 0.5, "circle": 0.5, "space": 0.5}
#: Of the spacing of the states: the least deviation of a posterior.
LEAST_DEVIATION = 0.1
FAR = 1000.0  # where the centres that a factor does not need are put


class Coordinates(NamedTuple):
    """How a block becomes w = m numbers for a group's m axes. For a circle's one axis they are its cosine and sine."""

    centres: Tensor  # (CENTRES, BLOCK_SIZE)
    values: Tensor  # (CENTRES, w): an item takes those of the centres near it,
    matrix: Tensor  # (BLOCK_SIZE, w): and adds this map of its block
    variance: Tensor  # (m,)
    states: Tensor  # (states, m): the points on the axes for which the decoder learns an embedding

    @classmethod
    def blank(cls, group: Group) -> Self:
        axes = len(group.axes)
        width = 2 if group.kind == "circle" else axes
        shapes = (CENTRES, BLOCK_SIZE), (CENTRES, width), (BLOCK_SIZE, width), (axes,), (group.states, axes)
        return cls(*map(torch.zeros, shapes))

    @classmethod
    def around(cls, centres: Tensor, values: Tensor, states: Tensor) -> Self:
        """With any number of `centres` up to CENTRES, no map of the block, and the least variance."""
        spare = (0, 0, 0, CENTRES - len(centres))
        matrix = torch.zeros(BLOCK_SIZE, values.shape[1])
        variance = (LEAST_DEVIATION * spacing_of(states)).square().repeat(states.shape[1])
        return cls(pad(centres, spare, value=FAR), pad(values, spare), matrix, variance, states)


class Readout(nn.Module):
    """One factor's block (n, BLOCK_SIZE) to the posterior on its axes (n, m)."""

    centres: Tensor
    values: Tensor
    matrix: Tensor
    variance: Tensor

    def __init__(self, group: Group, coordinates: Coordinates) -> None:
        super().__init__()
        self.is_circle = group.kind == "circle"
        for name in ("centres", "values", "matrix", "variance"):
            self.register_buffer(name, getattr(coordinates, name).clone())

    def forward(self, block: Tensor) -> Gaussian:
        mean = nearness(block, self.centres) @ self.values + block @ self.matrix
        if self.is_circle:
            mean = torch.atan2(mean[:, 1:], mean[:, :1]) * (RANGE / math.tau)
        return Gaussian(mean, self.variance.expand_as(mean))


def nearness(block: Tensor, centres: Tensor) -> Tensor:
    """Weights (n, C) that add up to 1, from (n, BLOCK_SIZE) and (C, BLOCK_SIZE)."""
    return ((2 * block @ centres.T - centres.square().sum(1)) / SOFTNESS).softmax(1)


class FactorEncoder(nn.Module):
    """Items to the posteriors on every group's axes. It is fixed, so later training cannot mix the factors again."""

    def __init__(self, network: nn.Sequential, groups: Sequence[Group], coordinates: Sequence[Coordinates]) -> None:
        """`network` ends in BLOCK_SIZE numbers for each group."""
        super().__init__()
        self.network = network.requires_grad_(False).eval()
        self.readouts = nn.ModuleList(map(Readout, groups, coordinates))

    def train(self, mode: bool = True) -> Self:
        return self

    def forward(self, items: Tensor) -> Gaussian:
        features = self.network[:-1](items).float()
        with full_precision(features):
            blocks = self.network[-1](features).split(BLOCK_SIZE, 1)
            return Gaussian.cat([readout(block) for readout, block in zip(self.readouts, blocks, strict=True)], -1)


def evenly_spaced(count: int) -> Tensor:
    """The places (count, 1) of so many states on one axis."""
    return ((torch.arange(count) + 0.5) / count - 0.5)[:, None] * RANGE


def spacing_of(states: Tensor) -> Tensor:
    """The median distance from one of `states` (S, m) to its nearest neighbour."""
    return torch.cdist(states, states).topk(2, largest=False).values[:, 1].median()


class StateWeights(nn.Module):
    """Latents (n, d) to the weight (n, states) of each of one group's states."""

    states: Tensor
    spacing: Tensor

    def __init__(self, group: Group, states: Tensor) -> None:
        super().__init__()
        self.group = group
        self.register_buffer("states", states.clone())
        self.register_buffer("spacing", spacing_of(states))

    def forward(self, z: Tensor) -> Tensor:
        offsets = z[:, None, self.group.axes[0] : self.group.axes[-1] + 1] - self.states
        if self.group.kind == "circle":
            offsets = offsets - RANGE * (offsets / RANGE).round()
        return (-(offsets / self.spacing).square().sum(-1) / BLENDING[self.group.kind]).softmax(1)


class FactorLayer(nn.Module):
    """Takes the place of a decoder's first layer, `entry`, and adds an embedding of each factor's state to it.

    From one number alone, a decoder would need long to learn six unrelated colours, or that a turn ends where it began.
    """

    is_linear: Tensor

    def __init__(
        self, entry: nn.Module, latents: int, groups: Sequence[Group], coordinates: Sequence[Coordinates]
    ) -> None:
        super().__init__()
        self.entry = entry
        self.weights = nn.ModuleList(map(StateWeights, groups, (each.states for each in coordinates)))
        width = getattr(entry, "out_features", latents)
        self.embeddings = nn.Linear(sum(group.states for group in groups), width, bias=False)
        nn.init.normal_(self.embeddings.weight, std=len(groups) ** -0.5)
        by_state_alone = [axis for group in groups if group.kind in ("circle", "choice") for axis in group.axes]
        is_linear = torch.tensor([axis not in by_state_alone for axis in range(latents)])
        self.register_buffer("is_linear", is_linear, persistent=False)

    def forward(self, z: Tensor) -> Tensor:
        return self.entry(z * self.is_linear) + self.embeddings(torch.cat([each(z) for each in self.weights], 1))
