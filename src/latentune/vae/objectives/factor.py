"""FactorVAE (Kim and Mnih, 2018): a penalty on the total correlation, estimated by a discriminator."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus
from torch.optim import Optimizer

from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks.vae import VAE
from latentune.vae.objectives.beta import Encoded, PlainVAE
from latentune.vae.training.method import Parts
from latentune.vae.training.optimisers import optimisers_for


class FactorVAE(PlainVAE):
    """The discriminator's logit is log q(z) / Π q(z_j).

    Neither loss reaches the other's weights, so one backward pass serves both optimisers.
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
