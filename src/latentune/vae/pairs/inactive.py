"""Silencing the inactive axes of a trained VAE: those whose posterior has collapsed to the prior."""

import torch

from latentune.distributions import Gaussian
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks import VAE
from latentune.vae.training.ranks import from_first

ITEMS_READ = 1024
#: An axis is inactive if its means vary by less than this share of its posterior variance: under 0.01 bits.
INACTIVE_BELOW = 0.01


@torch.no_grad()
def silence_inactive_axes(vae: VAE, inputs: Inputs) -> None:
    """Makes each inactive axis's mean a constant, unless every axis is inactive.

    Otherwise its means are a faint copy of the active axes. The posterior's noise hides that from the decoder, but
    anyone who standardises or bins the axes would take it for a signal.
    """
    with vae.encoder.evaluating():
        posteriors = Gaussian.cat([vae.encoder(items) for items in inputs.random(ITEMS_READ).split(128)])
    averages = from_first(posteriors.mean.mean(0))
    is_inactive = from_first(posteriors.mean.var(0) < INACTIVE_BELOW * posteriors.variance.mean(0))
    if not is_inactive.all():
        head = vae.encoder.last_layer
        head.weight[: vae.latents][is_inactive] = 0
        head.bias[: vae.latents][is_inactive] = averages[is_inactive] / vae.encoder.gain
