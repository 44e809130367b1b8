"""Episodic fine-tuning: the Generative Comparison Network (thesis 4.2), the LRN (3.5) and the baselines."""

from typing import NamedTuple

import torch
from torch import Tensor

from latentune.distributions import Gaussian
from latentune.distributions.gaussian import full_precision
from latentune.methods.comparing import ITEMS_FOR_THE_ELBO, Comparing
from latentune.methods.fewshot.losses import Scored, Term
from latentune.methods.fewshot.sampler import Episode, EpisodeSampler
from latentune.methods.fewshot.self_training import SelfTraining
from latentune.methods.views.agreement import agreement
from latentune.methods.views.partners import Partners
from latentune.models.model import Model
from latentune.training.method import Parts
from latentune.training.ranks import from_first

STARTING_LOGIT_SPREAD = 3.0


class Batch(NamedTuple):
    episode: Episode
    others: Tensor  # (n, *input_shape) from all the data, labelled or not, for the ELBO
    pairs: Tensor | None  # (2, m, *view_shape), likewise


class Episodic(Comparing):
    """Minimises C/(C+1) × the discriminative loss + 1/(C+1) × -ELBO per input dimension.

    With `partners`, the discriminative loss includes the agreement of their views, which needs no labels.
    """

    def __init__(
        self,
        model: Model,
        sampler: EpisodeSampler,
        terms: tuple[Term, ...],
        C: float,
        partners: Partners | None,
        self_training: SelfTraining | None,
    ) -> None:
        super().__init__(model, C)
        self.sampler = sampler
        self.terms = terms
        self.partners = partners
        self.self_training = self_training

    def draw(self, progress: float) -> Batch:
        if (
            self.self_training
            and self.training
            and (labels := self.self_training.follow(self.vae.encoder, progress)) is not None
        ):
            self.sampler.relabel(from_first(labels))
        if self.partners and self.training:
            self.partners.follow(self.vae.encoder, progress)
        others = self.sampler.inputs.random(ITEMS_FOR_THE_ELBO if self.elbo_weight else 0)
        return Batch(self.sampler.draw(progress), others, self.partners.draw() if self.partners else None)

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        episode, others, pairs = batch
        scored, posterior = self._score(batch)
        if self.training:
            self.sampler.remember(episode.classes, scored.set_means.mean(0))
        with full_precision(scored.logits):
            losses = torch.stack([term(scored) for term in self.terms]).mean((0, 1, 3))
        loss = (losses * episode.asks).sum() / episode.asks.sum().clamp(min=1)
        parts = {"accuracy": (scored.right >= scored.logits.amax(-1)).float().mean()}
        if pairs is not None:
            disagreement, parts["matched"] = agreement(self.vae.encoder, pairs)
            loss = loss + disagreement
        if not self.elbo_weight:
            return loss, parts
        total, elbo = self.with_elbo(loss, posterior, others)
        return total, parts | elbo

    def _score(self, batch: Batch) -> tuple[Scored, Gaussian]:
        """Encodes everything at once. Each half of the episode queries the other's sets."""
        shape = batch.episode.items.shape[:3]
        encoded = self.vae.encoder(torch.cat([batch.episode.items.flatten(0, 2), batch.others]))
        queries = encoded[: shape.numel()].map(lambda t: t.unflatten(0, shape))
        sets = queries.map(lambda t: t.flip(0))
        logits = self.head(queries.map(lambda t: t.flatten(1, 2)), sets).unflatten(1, shape[1:])
        return Scored(logits, queries.mean, sets.mean.mean(2)), encoded[shape.numel() :]

    @torch.no_grad()
    def set_temperature(self) -> None:
        """Similarities differ in scale a thousandfold; this starts them all with logits of one spread."""
        self.train()
        spread = self._score(self.draw(0))[0].logits.std()
        if spread > 0:
            self.head.log_temperature.add_((spread / STARTING_LOGIT_SPREAD).log())
