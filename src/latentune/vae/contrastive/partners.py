"""Pairs that should look alike: two views of an item, or views of an item and of one of its neighbours."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from latentune.data.sampling.augmentation import Augmentation
from latentune.distributions.gaussian import full_precision
from latentune.preprocessing.inputs import Inputs, sent
from latentune.vae.networks.encoder import Encoder
from latentune.vae.training.ranks import from_first

#: More neighbours join a class's styles sooner, and join two classes more often.
NEIGHBOURS, MOST_NEIGHBOURS = 5, 10
ITEMS_A_NEIGHBOUR = 400
#: In a smaller collection, too few of an item's nearest are of its kind.
FEWEST_FOR_NEIGHBOURS = 100
#: Of the partners, once there are neighbours. The rest are the items themselves, which are never wrong.
NEIGHBOUR_SHARE = 0.8
#: Of a run, before a new encoder is good enough to find neighbours.
SETTLING = 0.3
ROUNDS = 10
#: A round draws its pairs from this many items, which bounds the cost of its search however many there are.
LARGEST_POOL = 2**15
#: Rows train so quickly that a larger search would take most of the time.
LARGEST_POOL_OF_ROWS = 2**13


class Partners(nn.Module):
    """Neighbours join from the share `start` of the run on, and are found again in each round.

    `mutual` ones are more often of the item's kind where classes are small, but join a large class's styles less.
    """

    pool: Tensor  # (P,) positions in the data
    neighbours: Tensor  # (P, k) positions in the data; until `start`, each item's own
    round: Tensor

    def __init__(self, inputs: Inputs, views: Augmentation, pairs: int, start: float, mutual: bool = False) -> None:
        super().__init__()
        self.inputs = inputs
        self.views = views
        self.pairs = pairs
        self.mutual = mutual
        self.start = start if len(inputs) >= FEWEST_FOR_NEIGHBOURS else 1
        largest = LARGEST_POOL if len(inputs.data.items.shape) == 3 else LARGEST_POOL_OF_ROWS
        self.register_buffer("pool", torch.arange(min(len(inputs), largest)))
        count = NEIGHBOURS if mutual else min(max(len(inputs) // ITEMS_A_NEIGHBOUR, NEIGHBOURS), MOST_NEIGHBOURS)
        self.register_buffer("neighbours", self.pool[:, None].repeat(1, count))
        self.register_buffer("round", torch.tensor(-1))

    @torch.no_grad()
    def follow(self, encoder: Encoder, progress: float) -> None:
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
            self.neighbours.copy_(from_first(self.pool[near.cpu()]))

    def _means(self, encoder: Encoder) -> Tensor:
        with encoder.evaluating():
            return torch.cat([encoder(self.views.middle(self.inputs[chunk])).mean for chunk in self.pool.split(128)])

    def draw(self) -> Tensor:
        """Views of n distinct items, and of their partners: (2, n, *view_shape)."""
        places = torch.randperm(len(self.pool))[: self.pairs]
        own = self.pool[places]
        near = self.neighbours[places, torch.randint(self.neighbours.shape[1], places.shape)]
        partners = torch.where(torch.rand(places.shape) < NEIGHBOUR_SHARE, near, own)
        items = self.inputs[torch.cat([own, partners])]
        # Turning or mirroring both of a pair shows new shapes, and merges none.
        turns = torch.randint(self.views.turns, places.shape).repeat(2)
        if self.views.mirror_episodes and torch.rand(()) < 0.5:
            items = items.flip(-1)
        return self.views(items, sent(turns, items.device)).unflatten(0, (2, -1))


def mutual_neighbours(points: Tensor, count: int) -> Tensor:
    """For each of `points` (P, d), its nearest (P, count), with itself in place of any that has others far nearer."""
    near = nearest(points, 2 * count)
    own = torch.arange(len(points), device=points.device)[:, None]
    closest = near[:, :count]
    return torch.where((near[closest] == own[..., None]).any(2), closest, own)


def nearest(points: Tensor, count: int) -> Tensor:
    """For each of `points` (P, d), the `count` others at the least angle about their centre: (P, count)."""
    with full_precision(points):
        directions = normalize(points - points.mean(0))
        found = []
        for start in range(0, len(points), 512):
            cosines = directions[start : start + 512] @ directions.T
            cosines.diagonal(start).fill_(-2)
            found.append(cosines.topk(count).indices)
    return torch.cat(found)
