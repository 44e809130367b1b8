"""Axes that training has switched off."""

import torch
from torch import Tensor

from latentune.distributions import Gaussian
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks.vae import VAE
from latentune.vae.training.ranks import from_first

ITEMS_READ = 1024
#: The variance of an idle axis's means is under this share of its posteriors' own, which is under 0.01 bits.
IDLE_BELOW = 0.01
IDLE_VARIANCE = 0.9  # of the posteriors on an axis that is made idle


def some_posteriors(vae: VAE, inputs: Inputs) -> Gaussian:
    with vae.encoder.evaluating():
        return Gaussian.cat([vae.encoder(items) for items in inputs.random(ITEMS_READ).split(128)])


def idle(posteriors: Gaussian) -> Tensor:
    """Whether each axis of `posteriors` (n, d) is: (d,)."""
    return posteriors.mean.var(0) < IDLE_BELOW * posteriors.variance.mean(0)


@torch.no_grad()
def silence_idle_axes(vae: VAE, inputs: Inputs) -> None:
    """Holds their means at their average, unless every axis is idle.

    An idle axis's means are a faint echo of the others. The decoder cannot hear that, but any reader who
    standardises or bins the axes would take it for a signal.
    """
    posteriors = some_posteriors(vae, inputs)
    averages = from_first(posteriors.mean.mean(0))
    is_idle = from_first(idle(posteriors))
    if not is_idle.all():
        head = vae.encoder.last_layer
        head.weight[: vae.latents][is_idle] = 0
        head.bias[: vae.latents][is_idle] = averages[is_idle] / vae.encoder.gain
