"""Contrastive learning on pairs: an encoder learns to pick each item's partner out of the batch.

Reconstruction teaches an encoder only the factors that cover many pixels. Any factor helps to find a partner.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from latentune.distributions import full_precision
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.training.method import Method, Parts

OUTPUTS = 64
TEMPERATURE = 0.12


class Contrast(Method):
    """InfoNCE (van den Oord et al., 2018) on cosines, with all the batch's other items as negatives."""

    learning_rate = 8e-3
    muon_in_bf16 = True

    def __init__(self, network: nn.Sequential, batches: PairBatches, centred: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.network, self.batches, self.centred = network, batches, centred

    def draw(self, plan: None, progress: Tensor) -> Tensor:
        """Every pair's first item, and then every second: (2n, *input_shape)."""
        return self.centred(self.batches.draw()[0])

    def forward(self, items: Tensor) -> tuple[Tensor, Parts]:
        outputs = self.network(items).float()
        with full_precision(outputs):
            return self.loss(outputs), {}

    def loss(self, outputs: Tensor) -> Tensor:
        directions = normalize(outputs)
        rows = torch.arange(len(outputs), device=outputs.device)
        scores = (directions @ directions.T / TEMPERATURE).masked_fill(rows[:, None] == rows, -torch.inf)
        return cross_entropy(scores, rows.roll(len(rows) // 2))
