"""MetaGAN (Zhang et al., 2018): a Relation Network with one more class, for what a generator makes.

That class's logit is 0, so the log odds of an item being real are the log-sum-exp of its logits (K,) for the real
classes. The generator sees noise (d,) and the mean embedding (d,) of the episode's sets.
"""

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import softplus
from torch.optim import Optimizer

from latentune.distributions import Gaussian
from latentune.vae.fewshot.episodic import Batch, Encoded, Scored
from latentune.vae.fewshot.relation import RelationNetwork
from latentune.vae.networks.architectures import ARCHITECTURES
from latentune.vae.training.method import Parts, optimisers_for

#: The fakes in a step, and the real items beside them. More would be steadier, but each fake is encoded twice.
CONTESTANTS = 12
GENERATOR_RATE = 1e-3
#: At full weight, telling real from fake crowds out telling the classes apart.
CONTEST_WEIGHT = 0.1


class Generator(nn.Module):
    def __init__(self, shape: tuple[int, ...], latents: int) -> None:
        super().__init__()
        is_image = len(shape) == 3
        self.network = ARCHITECTURES["conv" if is_image else "mlp"](shape, 2 * latents)[1]
        self.squash = nn.Sigmoid() if is_image else nn.Identity()

    def forward(self, task: Tensor, count: int) -> Tensor:
        """From the sets' mean embedding (d,): (count, *shape)."""
        tasks = task.expand(count, -1)
        return self.squash(self.network(torch.cat([tasks, torch.randn_like(tasks)], 1)).float())


class MetaGAN(RelationNetwork):
    """Neither side's loss reaches the other's weights, so one backward pass serves both."""

    def build_scaffolding(self) -> nn.Module:
        self.other_items = CONTESTANTS
        return Generator(self.vae.input_shape, self.vae.latents)

    def with_generative(self, loss: Tensor, batch: Batch, encoded: Encoded, scored: Scored) -> tuple[Tensor, Parts]:
        sets = encoded.episode[0]
        fakes = self.scaffolding(sets.mean.detach().mean((0, 1)), CONTESTANTS)
        real = torch.cat([scored.logits.logsumexp(-1).flatten(), self.head(encoded.others, sets).logsumexp(-1)])
        with self.vae.encoder.evaluating():  # fakes would spoil the running statistics
            fake = self.head(self.vae.encoder(fakes.detach()), sets).logsumexp(-1)
            fooling = self._frozen_logits(fakes, sets.map(Tensor.detach)).logsumexp(-1)
        parts = {
            "discriminator": softplus(-real).mean() + softplus(fake).mean(),
            "generator": softplus(-fooling).mean(),
        }
        return loss + CONTEST_WEIGHT * parts["discriminator"] + parts["generator"], parts

    def _frozen_logits(self, items: Tensor, sets: Gaussian) -> Tensor:
        """(n, K), with a gradient for the `items` alone."""
        posteriors = functional_call(self.vae.encoder, _frozen(self.vae.encoder), items)
        return functional_call(self.head, _frozen(self.head), (posteriors, sets))

    def optimisers(self, learning_rate: float) -> list[Optimizer]:
        rate = GENERATOR_RATE * learning_rate / self.learning_rate
        return super().optimisers(learning_rate) + optimisers_for(self.scaffolding, rate, betas=(0.5, 0.9))


def _frozen(module: nn.Module) -> dict[str, Tensor]:
    return {name: weight.detach() for name, weight in module.named_parameters()}
