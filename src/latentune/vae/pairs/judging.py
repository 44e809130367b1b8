"""What changes within pairs, and judging a model by held-out pairs with no labels."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.distributions import Gaussian
from latentune.messages import in_chunks
from latentune.options import Estimator
from latentune.preprocessing.inputs import as_floats
from latentune.vae.config import Group
from latentune.vae.groups import short_way
from latentune.vae.model import Model
from latentune.vae.networks.factors import RANGE
from latentune.vae.pairs.adaptive import Sharing, evidently_changed
from latentune.vae.pairs.pairing import Pairing, Pairs

PAIRS_LISTED_FROM_A_GRID = 10_000
#: An axis outside the groups is called changing if it changes this often, relative to the one that changes most.
OFTEN = 0.5
#: Correcting an axis's rate of change for the changes that go undetected may at most double it.
LEAST_SEEN = 0.5


@torch.no_grad()
def changes_within(model: Model, data: Dataset, pairing: Pairing, estimator: Estimator, seed: int) -> pd.DataFrame:
    """As `changes` gives it."""
    model.require_decoder()
    found = pairing.of(data, seed)
    found = found.some(PAIRS_LISTED_FROM_A_GRID) if pairing.by_factors else found
    posteriors = _unwrapped(model, pair_posteriors(model, data, found))
    if model.latent_map:  # so that the axes are those that `embed` gives
        posteriors = model.latent_map.marginals(posteriors)
    sharing = Sharing(divergence=model.config.divergence)
    mask = evidently_changed(posteriors) if estimator == "evidence" else ~sharing.shared(posteriors)
    first, second = data.ids[found.positions.T]
    axes = {f"axis_{axis}": column.astype(int) for axis, column in enumerate(mask.T.numpy())}
    return pd.DataFrame({"first": first, "second": second, "k": _by_factor(mask, model.groups).sum(1).numpy(), **axes})


def _unwrapped(model: Model, pairs: Gaussian) -> Gaussian:
    """With the second of each of `pairs` (2, P, d) beside the first on a circle, even across its axis's ends."""
    circles, mean = [group.axes[0] for group in model.groups if group.kind == "circle"], pairs.mean.clone()
    first, second = mean[..., circles]
    mean[1, :, circles] = first + short_way(second - first, RANGE * model.vae.encoder.gain.item())
    return Gaussian(mean, pairs.variance)


def _by_factor(changed: Tensor, groups: tuple[Group, ...]) -> Tensor:
    """From a mask (P, d) of axes to one with a column for each group, and one for each other axis."""
    rest = changed[:, sum(len(group.axes) for group in groups) :]
    return torch.cat([*(changed[:, group.axes].any(1, keepdim=True) for group in groups), rest], 1)


def pair_posteriors(model: Model, data: Dataset, pairs: Pairs) -> Gaussian:
    """Before any latent map, with each item encoded once: (2, P, d)."""
    items, places = np.unique(pairs.positions.T, return_inverse=True)
    return model.posteriors(data.subset(items))[torch.from_numpy(places.reshape(2, -1))]


def _mean_k(pairs: Gaussian, groups: tuple[Group, ...]) -> float:
    """How many factors change in `pairs` (2, P, d). Random pairs show what share of changes is too small to detect."""
    order = torch.randperm(pairs.shape[1], generator=torch.Generator().manual_seed(0))
    shuffled = pairs.map(lambda t: torch.stack([t[0], t[1, order]]))
    seen = _by_factor(evidently_changed(shuffled), groups).double().mean(0).clamp(min=LEAST_SEEN)
    rates = _by_factor(evidently_changed(pairs), groups).double().mean(0)
    return (rates / seen).clamp(max=1).sum().item()


@torch.no_grad()
def judge_on_pairs(model: Model, data: Dataset, pairs: Pairs, sharing: Sharing) -> dict[str, Any]:
    """The reconstruction loss is in nats an item, after sharing: it is low only if what is shared really is."""
    posteriors = pair_posteriors(model, data, pairs)
    k = None if pairs.changed is None else torch.from_numpy(pairs.changed)
    z, positions = sharing(posteriors, k).sample().flatten(0, 1), pairs.positions.T.ravel()
    order, total = np.argsort(positions), 0.0  # a video is quick to read only forwards
    for chunk in in_chunks(len(order), 128, "Judging"):
        items = as_floats(model.preprocessing.prepare(data, positions[order[chunk]]).to(model.device))
        total += model.vae.reconstruction_loss(z[order[chunk]].to(model.device), items).sum().item()
    unwrapped = _unwrapped(model, posteriors)
    by_threshold = ~Sharing(divergence=sharing.divergence).shared(unwrapped)
    # A group with sharp posteriors would set the paper's threshold, and hide the others.
    rates = (evidently_changed(unwrapped) if model.groups else by_threshold).double().mean(0)
    is_changing = rates >= OFTEN * rates.max()
    is_changing[[axis for group in model.groups for axis in group.axes]] = True
    return {
        "held_out_reconstruction": round(total / len(order), 3),
        "estimated_k": round(_mean_k(unwrapped, model.groups), 3),
        "threshold_k": round(by_threshold.sum(1).double().mean().item(), 3),
        "change_rates": rates.round(decimals=3).tolist(),
        "changing_axes": (is_changing & (rates > 0)).nonzero()[:, 0].tolist(),
    }
