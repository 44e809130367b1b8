"""Ada-GVAE and Ada-ML-VAE: a β-VAE on pairs, in which the dimensions that differ least are made equal."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from latentune.distributions import Gaussian, kl_divergence, similarity
from latentune.options import Aggregate, Divergence, SharingRule, check_choice
from latentune.preprocessing.inputs import Inputs, sent
from latentune.vae.networks import VAE
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.pairs.pairing import Pairs
from latentune.vae.pairs.refitting import drop_redundant_axes, refit_heads
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.ranks import pooled

#: The log Bayes factor below which an axis has changed.
EVIDENCE_OF_CHANGE = -1.0
#: The shares of a run over which the L1 and the logarithmic penalty ramp up. A sudden start kills the encoder's ReLUs.
CHANGE_RAMP, JITTER_RAMP = 0.05, 0.6
PRUNING_AT = 0.5  # of a run: late enough for the axes to be clean, and early enough for the decoder to recover
JITTER_SCALE = 0.05  # of an axis's deviation
INACTIVE_SPREAD = 0.01  # keeps an inactive axis's changes from counting as large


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

    def __post_init__(self) -> None:
        check_choice("aggregate", self.aggregate, Aggregate)
        check_choice("divergence", self.divergence, Divergence)
        check_choice("sharing", self.rule, SharingRule)

    def divergences(self, pairs: Gaussian) -> Tensor:
        """δ (n, d), without gradient."""
        p, q = (pairs[side].map(Tensor.detach) for side in (0, 1))
        delta = kl_divergence(p, q)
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
    ramps: Tensor  # (2,) from 0 to 1, for the change and the jitter


class Penalties(NamedTuple):
    """The weight of each term beside reconstruction. The paper has only the first."""

    kl: float
    #: The L1 norm of the change in the means, after SlowVAE (Klindt et al., 2021). Sharing alone costs nothing
    #: when a factor moves two axes about equally, since both then count as changed.
    change: float
    #: The logarithm of the change, in the axis's own deviations. It penalises small changes the most, and unlike
    #: the L1 norm it cannot be met by shrinking the axis.
    jitter: float
    #: The covariance of the two means where an axis changed. It is zero for a factor that is drawn again. In a
    #: sequence, it stops one axis from holding a lasting factor with a moving one added as a small offset.
    carry_over: float


class Start(NamedTuple):
    """Until the share `penalties_from` of a run, only the paper's loss applies. Then the latent heads may be refit."""

    penalties_from: float = 0.0
    new_heads: bool = False
    drops_redundant: bool = False  # at PRUNING_AT


def learning_rate_for(vae: VAE) -> float:
    return 5e-4 if vae.architecture in ("conv64", "imported") else 2e-3


class Adaptive(Method):
    awaits_new_heads: Tensor
    awaits_pruning: Tensor

    def __init__(
        self,
        vae: VAE,
        inputs: Inputs,
        pairs: Pairs,
        batch_size: int,
        penalties: Penalties,
        sharing: Sharing,
        start: Start,
    ) -> None:
        """The known-k rule is used if `pairs` says how many factors changed."""
        super().__init__()
        self.vae, self.inputs, self.sharing, self.penalties = vae, inputs, sharing, penalties
        self.pairs, self.batches = pairs, PairBatches(inputs, pairs, batch_size)
        self.learning_rate = learning_rate_for(vae)
        self.penalties_from = start.penalties_from
        self.register_buffer("awaits_new_heads", torch.tensor(start.new_heads))
        self.register_buffer("awaits_pruning", torch.tensor(start.drops_redundant))

    def draw(self, progress: float) -> Batch:
        if self.training and progress >= self.penalties_from and self.awaits_new_heads:
            refit_heads(self.vae, self.inputs, self.pairs)
            self.awaits_new_heads.fill_(False)
        if self.training and progress >= PRUNING_AT and self.awaits_pruning:
            drop_redundant_axes(self.vae, self.inputs)
            self.awaits_pruning.fill_(False)
        items, k = self.batches.draw()
        ramps = ((progress - self.penalties_from) / torch.tensor([CHANGE_RAMP, JITTER_RAMP])).clamp(0, 1)
        return Batch(items, k, sent(ramps, items.device))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        pairs = self.vae.encoder(batch.items).map(lambda t: t.unflatten(0, (2, -1)))
        parts = self.vae.elbo_terms(self.sharing(pairs, batch.k).map(lambda t: t.flatten(0, 1)), batch.items)
        first, second = pairs.mean
        changes = (first - second).abs()
        parts["change"] = changes.sum(1).mean()
        if self.penalties.jitter:
            deviations = (pooled(pairs.mean.flatten(0, 1)).var(0) + INACTIVE_SPREAD).sqrt()
            parts["jitter"] = (changes / (JITTER_SCALE * deviations)).log1p().sum(1).mean()
        if self.penalties.carry_over:
            parts["carry_over"] = pooled(first * second * ~self.sharing.shared(pairs, batch.k)).mean(0).relu().sum()
        ramps = {"kl": 1, "change": batch.ramps[0], "jitter": batch.ramps[1], "carry_over": batch.ramps[0]}
        weights = self.penalties._asdict()
        penalty = sum(weight * ramps[name] * parts[name] for name, weight in weights.items() if weight)
        return parts["reconstruction"] + penalty, parts
