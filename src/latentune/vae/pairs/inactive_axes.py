"""Inactive axes, whose posterior has collapsed to the prior, and making the redundant ones inactive too."""

from itertools import permutations

import torch
from scipy.spatial import KDTree
from torch import Tensor, nn

from latentune.distributions import Gaussian
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks.vae import VAE
from latentune.vae.training.ranks import from_first

ITEMS_READ = 1024
#: An axis is inactive if its means vary by less than this share of its posterior variance: under 0.01 bits.
INACTIVE_BELOW = 0.01
INACTIVE_VARIANCE = 0.9  # of the posteriors on an axis that is made inactive
NEIGHBOURS = 8
#: An axis is redundant if one other axis predicts all of its variance but this share.
REDUNDANT_BELOW = 0.1


def some_posteriors(vae: VAE, inputs: Inputs) -> Gaussian:
    with vae.encoder.evaluating():
        return Gaussian.cat([vae.encoder(items) for items in inputs.random(ITEMS_READ).split(128)])


def inactive(posteriors: Gaussian) -> Tensor:
    """A mask (d,) of the inactive axes of `posteriors` (n, d)."""
    return posteriors.mean.var(0) < INACTIVE_BELOW * posteriors.variance.mean(0)


@torch.no_grad()
def silence_inactive_axes(vae: VAE, inputs: Inputs) -> None:
    """Makes each inactive axis's mean a constant, unless every axis is inactive.

    Otherwise its means are a faint copy of the active axes. The posterior's noise hides that from the decoder, but
    anyone who standardises or bins the axes would take it for a signal.
    """
    posteriors = some_posteriors(vae, inputs)
    averages = from_first(posteriors.mean.mean(0))
    is_inactive = from_first(inactive(posteriors))
    if not is_inactive.all():
        head = vae.encoder.last_layer
        head.weight[: vae.latents][is_inactive] = 0
        head.bias[: vae.latents][is_inactive] = averages[is_inactive] / vae.encoder.gain


def unexplained_variance(codes: Tensor, known: Tensor) -> Tensor:
    """The variance (...) left when `codes` (n, ...) are predicted from `known` (n, m) by k-nearest neighbours."""
    nearest = KDTree(known).query(known, min(NEIGHBOURS + 1, len(known)))[1].reshape(len(known), -1)
    return (codes - codes[nearest[:, 1:]].mean(1)).var(0)


def redundant_axes(means: Tensor, samples: Tensor, active: list[int]) -> list[int]:
    """Those of the `active` axes whose `means` (n, d) are a function of the `samples` (n, d) of one not yet dropped.

    The decoder receives only samples, so of two axes that follow one factor, the noisier one is redundant.
    """
    if not samples.isfinite().all():  # training has diverged, which its next check reports
        return []
    left = {source: (unexplained_variance(means, samples[:, [source]]) / means.var(0)).tolist() for source in active}
    found: list[int] = []
    for share, axis, source in sorted((left[source][axis], axis, source) for axis, source in permutations(active, 2)):
        if share < REDUNDANT_BELOW and axis not in found and source not in found:
            found.append(axis)
    return found


@torch.no_grad()
def drop_redundant_axes(vae: VAE, inputs: Inputs) -> None:
    """Makes them inactive, identically in every process. The decoder then needs some steps to do without them.

    A non-linear copy of a factor changes only when the factor does, so the penalties on changes do not remove it.
    """
    with torch.autocast(vae.device.type, enabled=False):
        posteriors = some_posteriors(vae, inputs).map(lambda t: t.cpu())
    active = (~inactive(posteriors)).nonzero().flatten().tolist()
    head = vae.encoder.last_layer
    first = next(layer for layer in vae.decoder.modules() if isinstance(layer, nn.Linear))
    for axis in redundant_axes(posteriors.mean, posteriors.sample(), active):
        first.bias.add_(first.weight[:, axis] * float(posteriors.mean[:, axis].mean()))
        first.weight[:, axis] = 0
        head.weight[axis :: vae.latents] = 0
        head.bias[axis] = 0
        head.bias[vae.latents + axis] = torch.tensor(INACTIVE_VARIANCE).logit()
    for parameter in (*head.parameters(), *first.parameters()):
        from_first(parameter.data)
