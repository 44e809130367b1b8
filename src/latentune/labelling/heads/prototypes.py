"""The head of a fine-tuned model: an item's posterior is compared with a prototype of each class (thesis 4.2)."""

from dataclasses import replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from latentune.distributions import Gaussian
from latentune.features import POSTERIORS
from latentune.labelling.features import Features
from latentune.labelling.heads import Head
from latentune.vae.config import HeadConfig
from latentune.vae.fewshot import COMPARISON_HEADS
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.model import Model
from latentune.vae.networks import ComparisonHead


class PrototypeHead(Head):
    """It compares as its model learned to, so it has a copy of that `comparison` and its `weights`."""

    prototypes: Prototypes
    comparison: HeadConfig
    latents: int
    weights: dict[str, Tensor]

    @classmethod
    def of(cls, model: Model, prototypes: Prototypes) -> Self:
        weights = {name.replace(".", "/"): tensor.cpu() for name, tensor in model.head.state_dict().items()}
        return cls(prototypes.to("cpu"), model.config.head, model.comparer.latents, weights)

    @cached_property
    def _network(self) -> ComparisonHead:
        with torch.random.fork_rng(devices=[]):
            network = COMPARISON_HEADS[self.comparison.kind](self.comparison, self.latents)
        network.load_state_dict({name.replace("/", "."): tensor for name, tensor in self.weights.items()})
        return network.eval().requires_grad_(False)

    def logits(self, features: Features) -> Tensor:
        return self.prototypes.probabilities(self._network, _posteriors(features)).log()

    def refined(self, features: Features) -> Self:
        """With the prototypes moved towards these unlabelled items, by soft k-means."""
        return replace(self, prototypes=self.prototypes.refined(self._network, _posteriors(features)))


def _posteriors(features: Features) -> Gaussian:
    return Gaussian(*features.vectors[POSTERIORS].chunk(2, 1))
