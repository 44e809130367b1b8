"""Ada-GVAE and Ada-ML-VAE: a β-VAE on pairs, in which the dimensions that differ least are made equal."""

from typing import NamedTuple

import torch
from torch import Tensor

from latentune.data.inputs import Inputs, sent
from latentune.data.pairs import Pairs
from latentune.methods.pairs.sharing import Sharing
from latentune.networks.vae import VAE
from latentune.training.method import Method, Parts
from latentune.training.ranks import pooled


class Batch(NamedTuple):
    items: Tensor  # (2n, *input_shape): every pair's first item, then every second
    k: Tensor | None  # (n,)


class Penalties(NamedTuple):
    """The weight of each term beside reconstruction. The paper has only the first."""

    kl: float
    #: The L1 norm of the change in the means, after SlowVAE (Klindt et al., 2021). Sharing alone costs nothing
    #: when a factor moves two axes about equally, since both then count as changed.
    change: float
    #: The covariance of the two means where an axis changed. A factor that is drawn again leaves none, but in a
    #: sequence an axis can hold what lasts, and add what moves as a small offset.
    carry_over: float


class Adaptive(Method):
    def __init__(
        self, vae: VAE, inputs: Inputs, pairs: Pairs, batch_size: int, penalties: Penalties, sharing: Sharing
    ) -> None:
        """The known-k rule is used if `pairs` says how many factors changed."""
        super().__init__()
        self.vae, self.inputs, self.sharing, self.penalties = vae, inputs, sharing, penalties
        self.positions = torch.from_numpy(pairs.positions)
        self.k = None if pairs.changed is None else torch.from_numpy(pairs.changed)
        self.pairs_a_step = batch_size // 2
        self.learning_rate = 5e-4 if vae.architecture in ("conv64", "imported") else 2e-3

    def draw(self, progress: float) -> Batch:
        rows = torch.randint(len(self.positions), (self.pairs_a_step,))
        # In either order, since the one-way KL treats the two items differently.
        first = torch.randint(2, rows.shape)
        items = self.inputs[self.positions[rows, torch.stack([first, 1 - first])].flatten()]
        return Batch(items, None if self.k is None else sent(self.k[rows], items.device))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        pairs = self.vae.encoder(batch.items).map(lambda t: t.unflatten(0, (2, -1)))
        parts = self.vae.elbo_terms(self.sharing(pairs, batch.k).map(lambda t: t.flatten(0, 1)), batch.items)
        first, second = pairs.mean
        parts["change"] = (first - second).abs().sum(1).mean()
        if self.penalties.carry_over:
            parts["carry_over"] = pooled(first * second * ~self.sharing.shared(pairs, batch.k)).mean(0).relu().sum()
        penalty = sum(weight * parts[name] for name, weight in self.penalties._asdict().items() if weight)
        return parts["reconstruction"] + penalty, parts
