"""Judging a model by pairs alone, with no labels."""

from typing import Any

import numpy as np
import torch

from latentune.data.dataset import Dataset
from latentune.distributions import Gaussian
from latentune.events import in_chunks
from latentune.options import Estimator
from latentune.preprocessing.inputs import as_floats
from latentune.vae.model import Model
from latentune.vae.pairs.pairing import Pairs
from latentune.vae.pairs.sharing import Sharing, evidently_changed

#: An axis is called changing if it changes at least this often, relative to the one that changes most.
OFTEN = 0.5
#: Correcting an axis's rate of change for the changes that go undetected may at most double it.
LEAST_SEEN = 0.5


def pair_posteriors(model: Model, data: Dataset, pairs: Pairs) -> Gaussian:
    """Before any latent map, with each item encoded once: (2, P, d)."""
    items, places = np.unique(pairs.positions.T, return_inverse=True)
    return model.posteriors(data.subset(items))[torch.from_numpy(places.reshape(2, -1))]


def changed_axes(model: Model, data: Dataset, pairs: Pairs, sharing: Sharing, estimator: Estimator) -> np.ndarray:
    """A mask (P, d) over the axes that `embed` gives."""
    posteriors = pair_posteriors(model, data, pairs)
    if model.latent_map:
        posteriors = model.latent_map.marginals(posteriors)
    return (evidently_changed(posteriors) if estimator == "evidence" else ~sharing.shared(posteriors)).numpy()


def _mean_k(pairs: Gaussian) -> float:
    """How many axes change in `pairs` (2, P, d). Random pairs show what share of changes is too small to detect."""
    order = torch.randperm(pairs.shape[1], generator=torch.Generator().manual_seed(0))
    shuffled = pairs.map(lambda t: torch.stack([t[0], t[1, order]]))
    seen = evidently_changed(shuffled).double().mean(0).clamp(min=LEAST_SEEN)
    rates = evidently_changed(pairs).double().mean(0)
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
    rates = (~sharing.shared(posteriors)).double().mean(0)
    return {
        "held_out_reconstruction": round(total / len(order), 3),
        "estimated_k": round(_mean_k(posteriors), 3),
        "threshold_k": round(rates.sum().item(), 3),
        "change_rates": rates.round(decimals=3).tolist(),
        "changing_axes": ((rates >= OFTEN * rates.max()) & (rates > 0)).nonzero()[:, 0].tolist(),
    }
