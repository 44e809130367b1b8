"""Near-duplicates among the examples. One vouches for another in cross-validation, which flatters the estimate."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from latentune.labelling.spaces import NEIGHBOURS, Points, nearest_of_many

#: Two examples are near-duplicates within this share of the usual distance from an unlabelled item to an example.
NEAR = 0.5
#: The same, of the usual distance from an example to its tenth neighbour, where few items are unlabelled.
NEAR_AMONG_EXAMPLES = 0.15
FEWEST_UNLABELLED, MOST_UNLABELLED = 10, 1000
#: Distances on the unit sphere that only rounding sets apart from 0.
IDENTICAL = 2e-3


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
