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
DRAWS_BETWEEN_FETCHES = 25
SETTLING = 0.1  # of the run, before the centres mean anything


class Episode(NamedTuple):
    items: Tensor  # (2, K, S, *input_shape): two disjoint halves, each the other's queries
    classes: Tensor  # (K,), where each quarter turn of a class counts as a class
    has_queries: Tensor  # (K,) whether a class's items may be queries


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
        self._fixed_ways, self._draws = ways is not None, 0
        self.register_buffer("labels", torch.tensor(inputs.data.labels))
        self.register_buffer("centres", torch.randn(self.total, latents, device=inputs.device))
        self.relabel(self.labels)
        self.register_load_state_dict_post_hook(lambda sampler, _: sampler.relabel(sampler.labels))

    def relabel(self, labels: Tensor) -> None:
        self.labels.copy_(labels)
        self._classes = Classes(self.labels, self.class_count)

    def remember(self, classes: Tensor, means: Tensor) -> None:
        """Moves the centres of `classes` (K,) towards their latest `means` (K, d)."""
        self.centres[classes] = self.centres[classes].lerp(means.detach(), 0.7)

    def draw(self, progress: float) -> Episode:
        ways, shots = self._shape()
        chosen = self._choose(ways, self.hard and progress > SETTLING)
        base, turns = chosen // self.augmentation.turns, chosen % self.augmentation.turns
        positions = self._classes.halves(base, shots)
        items = self.inputs[positions.flatten()]
        if self.augmentation.mirror_episodes and torch.rand(()) < 0.5:
            items = items.flip(-1)
        # Augmentation fades in the second half of the run, so that training ends on items like the real ones.
        items = self.augmentation.weakened(min(1, 1.5 - 1.3 * progress))(
            items, sent(turns[:, None].expand_as(positions).flatten(), items.device)
        )
        # A class of one can be its own query only as an augmented copy.
        has_queries = (self._classes.sizes[base] > 1) | (self.augmentation != Augmentation())
        return Episode(items.unflatten(0, positions.shape), sent(chosen, items.device), sent(has_queries, items.device))

    def _recent_centres(self) -> Tensor:
        """The centres, on the CPU. They are copied from a GPU only now and then, since copying waits for it."""
        if self._draws % DRAWS_BETWEEN_FETCHES == 0:
            self._fetched = self.centres.cpu()
        self._draws += 1
        return self._fetched

    def _shape(self) -> tuple[int, int]:
        room = min(self.batch_size // (2 * self.ways), MOST_SHOTS)
        if room > 1 or not self.varied_sets:
            return self.ways, int(torch.randint(max(room, 1), ())) + 1
        shots = VARIED_SHOTS[int(torch.randint(len(VARIED_SHOTS), ()))]
        return self.ways if self._fixed_ways else min(self.ways, max(2, self.batch_size // (2 * shots))), shots

    def _choose(self, ways: int, hard: bool) -> Tensor:
        shuffled = torch.randperm(self.total)
        if not hard or self.total < 4 * max(ways, LOOKALIKES):
            return shuffled[:ways]
        centres = self._recent_centres()
        seeds = centres[shuffled[: -(-ways // LOOKALIKES)]]
        nearest = torch.cdist(seeds, centres).topk(2 * LOOKALIKES, largest=False).indices
        groups = nearest.gather(1, torch.rand(nearest.shape).argsort(1)[:, :LOOKALIKES])
        # One turn of each class: a symmetric shape's nearest look-alike is itself, which cannot be told apart.
        distinct: dict[int, int] = {}
        for candidate in groups.flatten().tolist() + shuffled[-self.augmentation.turns * ways :].tolist():
            distinct.setdefault(candidate // self.augmentation.turns, candidate)
        return torch.tensor(list(distinct.values())[:ways])
