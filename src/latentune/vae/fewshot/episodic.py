"""What the few-shot methods share: training on episodes, and scoring their queries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian, full_precision
from latentune.options import Loss, Similarity
from latentune.vae.comparing import ITEMS_FOR_THE_ELBO, Comparing
from latentune.vae.config import HeadConfig
from latentune.vae.contrastive.loss import PositivePairs, contrastive_loss
from latentune.vae.fewshot.sampler import Episode, EpisodeSampler, Plan
from latentune.vae.fewshot.self_training import SelfTraining
from latentune.vae.networks import VAE, ComparisonHead
from latentune.vae.training.method import Parts
from latentune.vae.training.ranks import from_first

STARTING_LOGIT_SPREAD = 3.0


@dataclass(frozen=True)
class Scored:
    """An episode compared all against all: K classes with S queries and one set each, under any leading dimensions."""

    logits: Tensor  # (..., K, S, K): query s of class k against the set of each class
    query_means: Tensor  # (..., K, S, d)
    set_means: Tensor  # (..., K, d)

    @property
    def right(self) -> Tensor:
        """Each query against its own class's set: (..., K, S)."""
        return self.logits.diagonal(dim1=-3, dim2=-1).mT

    @property
    def intruders(self) -> Tensor:
        """The logits by set, and then by the class and position of the query: (..., K, K, S)."""
        return self.logits.movedim(-1, -3)

    def same_class(self) -> Tensor:
        return torch.eye(self.logits.shape[-1], dtype=torch.bool, device=self.logits.device)

    def over_other_sets(self, losses: Tensor) -> Tensor:
        """The mean of (..., K, S, K) over the wrong classes."""
        return losses.masked_fill(self.same_class()[:, None], 0).sum(-1) / (losses.shape[-1] - 1)

    def over_intruders(self, losses: Tensor) -> Tensor:
        """The mean of (..., K, S, K, S) over the queries of other classes."""
        return self.over_other_sets(losses.mean(-1))

    def set_gaps(self) -> Tensor:
        """How far each set outscores a query's own: (..., K, S, K)."""
        return self.logits - self.right[..., None]

    def intruder_gaps(self) -> Tensor:
        """How far each query outscores this one, on this one's own set: (..., K, S, K, S)."""
        return self.intruders[..., None, :, :] - self.right[..., None, None]


def cross_entropy(scored: Scored) -> Tensor:
    """Equations 3.13 and 4.7 of the thesis: (..., K, S)."""
    return scored.logits.logsumexp(-1) - scored.right


Term = Callable[[Scored], Tensor]


@dataclass(frozen=True)
class Variant:
    """The user's choices within a method."""

    similarity: Similarity | None = None
    loss: Loss | None = None
    classification_term: bool = True
    monte_carlo: int | None = None

    def flags(self) -> list[str]:
        """The flags that the user gave."""
        values = {
            "--similarity": self.similarity,
            "--loss": self.loss,
            "--no-classification-term": not self.classification_term,
            "--monte-carlo": self.monte_carlo,
        }
        return [flag for flag, value in values.items() if value]


class Batch(NamedTuple):
    episode: Episode
    others: Tensor  # (n, *input_shape) from all the data, labelled or not
    pairs: Tensor | None  # (2, m, *augmented_shape), positive pairs from all the data


class Encoded(NamedTuple):
    """Posteriors of a batch."""

    episode: Gaussian  # (2, K, S, d)
    others: Gaussian  # (n, d)


