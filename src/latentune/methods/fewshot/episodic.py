"""Episodic fine-tuning: the Generative Comparison Network (thesis 4.2), the LRN (3.5) and the baselines."""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from latentune.distributions import Gaussian
from latentune.distributions.gaussian import full_precision
from latentune.methods.fewshot.losses import Scored, Term
from latentune.methods.fewshot.sampler import Episode, EpisodeSampler
from latentune.methods.fewshot.self_training import SelfTraining
from latentune.models.model import Model
from latentune.training.method import Method, Parts
from latentune.training.optimisers import optimisers_for
from latentune.training.ranks import from_first

ITEMS_FOR_THE_ELBO = 12
GENERATOR_RATE = 0.125
STARTING_LOGIT_SPREAD = 3.0


class Batch(NamedTuple):
    episode: Episode
    others: Tensor  # (n, *input_shape) from all the data, labelled or not, for the ELBO


class Episodic(Method):
    """Minimises C/(C+1) × the discriminative loss + 1/(C+1) × -ELBO per input dimension."""

    weight_decay = 0.05

    def __init__(
        self, model: Model, sampler: EpisodeSampler, terms: tuple[Term, ...], C: float, self_train: bool
    ) -> None:
        super().__init__()
        self.vae, self.head, self.sampler, self.terms = model.vae, model.head, sampler, terms
        self.elbo_weight = 1 / (C + 1)
        self.self_training = SelfTraining(sampler.inputs, model.vae.encoder, model.config.views) if self_train else None
        # Only `conv` has the batch normalisation that lets it take large steps.
        self.learning_rate = {"conv": 8e-3, "imported": 5e-4}.get(model.config.architecture, 2e-3)

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        """The generator's own parts see only the ELBO's few items a step, so they take smaller steps."""
        generator = nn.ModuleList(part for part in self.vae.children() if part is not self.vae.encoder)
        comparing = optimisers_for(nn.ModuleList([self.vae.encoder, self.head]), learning_rate, self.weight_decay)
        return comparing + optimisers_for(generator, learning_rate * GENERATOR_RATE)

    def draw(self, progress: float) -> Batch:
        if (
            self.self_training
            and self.training
            and (labels := self.self_training.follow(self.vae.encoder, progress)) is not None
        ):
            self.sampler.relabel(from_first(labels))
        others = self.sampler.inputs.random(ITEMS_FOR_THE_ELBO if self.elbo_weight else 0)
        return Batch(self.sampler.draw(progress), others)

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        episode, others = batch
        scored, posterior = self._score(batch)
        if self.training:
            self.sampler.remember(episode.classes, scored.set_means.mean(0))
        with full_precision(scored.logits):
            losses = torch.stack([term(scored) for term in self.terms]).mean((0, 1, 3))
        loss = (losses * episode.asks).sum() / episode.asks.sum().clamp(min=1)
        parts = {"accuracy": (scored.right >= scored.logits.amax(-1)).float().mean()}
        if not self.elbo_weight:
            return loss, parts
        elbo = self.vae.elbo_terms(self.vae.with_private_part(posterior, others), others)
        generative = (elbo["reconstruction"] + elbo["kl"]) / math.prod(others.shape[1:])
        return (1 - self.elbo_weight) * loss + self.elbo_weight * generative, parts | elbo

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
