"""Axes that only repeat another."""

from itertools import permutations

import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks.vae import VAE
from latentune.vae.pairs.idle_axes import IDLE_VARIANCE, idle, some_posteriors
from latentune.vae.training.ranks import from_first

NEIGHBOURS = 8
#: One other axis foretells all of an echo's variance but this share.
ECHO_BELOW = 0.1


def unforetold(codes: Tensor, known: Tensor) -> Tensor:
    """The variances (...) of `codes` (n, ...) about those of the items nearest in `known` (n, m)."""
    nearest = KDTree(known).query(known, min(NEIGHBOURS + 1, len(known)))[1].reshape(len(known), -1)
    return (codes - codes[nearest[:, 1:]].mean(1)).var(0)


def echoes(means: Tensor, samples: Tensor, active: list[int]) -> list[int]:
    """Those of the `active` axes whose `means` (n, d) are a function of the `samples` (n, d) of one not yet dropped.

    Samples are all that the decoder hears, so of two copies of a factor the vaguer one is the echo.
    """
    if not samples.isfinite().all():  # training has diverged, which its next check reports
        return []
    left = {source: (unforetold(means, samples[:, [source]]) / means.var(0)).tolist() for source in active}
    found: list[int] = []
    for share, axis, source in sorted((left[source][axis], axis, source) for axis, source in permutations(active, 2)):
        if share < ECHO_BELOW and axis not in found and source not in found:
            found.append(axis)
    return found


@torch.no_grad()
def drop_echoes(vae: VAE, inputs: Inputs) -> None:
    """Makes them idle, alike in every process. The decoder then needs some steps to do without them.

    A curved copy of a factor changes only when the factor does, so no penalty on changes finds fault with it.
    """
    with torch.autocast(vae.device.type, enabled=False):
        posteriors = some_posteriors(vae, inputs).map(lambda t: t.cpu())
    active = (~idle(posteriors)).nonzero().flatten().tolist()
    head = vae.encoder.last_layer
    first = next(layer for layer in vae.decoder.modules() if isinstance(layer, nn.Linear))
    for axis in echoes(posteriors.mean, posteriors.sample(), active):
        first.bias.add_(first.weight[:, axis] * float(posteriors.mean[:, axis].mean()))
        first.weight[:, axis] = 0
        head.weight[axis :: vae.latents] = 0
        head.bias[axis] = 0
        head.bias[vae.latents + axis] = torch.tensor(IDLE_VARIANCE).logit()
    for parameter in (*head.parameters(), *first.parameters()):
        from_first(parameter.data)
