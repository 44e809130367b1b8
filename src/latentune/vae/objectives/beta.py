"""The VAE (Kingma and Welling, 2014), which the other objectives extend, and β-VAE (Higgins et al., 2017)."""

from typing import NamedTuple

import torch
from torch import Tensor

from latentune.distributions import Gaussian, kl_to_prior
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks.architectures import NORMALISED
from latentune.vae.networks.vae import VAE
from latentune.vae.training.method import Method, Parts


class Batch(NamedTuple):
    items: Tensor  # (n, *input_shape)
    progress: Tensor  # not a float, for each value of which a compiled step would be compiled again


class Encoded(NamedTuple):
    posterior: Gaussian  # (n, d)
    z: Tensor  # (n, d), drawn from it
    kl: Tensor  # the batch's mean
    progress: Tensor


class PlainVAE(Method):
    #: The six strengths that the study tries.
    strengths: tuple[float, ...] = ()

    def __init__(self, vae: VAE, inputs: Inputs, batch_size: int, strength: float) -> None:
        super().__init__()
        self.vae, self.inputs, self.batch_size, self.strength = vae, inputs, batch_size, strength
        self.learning_rate = (dict.fromkeys(NORMALISED, 3e-3) | {"conv64": 5e-4}).get(vae.architecture, 2e-3)

    def draw(self, progress: float) -> Batch:
        return Batch(self.inputs.random(self.batch_size), torch.full((), progress, device=self.inputs.device))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        posterior = self.vae.encode(batch.items)
        encoded = Encoded(posterior, posterior.sample(), kl_to_prior(posterior).sum(-1).mean(), batch.progress)
        reconstruction = self.vae.reconstruction_loss(encoded.z, batch.items).mean()
        penalty, parts = self.regulariser(encoded)
        return reconstruction + penalty, {"reconstruction": reconstruction, "kl": encoded.kl} | parts

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        return encoded.kl, {}


class BetaVAE(PlainVAE):
    strengths = (1, 2, 4, 6, 8, 16)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        return self.strength * encoded.kl, {}
