"""A contrastive loss (InfoNCE) between posteriors, which is the thesis's loss 4.7 with no labels.

Its positive pairs are two augmented copies of an item, or of an item and one of its nearest neighbours (as in NNCLR).
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from latentune.data.augmentation import Augmentation
from latentune.distributions import full_precision, pairwise
from latentune.preprocessing.inputs import Inputs, sent
from latentune.vae.comparing import ITEMS_FOR_THE_ELBO, Comparing
from latentune.vae.networks import VAE, ComparisonHead, Encoder
from latentune.vae.training.method import Parts
from latentune.vae.training.ranks import from_first

#: With more neighbours, the styles within a class merge sooner, but two classes are also merged more often.
NEIGHBOURS, MOST_NEIGHBOURS = 5, 10
ITEMS_A_NEIGHBOUR = 400
#: In a smaller collection, too few of an item's nearest neighbours are of its class.
FEWEST_FOR_NEIGHBOURS = 100
#: The share of pairs that use a neighbour. The rest pair an item with itself, which is never wrong.
NEIGHBOUR_SHARE = 0.8
#: The share of a run that passes before a new encoder is good enough to find neighbours.
SETTLING = 0.3
ROUNDS = 10
#: A round draws its pairs from this many items, which bounds the cost of its search however many there are.
LARGEST_POOL = 2**15
#: Rows train so quickly that a larger search would take most of the time.
LARGEST_POOL_OF_ROWS = 2**13
#: At a lower one the loss concentrates on the hardest negatives, which are often of the item's own class.
TEMPERATURE = 4.0


class PositivePairs(nn.Module):
    """Draws `pairs` pairs a step. Neighbours are used from the share `start` of the run on, and found anew each round.

    `mutual` neighbours are more often of the item's class where classes are small, but link a large one less well.
    """

    pool: Tensor  # (P,) positions in the data
    neighbours: Tensor  # (P, k) positions in the data; until `start`, each item's own
    round: Tensor

    def __init__(
        self, inputs: Inputs, augmentation: Augmentation, pairs: int, start: float, mutual: bool = False
    ) -> None:
        super().__init__()
        self.inputs = inputs
        self.augmentation = augmentation
        self.pairs = pairs
        self.mutual = mutual
        self.start = start if len(inputs) >= FEWEST_FOR_NEIGHBOURS else 1
        largest = LARGEST_POOL if len(inputs.data.items.shape) == 3 else LARGEST_POOL_OF_ROWS
        self.register_buffer("pool", torch.arange(min(len(inputs), largest), device=inputs.drawn_on))
        count = NEIGHBOURS if mutual else min(max(len(inputs) // ITEMS_A_NEIGHBOUR, NEIGHBOURS), MOST_NEIGHBOURS)
        self.register_buffer("neighbours", self.pool[:, None].repeat(1, count))
        self.register_buffer("round", torch.tensor(-1))

    @torch.no_grad()
    def update(self, encoder: Encoder, progress: float) -> None:
        """When a round is due, draws its pool and finds the neighbours within it."""
        due = int(progress * ROUNDS)
        if due <= self.round:
            return
        self.round.fill_(due)
        self.pool.copy_(from_first(torch.randperm(len(self.inputs))[: len(self.pool)].sort().values))
        self.neighbours.copy_(self.pool[:, None])
        if self.start <= progress < 1:
            find = mutual_neighbours if self.mutual else nearest
            near = find(self._means(encoder), self.neighbours.shape[1])
            self.neighbours.copy_(from_first(self.pool[near.to(self.pool.device)]))

    def _means(self, encoder: Encoder) -> Tensor:
        batches = (self.augmentation.middle(self.inputs[chunk]) for chunk in self.pool.split(128))
        with encoder.evaluating():
            return torch.cat([encoder(batch).mean for batch in batches])

    def draw(self) -> Tensor:
        """Augmented copies of n distinct items, and of their positives: (2, n, *augmented_shape)."""
        places = torch.randperm(len(self.pool), device=self.pool.device)[: self.pairs]
        own = self.pool[places]
        near = self.neighbours[places, torch.randint_like(places, self.neighbours.shape[1])]
        positives = torch.where(torch.rand(places.shape, device=places.device) < NEIGHBOUR_SHARE, near, own)
        # Both sides of a pair are turned and mirrored alike, so a shape is never matched with its mirror image.
        turns = torch.randint_like(places, self.augmentation.turns).repeat(2)
        items = self.augmentation.mirror_all(self.inputs[torch.cat([own, positives])])
        return self.augmentation(items, sent(turns, items.device)).unflatten(0, (2, -1))


def mutual_neighbours(points: Tensor, count: int) -> Tensor:
    """As `nearest`, but a neighbour that does not have the point among its own nearest is replaced by the point."""
    near = nearest(points, 2 * count)
    own = torch.arange(len(points), device=points.device)[:, None]
    closest = near[:, :count]
    return torch.where((near[closest] == own[..., None]).any(2), closest, own)


def nearest(points: Tensor, count: int) -> Tensor:
    """For each of `points` (P, d), the `count` others of highest cosine similarity after centring: (P, count)."""
    with full_precision(points):
        directions = normalize(points - points.mean(0))
        found = []
        for start in range(0, len(points), 512):
            cosines = directions[start : start + 512] @ directions.T
            cosines.diagonal(start).fill_(-2)
            found.append(cosines.topk(count).indices)
    return torch.cat(found)


def contrastive_loss(encoder: Encoder, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """The cross-entropy of matching up the two sides of positive `pairs` (2, n, ...) by logBC, and the accuracy."""
    posteriors = encoder(pairs.flatten(0, 1)).map(lambda t: t.unflatten(0, (2, -1)))
    logits = pairwise("logbc", posteriors[0], posteriors[1]) / TEMPERATURE
    targets = torch.arange(len(logits), device=logits.device)
    loss = (cross_entropy(logits, targets) + cross_entropy(logits.T, targets)) / 2
    return loss, (logits.argmax(1) == targets).float().mean()


class Batch(NamedTuple):
    pairs: Tensor  # (2, n, *augmented_shape)
    plain: Tensor  # (m, *input_shape), for the ELBO


class ContrastiveVAE(Comparing):
    """Minimises C/(C+1) × the contrastive loss + 1/(C+1) × -ELBO per input dimension."""

    def __init__(self, vae: VAE, head: ComparisonHead, positive_pairs: PositivePairs, C: float) -> None:
        super().__init__(vae, head, C)
        self.positive_pairs = positive_pairs
        self.head.log_temperature.data.fill_(math.log(TEMPERATURE))
        # A whole image costs as much as several windows.
        self.plain_count = ITEMS_FOR_THE_ELBO // 3 if positive_pairs.augmentation.window else ITEMS_FOR_THE_ELBO

    def plan(self, progress: float) -> None:
        if self.training:
            self.positive_pairs.update(self.vae.encoder, progress)

    def draw(self, plan: None, progress: Tensor) -> Batch:
        return Batch(self.positive_pairs.draw(), self.positive_pairs.inputs.random(self.plain_count))

    def forward(self, batch: Batch) -> tuple[Tensor, Parts]:
        loss, matched = contrastive_loss(self.vae.encoder, batch.pairs)
        with self.vae.encoder.evaluating():  # so few items would spoil batch normalisation's running statistics
            posterior = self.vae.encoder(batch.plain)
        total, elbo = self.with_elbo(loss, posterior, batch.plain)
        return total, {"matched": matched} | elbo
