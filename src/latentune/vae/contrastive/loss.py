"""A contrastive loss (InfoNCE) between posteriors, which is the thesis's loss 4.7 with no labels."""

import math
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from latentune.distributions import pairwise
from latentune.vae.comparing import ITEMS_FOR_THE_ELBO, Comparing
from latentune.vae.contrastive.positive_pairs import PositivePairs
from latentune.vae.networks.encoder import Encoder
from latentune.vae.networks.head import ComparisonHead
from latentune.vae.networks.vae import VAE
from latentune.vae.training.method import Parts

#: At a lower one the loss concentrates on the hardest negatives, which are often of the item's own class.
TEMPERATURE = 4.0


def contrastive_loss(encoder: Encoder, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy of matching up the two sides of positive `pairs` (2, n, ...) by logBC, and the accuracy."""
    posteriors = encoder(pairs.flatten(0, 1)).map(lambda t: t.unflatten(0, (2, -1)))
    logits = pairwise("logbc", posteriors[0], posteriors[1]) / TEMPERATURE
    targets = torch.arange(len(logits), device=logits.device)
    loss = (cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2
    return loss, (logits.argmax(1) == targets).float().mean()


class Batch(NamedTuple):
    pairs: Tensor  # (2, n, *augmented_shape)
    plain: Tensor  # (m, *input_shape), for the ELBO


class ContrastiveVAE(Comparing):
    """Minimises C/(C+1) × the contrastive loss + 1/(C+1) × -ELBO per input dimension."""

    def __init__(self, vae: VAE, head: ComparisonHead, positive_pairs: PositivePairs, C: float) -> None:
        super().__init__(vae, head, C)
        self.positive_pairs = positive_pairs
        self.head.log_temperature.data.fill_(math.log(TEMPERATURE))
        # A whole image costs as much as several windows.
        self.plain_count = ITEMS_FOR_THE_ELBO // 3 if positive_pairs.augmentation.window else ITEMS_FOR_THE_ELBO

    def draw(self, progress: float) -> Batch:
        if self.training:
            self.positive_pairs.update(self.vae.encoder, progress)
        return Batch(self.positive_pairs.draw(), self.positive_pairs.inputs.random(self.plain_count))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        loss, matched = contrastive_loss(self.vae.encoder, batch.pairs)
        with self.vae.encoder.evaluating():  # so few items would spoil batch normalisation's running statistics
            posterior = self.vae.encoder(batch.plain)
        total, elbo = self.with_elbo(loss, posterior, batch.plain)
        return total, {"matched": matched} | elbo
