"""The thesis's comparison loss (4.7) with no labels, and the VAE that is trained by it."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from latentune.distributions import pairwise
from latentune.vae.comparing import ITEMS_FOR_THE_ELBO, Comparing
from latentune.vae.contrastive.partners import Partners
from latentune.vae.networks.encoder import Encoder
from latentune.vae.networks.head import ComparisonHead
from latentune.vae.networks.vae import VAE
from latentune.vae.training.method import Parts

#: Lower, and the loss dwells on the nearest wrong partners, which are often of the item's own kind.
TEMPERATURE = 4.0


def agreement(encoder: Encoder, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """For `pairs` (2, n, ...): the log loss of picking each view's partner by logBC, and the share picked right."""
    posteriors = encoder(pairs.flatten(0, 1)).map(lambda t: t.unflatten(0, (2, -1)))
    logits = pairwise("logbc", posteriors[0], posteriors[1]) / TEMPERATURE
    partners = torch.arange(len(logits), device=logits.device)
    loss = (cross_entropy(logits, partners) + cross_entropy(logits.T, partners)) / 2
    return loss, (logits.argmax(1) == partners).float().mean()


class Batch(NamedTuple):
    pairs: Tensor  # (2, n, *view_shape)
    plain: Tensor  # (m, *input_shape), for the ELBO


class ViewsVAE(Comparing):
    """Minimises C/(C+1) × the agreement loss + 1/(C+1) × -ELBO per input dimension."""

    def __init__(self, vae: VAE, head: ComparisonHead, partners: Partners, C: float) -> None:
        super().__init__(vae, head, C)
        self.partners = partners
        self.head.log_temperature.data.fill_(math.log(TEMPERATURE))
        # A whole image costs as much as several windows.
        self.plain_count = ITEMS_FOR_THE_ELBO // 3 if partners.views.window else ITEMS_FOR_THE_ELBO

    def draw(self, progress: float) -> Batch:
        if self.training:
            self.partners.follow(self.vae.encoder, progress)
        return Batch(self.partners.draw(), self.partners.inputs.random(self.plain_count))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        loss, matched = agreement(self.vae.encoder, batch.pairs)
        with self.vae.encoder.evaluating():  # so few items would spoil the running statistics
            posterior = self.vae.encoder(batch.plain)
        total, elbo = self.with_elbo(loss, posterior, batch.plain)
        return total, {"matched": matched} | elbo
