"""Near-duplicates. In cross-validation one vouches for another, which flatters it. In `review` they share a label."""

from collections.abc import Iterable

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from latentune.labelling.spaces import NEIGHBOURS, Points, nearest_of_many

#: Two examples are near-duplicates within this share of the usual distance from an unlabelled item to an example.
NEAR = 0.5
#: The same, of the usual distance from an example to its tenth neighbour, where few items are unlabelled.
NEAR_AMONG_EXAMPLES = 0.15
FEWEST_UNLABELLED, MOST_UNLABELLED = 10, 1000
#: Distances on the unit sphere that only rounding sets apart from 0.
IDENTICAL = 2e-3
#: Wider items are sketched by so many random projections, which keep distances to about a tenth.
SKETCHED = 64
#: Narrower items come near one another by chance, so they must be this much nearer than a tenth neighbour.
NEAR_IF_NARROW = 0.005
MOST_SURVEYED = 256


def duplicate_sets(examples: Points, unlabelled: Points, seed: int) -> np.ndarray:
    """A number (n,) for each of the `examples`, which near-duplicates share so that they share a fold.

    The unlabelled items may have duplicates among the examples too, and are then really as easy. So just as large a
    share of the sets is left apart, after nearest-neighbour distance matching (Milà et al., 2022).
    """
    count = len(examples.local)
    neighbours, squares = nearest_of_many(examples.local, examples.local, min(NEIGHBOURS + 1, count))
    distances = squares.sqrt().numpy()
    radius = NEAR_AMONG_EXAMPLES * np.median(distances[:, -1])
    share_near = 0.0
    if len(unlabelled.local) >= FEWEST_UNLABELLED:
        some = unlabelled.local[:: len(unlabelled.local) // MOST_UNLABELLED + 1]
        to_examples = nearest_of_many(some, examples.local, 1)[1].sqrt().numpy()
        radius = NEAR * np.median(to_examples)
        share_near = float(np.mean(to_examples <= max(radius, IDENTICAL)))
    own, place = np.nonzero(distances <= max(radius, IDENTICAL))
    links = sparse.coo_array((np.ones(len(own)), (own, neighbours.numpy()[own, place])), shape=(count, count))
    sets = connected_components(links, directed=False)[1]
    share_paired = np.mean(np.bincount(sets)[sets] > 1)
    is_left_apart = np.random.default_rng(seed).random(count) * share_paired < share_near
    return np.unique(np.where(is_left_apart[sets], count + np.arange(count), sets), return_inverse=True)[1]


class NearDuplicates:
    """Among N items, whose `inputs` come in chunks (n, ...). Learned features would overlook real differences."""

    def __init__(self, inputs: Iterable[Tensor], seed: int) -> None:
        random = torch.Generator().manual_seed(seed)
        axes, parts = None, []
        for chunk in inputs:
            values = chunk.flatten(1).nan_to_num().cpu()
            if axes is None and values.shape[1] > SKETCHED:
                axes = torch.randn(values.shape[1], SKETCHED, generator=random)
            parts.append(values if axes is None else values @ axes)
        self._points = torch.cat(parts).double()
        distinct = torch.tensor(np.unique(self._points.numpy(), axis=0))
        surveyed = distinct[torch.randperm(len(distinct), generator=random)[:MOST_SURVEYED]]
        nearest = torch.cdist(surveyed, distinct).topk(min(NEIGHBOURS + 1, len(distinct)), largest=False).values
        self._radius = (NEAR_IF_NARROW if axes is None else NEAR_AMONG_EXAMPLES) * float(nearest[:, -1].median())

    def of(self, positions: list[int]) -> list[np.ndarray]:
        """For each of these items, the positions of its near-duplicates, with the least alike first."""
        found = []
        for position, distances in zip(positions, torch.cdist(self._points[positions], self._points), strict=True):
            near = (distances <= self._radius).nonzero()[:, 0]
            order = near[distances[near].argsort(descending=True, stable=True)].numpy()
            found.append(order[order != position])
        return found
