"""Ada-GVAE and Ada-ML-VAE: a β-VAE on pairs, in which the dimensions that differ least are made equal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from torch import Tensor

from latentune.distributions import Gaussian, kl_divergence, similarity
from latentune.options import Aggregate, Divergence, SharingRule, check_choice
from latentune.vae.networks import VAE
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.training.method import Method, Parts

#: The log Bayes factor below which an axis has changed.
EVIDENCE_OF_CHANGE = -1.0
#: The share of a run over which the L1 penalty ramps up. A sudden start kills the encoder's ReLUs.
RAMP = 0.25


def mean_of_moments(p: Gaussian, q: Gaussian) -> Gaussian:
    """GVAE (Hosoya, 2019)."""
    return Gaussian((p.mean + q.mean) / 2, (p.variance + q.variance) / 2)


def product(p: Gaussian, q: Gaussian) -> Gaussian:
    """ML-VAE (Bouchacourt et al., 2018). disentanglement_lib doubles this variance."""
    total = p.variance + q.variance
    return Gaussian((p.mean * q.variance + q.mean * p.variance) / total, p.variance * q.variance / total)


AVERAGES: dict[str, Callable[[Gaussian, Gaussian], Gaussian]] = {"gvae": mean_of_moments, "mlvae": product}


def evidently_changed(pairs: Gaussian) -> Tensor:
    """A mask (n, d) of the axes of `pairs` (2, n, d) on which the Bayes factor favours two values over a shared one.

    The paper's threshold is half of a pair's largest divergence, so one large change hides the others. Here each
    axis is weighed by itself.
    """
    axes = pairs.capped()[..., None]
    return similarity("lvbf", axes[0], axes[1]) < EVIDENCE_OF_CHANGE


@dataclass(frozen=True)
class Sharing:
    """Each method takes `pairs` (2, n, d), and `k` (n,) if the number of changed factors is known."""

    aggregate: Aggregate = "gvae"
    divergence: Divergence = "one-way"
    rule: SharingRule = "hard"
    #: The first so many axes are those of factors that were found before, and are left as they are.
    fixed: int = 0

    def __post_init__(self) -> None:
        check_choice("aggregate", self.aggregate, Aggregate)
        check_choice("divergence", self.divergence, Divergence)
        check_choice("sharing", self.rule, SharingRule)

    def divergences(self, pairs: Gaussian) -> Tensor:
        """δ (n, d), without gradient."""
        p, q = (pairs[side].map(Tensor.detach) for side in (0, 1))
        delta = kl_divergence(p, q)
        delta[:, : self.fixed] = 0
        return (delta if self.divergence == "one-way" else (delta + kl_divergence(q, p)) / 2).clamp(min=0)

    def shared(self, pairs: Gaussian, k: Tensor | None = None) -> Tensor:
        """A mask (n, d). Where every δ is equal, as for two identical items, everything is shared."""
        delta = self.divergences(pairs)
        least, most = delta.aminmax(dim=1, keepdim=True)
        if k is None:
            return (delta < (least + most) / 2) | (least == most)
        rank = delta.argsort(dim=1, descending=True, stable=True).argsort(1)
        return (rank >= k[:, None]) | (least == most)

    def weights(self, pairs: Gaussian, k: Tensor | None = None) -> Tensor:
        """How far each dimension moves to the average: (n, d).

        The soft rule lets a shared dimension keep part of its difference, the more the larger that is.
        """
        shared = self.shared(pairs, k).float()
        shared[:, : self.fixed] = 0
        if self.rule == "hard":
            return shared
        delta = self.divergences(pairs)
        return shared * (1 - (delta / delta.amax(1, keepdim=True).clamp(min=1e-12)).sqrt())

    def __call__(self, pairs: Gaussian, k: Tensor | None = None) -> Gaussian:
        """The posteriors (2, n, d) that are decoded."""
        weights, average = self.weights(pairs, k), AVERAGES[self.aggregate](pairs[0], pairs[1])
        return Gaussian(pairs.mean.lerp(average.mean, weights), pairs.variance.lerp(average.variance, weights))


class Batch(NamedTuple):
    items: Tensor  # (2n, *input_shape): every pair's first item, then every second
    k: Tensor | None  # (n,)
    ramp: Tensor  # from 0 to 1


def learning_rate_for(vae: VAE) -> float:
    return 5e-4 if vae.architecture in ("conv64", "imported") else 2e-3


class Adaptive(Method):
    def __init__(self, vae: VAE, batches: PairBatches, sharing: Sharing, strength: float, sparsity: float) -> None:
        """`strength` is β. `sparsity`, which the paper lacks, weighs the L1 norm of the change in the means.

        That is SlowVAE's penalty (Klindt et al., 2021). Sharing alone costs nothing when a factor moves two axes about
        equally, since both then count as changed.
        """
        super().__init__()
        self.vae, self.batches, self.sharing = vae, batches, sharing
        self.strength, self.sparsity = strength, sparsity
        self.learning_rate = learning_rate_for(vae)

    def draw(self, plan: None, progress: Tensor) -> Batch:
        return Batch(*self.batches.draw(), (progress / RAMP).clamp(max=1))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        return self.loss(self.vae.encoder(batch.items).map(lambda t: t.unflatten(0, (2, -1))), batch)

    def loss(self, pairs: Gaussian, batch: Batch) -> tuple[Tensor, Parts]:
        """Given the posteriors of the batch's `pairs`: (2, n, d)."""
        parts = self.vae.elbo_terms(self.sharing(pairs, batch.k).map(lambda t: t.flatten(0, 1)), batch.items)
        parts["change"] = (pairs.mean[0] - pairs.mean[1]).abs().sum(1).mean()
        penalty = self.strength * parts["kl"] + self.sparsity * batch.ramp * parts["change"]
        return parts["reconstruction"] + penalty, parts
