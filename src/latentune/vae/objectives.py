"""The unsupervised objectives of Locatello et al.'s study. Each is reconstruction plus a regulariser."""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus
from torch.optim import Optimizer

from latentune.distributions import Gaussian, full_precision, kl_to_prior
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks import NORMALISED, VAE
from latentune.vae.training.method import Method, Parts, optimisers_for
from latentune.vae.training.ranks import pooled

STIFFNESS = 1000


class Batch(NamedTuple):
    items: Tensor  # (n, *input_shape)
    progress: Tensor


class Encoded(NamedTuple):
    posterior: Gaussian  # (n, d)
    z: Tensor  # (n, d), drawn from it
    kl: Tensor  # the batch's mean
    progress: Tensor


def learning_rate_for(vae: VAE) -> float:
    return (dict.fromkeys(NORMALISED, 3e-3) | {"conv64": 5e-4}).get(vae.architecture, 2e-3)


class PlainVAE(Method):
    """The VAE (Kingma and Welling, 2014), which the other objectives extend."""

    #: The six strengths that the study tries.
    strengths: tuple[float, ...] = ()

    def __init__(self, vae: VAE, inputs: Inputs, batch_size: int, strength: float) -> None:
        super().__init__()
        self.vae, self.inputs, self.batch_size, self.strength = vae, inputs, batch_size, strength
        self.learning_rate = learning_rate_for(vae)

    def draw(self, plan: None, progress: Tensor) -> Batch:
        return Batch(self.inputs.random(self.batch_size), progress)

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        posterior = self.vae.encode(batch.items)
        encoded = Encoded(posterior, posterior.sample(), kl_to_prior(posterior).sum(-1).mean(), batch.progress)
        reconstruction = self.vae.reconstruction_loss(encoded.z, batch.items).mean()
        penalty, parts = self.regulariser(encoded)
        return reconstruction + penalty, {"reconstruction": reconstruction, "kl": encoded.kl} | parts

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        return encoded.kl, {}


class BetaVAE(PlainVAE):
    """β-VAE (Higgins et al., 2017)."""

    strengths = (1, 2, 4, 6, 8, 16)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        return self.strength * encoded.kl, {}


class AnnealedVAE(PlainVAE):
    """AnnealedVAE (Burgess et al., 2018): the KL is held at a capacity that rises over the first third."""

    strengths = (5, 10, 25, 50, 75, 100)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        capacity = self.strength * (3 * encoded.progress).clamp(max=1)
        return STIFFNESS * (encoded.kl - capacity).abs(), {}


class FactorVAE(PlainVAE):
    """FactorVAE (Kim and Mnih, 2018): a penalty on the total correlation, estimated by a discriminator.

    Its logit is log q(z) / Π q(z_j). Neither loss reaches the other's weights, so one backward pass serves both.
    """

    strengths = (10, 20, 30, 40, 50, 100)

    def __init__(self, vae: VAE, inputs: Inputs, batch_size: int, strength: float) -> None:
        super().__init__(vae, inputs, batch_size, strength)
        # The study's discriminator would cost twice as much as any of our own networks.
        hidden = [1000] * 6 if vae.architecture == "conv64" else [256] * 4
        sizes = pairwise([vae.latents, *hidden])
        layers = [layer for size in sizes for layer in (nn.Linear(*size), nn.LeakyReLU(0.2))]
        self.discriminator = nn.Sequential(*layers, nn.Linear(hidden[-1], 1)).to(vae.device)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        frozen = {name: weight.detach() for name, weight in self.discriminator.named_parameters()}
        tc = functional_call(self.discriminator, frozen, encoded.z).float().mean()
        z = encoded.z.detach()
        shuffled = z.gather(0, torch.rand_like(z).argsort(0))
        joint, product = self.discriminator(torch.cat([z, shuffled])).float().chunk(2)
        discriminator_loss = (softplus(-joint) + softplus(product)).mean() / 2
        return encoded.kl + self.strength * tc + discriminator_loss, {"tc": tc, "discriminator": discriminator_loss}

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        own = optimisers_for(self.discriminator, learning_rate, betas=(0.5, 0.9))
        return optimisers_for(self.vae, learning_rate) + own


def total_correlation(posterior: Gaussian, z: Tensor) -> Tensor:
    """The mean of log q(z) - Σ log q(z_j) over `z` (n, d), where q is the mixture of `posterior` (n, d)."""
    densities = posterior.log_density(z[:, None])
    log_count = math.log(len(z))
    joint = densities.sum(-1).logsumexp(1) - log_count
    return (joint - (densities.logsumexp(1) - log_count).sum(-1)).mean()


class BetaTCVAE(PlainVAE):
    """β-TCVAE (Chen et al., 2018): a penalty on the total correlation, estimated on the minibatch."""

    strengths = (1, 2, 4, 6, 8, 10)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        tc = total_correlation(encoded.posterior.map(pooled), pooled(encoded.z))
        return encoded.kl + (self.strength - 1) * tc, {"tc": tc}


class DIPVAEI(PlainVAE):
    """DIP-VAE (Kumar et al., 2018): a penalty that draws the covariance of a batch's means towards the identity."""

    strengths = (1, 2, 5, 10, 20, 50)
    diagonal_weight = 10

    def covariance(self, encoded: Encoded) -> Tensor:
        means = pooled(encoded.posterior.mean)
        centred = means - means.mean(0)
        with full_precision(centred):
            return centred.T @ centred / len(centred)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        covariance = self.covariance(encoded)
        diagonal = covariance.diagonal()
        dip = (covariance - diagonal.diag()).square().sum() + self.diagonal_weight * (diagonal - 1).square().sum()
        return encoded.kl + self.strength * dip, {"dip": dip}


class DIPVAEII(DIPVAEI):
    """On the covariance of the aggregate posterior."""

    diagonal_weight = 1

    def covariance(self, encoded: Encoded) -> Tensor:
        return super().covariance(encoded) + pooled(encoded.posterior.variance).mean(0).diag()


OBJECTIVES: dict[str, type[PlainVAE]] = {
    "vae": PlainVAE,
    "beta": BetaVAE,
    "annealed": AnnealedVAE,
    "factor": FactorVAE,
    "tc": BetaTCVAE,
    "dip-i": DIPVAEI,
    "dip-ii": DIPVAEII,
}
