"""What the methods that train an encoder to compare items have in common."""

import math

from torch import Tensor, nn
from torch.optim import Optimizer

from latentune.distributions import Gaussian
from latentune.vae.networks import NORMALISED, VAE, ComparisonHead
from latentune.vae.training.method import Method, Parts, optimisers_for

DEFAULT_C = 250.0
ITEMS_FOR_THE_ELBO = 12
GENERATOR_RATE = 0.125
LEARNING_RATES = dict.fromkeys(NORMALISED, 8e-3) | {"imported": 5e-4}


class Comparing(Method):
    """Weighs a comparison loss by C against the ELBO per input dimension."""

    weight_decay = 0.05

    def __init__(self, vae: VAE, head: ComparisonHead, C: float) -> None:
        super().__init__()
        self.vae = vae
        self.head = head
        self.elbo_weight = 1 / (C + 1)
        self.learning_rate = LEARNING_RATES.get(vae.architecture, 2e-3)

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        """The decoder and the likelihood train only on the ELBO's few items a step, so they get a lower rate."""
        generator = nn.ModuleList(part for part in self.vae.children() if part is not self.vae.encoder)
        comparing = optimisers_for(nn.ModuleList([self.vae.encoder, self.head]), learning_rate, self.weight_decay)
        return comparing + optimisers_for(generator, learning_rate * GENERATOR_RATE)

    def with_elbo(self, loss: Tensor, posterior: Gaussian, items: Tensor) -> tuple[Tensor, Parts]:
        """The whole loss and the ELBO's terms, given the encoder's `posterior` (n, d) of `items` (n, ...)."""
        elbo = self.vae.elbo_terms(self.vae.with_private_part(posterior, items), items)
        generative = (elbo["reconstruction"] + elbo["kl"]) / math.prod(items.shape[1:])
        return (1 - self.elbo_weight) * loss + self.elbo_weight * generative, elbo
