"""The Neural Statistician (Edwards and Storkey, 2017): a VAE of sets.

A set shares a context c (d,), and each member has a style z (16,). The encoder gives q(c | set), and a query goes to
the class with the least KL(q(c | class) ‖ q(c | query)). Labels only say which items make a set.

As published it needs a very long run before the context holds the class and no more. Three changes shorten that: a
member is decoded from the context of the others (Hewitt et al., 2018), contexts have a fixed variance, and an image's
style can only bend it.
"""

import math

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from latentune.data.augmentation import bent
from latentune.distributions import Gaussian, full_precision, kl_divergence, kl_to_prior
from latentune.distributions.similarity import in_blocks
from latentune.vae.config import HeadConfig
from latentune.vae.fewshot.episodic import Batch, Encoded, Episodic, Scored
from latentune.vae.networks import VAE, ComparisonHead, bounded_variance
from latentune.vae.training.method import Parts, optimisers_for

STYLES = 16
HIDDEN = 256
GENERATOR_RATE = 0.6
CONTEXT_VARIANCE = 0.15  # given one item
STYLE_KL_WEIGHT = 0.3
ITEMS_A_CONTEXT = 20  # a context's KL is shared by its whole class, of which an episode shows a few
BEND_POINTS, BEND = 4, 0.3


def _dense(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, outputs))


def _gaussian(parameters: Tensor) -> Gaussian:
    mean, logit = parameters.chunk(2, -1)
    return Gaussian(mean, bounded_variance(logit))


def _context(mean: Tensor, items: int) -> Gaussian:
    """q(c | set), from the mean of so many `items`' codes."""
    return Gaussian(mean, torch.full_like(mean, CONTEXT_VARIANCE / items))


class ContextHead(ComparisonHead):
    kind = "context"

    def __init__(self, config: HeadConfig, latents: int) -> None:
        super().__init__(config, latents)
        self.style_prior = _dense(latents, 2 * STYLES)
        self.restyling = _dense(latents + STYLES, latents)
        self.bending = nn.Linear(STYLES, 2 * BEND_POINTS**2)
        nn.init.normal_(self.bending.weight, std=0.02)
        nn.init.zeros_(self.bending.bias)

    def summarise(self, sets: Gaussian) -> Gaussian:
        return _context(sets.mean.mean(-2, keepdim=True), sets.shape[-2])

    def _compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        queries = _context(queries.mean, 1)
        with full_precision(queries.mean):
            return in_blocks(lambda query, prototype: -kl_divergence(prototype, query).sum(-1), queries, prototypes)

    def styles(self, contexts: Tensor) -> Gaussian:
        """p(z | c): (n, d) -> (n, 16)."""
        return _gaussian(self.style_prior(contexts))

    def decode(self, vae: VAE, contexts: Tensor, styles: Tensor) -> Tensor:
        """The parameters of p(x | z, c): (n, d), (n, 16) -> (n, *input_shape)."""
        if len(vae.input_shape) == 1:
            own, usual = (self.restyling(torch.cat([contexts, z], 1)) for z in (styles, self.styles(contexts).mean))
            return vae.decode(contexts + own - usual)  # so that a context by itself decodes to a usual member
        pushes = BEND * self.bending(styles).float().unflatten(1, (2, BEND_POINTS, BEND_POINTS))
        return bent(vae.decode(contexts).float(), pushes)

    def members(self, vae: VAE, examples: Gaussian, count: int) -> Tensor:
        """As `decode`, for new members of the set of `examples` (S, d)."""
        contexts = self.summarise(examples).mean.expand(count, -1)
        return self.decode(vae, contexts, self.styles(contexts).sample())


class NeuralStatistician(Episodic):
    head: ContextHead
    head_type = ContextHead
    trains_decoder = True

    def build_scaffolding(self) -> nn.Module:
        """q(z | x, c)."""
        return _dense(math.prod(self.vae.input_shape) + self.vae.latents, 2 * STYLES)

    def score(self, queries: Gaussian) -> Scored:
        """The posteriors are detached, so that the classification loss trains only the temperature."""
        return super().score(queries.map(Tensor.detach))

    def with_generative(self, loss: Tensor, batch: Batch, encoded: Encoded, scored: Scored) -> tuple[Tensor, Parts]:
        codes = encoded.episode.mean.movedim(0, 1).flatten(1, 2)  # (K, 2S, d)
        items = batch.episode.items.movedim(0, 1).flatten(0, 2)
        if items.ndim > 2:
            items = items.clamp(0, 1)  # resampling overshoots, and a Bernoulli loss then has no floor
        others = codes.shape[1] - 1
        context = _context((codes.sum(1, keepdim=True) - codes) / others, others)
        contexts = context.sample().flatten(0, 1)
        seen = items.nan_to_num().flatten(1) - self.vae.encoder.background
        style = _gaussian(self.scaffolding(torch.cat([seen, contexts], 1)))
        parts = {
            "reconstruction": self.vae.likelihood(self.head.decode(self.vae, contexts, style.sample()), items).mean(),
            "style_kl": kl_divergence(style, self.head.styles(contexts)).sum(-1).mean(),
            "context_kl": kl_to_prior(context).sum(-1).mean() / ITEMS_A_CONTEXT,
        }
        divergence = STYLE_KL_WEIGHT * parts["style_kl"] + parts["context_kl"]
        return loss + parts["reconstruction"] + divergence, parts

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        generator = nn.ModuleList([self.vae.decoder, self.vae.likelihood, self.head, self.scaffolding])
        of_encoder = optimisers_for(self.vae.encoder, learning_rate, self.weight_decay)
        return of_encoder + optimisers_for(generator, learning_rate * GENERATOR_RATE)
