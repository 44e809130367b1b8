"""Ada-GVAE and Ada-ML-VAE: a β-VAE on pairs, in which the dimensions that differ least are made equal."""

from typing import NamedTuple

import torch
from torch import Tensor

from latentune.data.inputs import Inputs
from latentune.data.pairs import Pairs
from latentune.methods.pairs.sharing import Sharing
from latentune.models.model import Model
from latentune.training.method import Method, Parts


class Batch(NamedTuple):
    items: Tensor  # (2n, *input_shape): every pair's first item, then every second
    k: Tensor | None  # (n,)
    progress: float


class Adaptive(Method):
    def __init__(
        self, model: Model, inputs: Inputs, pairs: Pairs, batch_size: int, strength: float, sharing: Sharing
    ) -> None:
        """The known-k rule is used if `pairs` says how many factors changed."""
        super().__init__()
        self.vae, self.inputs, self.sharing, self.strength = model.vae, inputs, sharing, strength
        self.positions = torch.from_numpy(pairs.positions)
        self.k = None if pairs.changed is None else torch.from_numpy(pairs.changed)
        self.pairs_a_step = batch_size // 2
        self.learning_rate = 5e-4 if model.config.architecture == "conv64" else 2e-3

    def draw(self, progress: float) -> Batch:
        rows = torch.randint(len(self.positions), (self.pairs_a_step,))
        # In either order, since the one-way KL treats the two items differently.
        first = torch.randint(2, rows.shape)
        items = self.inputs[self.positions[rows, torch.stack([first, 1 - first])].flatten()]
        return Batch(items, None if self.k is None else self.k[rows].to(items.device), progress)

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        pairs = self.vae.encoder(batch.items).map(lambda t: t.unflatten(0, (2, -1)))
        parts = self.vae.elbo_terms(self.sharing(pairs, batch.k).map(lambda t: t.flatten(0, 1)), batch.items)
        return parts["reconstruction"] + self.strength * parts["kl"], parts
