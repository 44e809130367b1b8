"""Choosing each episode's classes and items."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from latentune.data.augmentation import Augmentation
from latentune.data.sampling import Classes
from latentune.preprocessing.inputs import Inputs, sent

VARIED_SHOTS = (1,) * 12 + (2, 2, 3, 5)
MOST_SHOTS = 6
LOOKALIKES = 4
SETTLING = 0.1  # of the run, before the centres mean anything


class Episode(NamedTuple):
    items: Tensor  # (2, K, S, *input_shape): two disjoint halves, each the other's queries
    classes: Tensor  # (K,), where each quarter turn of a class counts as a class
    has_queries: Tensor  # (K,) whether a class's items may be queries


class Plan(NamedTuple):
    ways: int
    shots: int
    hard: bool
    classes: Classes  # which self-training replaces now and then


class EpisodeSampler(nn.Module):
    """Draws classes in small groups of similar ones (hard negatives), since random ones soon become too easy.

    Similarity is judged by `centres`, a running average of each class's position in the latent space.
    """

    labels: Tensor
    centres: Tensor

    def __init__(
        self,
        inputs: Inputs,
        augmentation: Augmentation,
        latents: int,
        *,
        ways: int | None,
        batch_size: int,
        varied_sets: bool,
        hard: bool,
    ) -> None:
        super().__init__()
        self.inputs, self.augmentation = inputs, augmentation
        self.batch_size, self.varied_sets, self.hard = batch_size, varied_sets, hard
        self.class_count = len(inputs.data.classes)
        self.total = self.class_count * augmentation.turns
        self.ways = min(ways or max(2, batch_size // 2), self.total)
        self._fixed_ways = ways is not None
        self.register_buffer("labels", torch.tensor(inputs.data.labels))
        self.register_buffer("centres", torch.randn(self.total, latents, device=inputs.device))
        self.relabel(self.labels)
        self.register_load_state_dict_post_hook(lambda sampler, _: sampler.relabel(sampler.labels))

    def relabel(self, labels: Tensor) -> None:
        self.labels.copy_(labels)
        self._classes = Classes(self.labels.to(self.inputs.drawn_on), self.class_count)

    def remember(self, classes: Tensor, means: Tensor) -> None:
        """Moves the centres of `classes` (K,) towards their latest `means` (K, d)."""
        self.centres[classes] = self.centres[classes].lerp(means.detach(), 0.7)

    def plan(self, progress: float) -> Plan:
        ways, shots = self._shape()
        is_hard = self.hard and progress > SETTLING and self.total >= 4 * max(ways, LOOKALIKES)
        return Plan(ways, shots, is_hard, self._classes)

    def draw(self, plan: Plan, progress: Tensor) -> Episode:
        shuffled = torch.randperm(self.total, device=self.inputs.drawn_on)
        chosen = self._lookalikes(shuffled, plan.ways) if plan.hard else shuffled[: plan.ways]
        base, turns = chosen // self.augmentation.turns, chosen % self.augmentation.turns
        positions = plan.classes.halves(base, plan.shots)
        items = self.augmentation.mirror_all(self.inputs[positions.flatten()])
        turns = sent(turns[:, None].expand_as(positions).flatten(), items.device)
        # Augmentation fades in the second half of the run, so that training ends on items like the real ones.
        items = self.augmentation(items, turns, (1.5 - 1.3 * progress).clamp(max=1))
        # A class of one can be its own query only as an augmented copy.
        has_queries = (plan.classes.sizes[base] > 1) | (self.augmentation != Augmentation())
        return Episode(items.unflatten(0, positions.shape), sent(chosen, items.device), sent(has_queries, items.device))

    def _shape(self) -> tuple[int, int]:
        room = min(self.batch_size // (2 * self.ways), MOST_SHOTS)
        if room > 1 or not self.varied_sets:
            return self.ways, int(torch.randint(max(room, 1), ())) + 1
        shots = VARIED_SHOTS[int(torch.randint(len(VARIED_SHOTS), ()))]
        return self.ways if self._fixed_ways else min(self.ways, max(2, self.batch_size // (2 * shots))), shots

    def _lookalikes(self, shuffled: Tensor, ways: int) -> Tensor:
        """So many classes (ways,), in groups around the first few of all the `shuffled` ones."""
        seeds = self.centres[sent(shuffled[: -(-ways // LOOKALIKES)], self.centres.device)]
        nearest = torch.cdist(seeds, self.centres).topk(2 * LOOKALIKES, largest=False).indices.to(shuffled.device)
        groups = nearest.gather(1, torch.rand_like(nearest, dtype=torch.float32).argsort(1)[:, :LOOKALIKES])
        candidates = torch.cat([groups.flatten(), shuffled[-self.augmentation.turns * ways :]])
        # One turn of each class: a symmetric shape's nearest look-alike is itself, which cannot be told apart.
        base = candidates // self.augmentation.turns
        is_repeat = (base[:, None] == base).tril(-1).any(1)
        return candidates[is_repeat.int().argsort(stable=True)[:ways]]