class Episodic(Comparing):
    """Minimises C/(C+1) × the discriminative loss + 1/(C+1) × -ELBO per input dimension.

    With `positive_pairs`, the discriminative loss includes their contrastive loss, which is self-supervised.
    """

    head_type: ClassVar[type[ComparisonHead]] = ComparisonHead
    similarity: ClassVar[Similarity] = "logbc"
    #: The flags of a `Variant` that apply to this method.
    flags: ClassVar[tuple[str, ...]] = ()
    #: Whether it fine-tunes a VAE, and C applies. The other methods may start from scratch.
    weighs_elbo: ClassVar[bool] = False
    #: Whether it has a loss of its own that trains the decoder.
    trains_decoder: ClassVar[bool] = False
    #: Whether the sets vary in size even when there are classes enough to fill a batch with single items.
    varied_sets: ClassVar[bool] = False

    def __init__(
        self,
        vae: VAE,
        head: ComparisonHead,
        sampler: EpisodeSampler,
        variant: Variant,
        C: float,
        positive_pairs: PositivePairs | None,
        self_training: SelfTraining | None,
    ) -> None:
        super().__init__(vae, head, C)
        self.sampler = sampler
        self.terms = self.terms_of(variant)
        self.positive_pairs = positive_pairs
        self.self_training = self_training
        self.other_items = ITEMS_FOR_THE_ELBO if self.elbo_weight else 0
        self.scaffolding = self.build_scaffolding().to(vae.device)

    @classmethod
    def head_config(cls, variant: Variant) -> HeadConfig:
        similarity = variant.similarity or cls.similarity
        return HeadConfig(kind=cls.head_type.kind, similarity=similarity, monte_carlo=variant.monte_carlo)

    @staticmethod
    def terms_of(variant: Variant) -> tuple[Term, ...]:
        return (cross_entropy,)

    def build_scaffolding(self) -> nn.Module:
        """Networks that only training needs, and that the model does not keep."""
        return nn.Identity()

    def plan(self, progress: float) -> Plan:
        if self.self_training and self.training:
            labels = self.self_training.update(self.vae.encoder, progress)
            if labels is not None:
                self.sampler.relabel(from_first(labels))
        if self.positive_pairs and self.training:
            self.positive_pairs.update(self.vae.encoder, progress)
        return self.sampler.plan(progress)

    def draw(self, plan: Plan, progress: Tensor) -> Batch:
        others = self.sampler.inputs.random(self.other_items)
        episode = self.sampler.draw(plan, progress)
        return Batch(episode, others, self.positive_pairs.draw() if self.positive_pairs else None)

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        encoded = self.encode(batch)
        scored = self.score(encoded.episode)
        if self.training:
            self.sampler.remember(batch.episode.classes, scored.set_means.mean(0))
        with full_precision(scored.logits):
            losses = torch.stack([term(scored) for term in self.terms]).mean((0, 1, 3))
        has_queries = batch.episode.has_queries
        loss = (losses * has_queries).sum() / has_queries.sum().clamp(min=1)
        parts = {"accuracy": (scored.right >= scored.logits.amax(-1)).float().mean()}
        if batch.pairs is not None:
            contrastive, parts["matched"] = contrastive_loss(self.vae.encoder, batch.pairs)
            loss = loss + contrastive
        total, own_parts = self.with_generative(loss, batch, encoded, scored)
        return total, parts | own_parts

    def with_generative(self, loss: Tensor, batch: Batch, encoded: Encoded, scored: Scored) -> tuple[Tensor, Parts]:
        """The whole loss, given the discriminative `loss`, and the parts that were added."""
        if not self.elbo_weight:
            return loss, {}
        return self.with_elbo(loss, encoded.others, batch.others)

    def encode(self, batch: Batch) -> Encoded:
        shape = batch.episode.items.shape[:3]
        posteriors = self.vae.encoder(torch.cat([batch.episode.items.flatten(0, 2), batch.others]))
        return Encoded(posteriors[: shape.numel()].map(lambda t: t.unflatten(0, shape)), posteriors[shape.numel() :])

    def score(self, queries: Gaussian) -> Scored:
        """Each half of an episode's posteriors (2, K, S, d) is classified with the other half as its support sets."""
        sets = queries.map(lambda t: t.flip(0))
        logits = self.head(queries.map(lambda t: t.flatten(1, 2)), sets).unflatten(1, queries.shape[1:3])
        return Scored(logits, queries.mean, sets.mean.mean(2))

    @torch.no_grad()
    def set_temperature(self) -> None:
        """Similarities differ in scale a thousandfold, so this gives the first logits a standard spread."""
        self.train()
        spread = self.score(self.encode(self.batch_at(0)).episode).logits.std()
        if spread > 0:
            self.head.log_temperature.add_((spread / STARTING_LOGIT_SPREAD).log())
