"""What to label next."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.metrics import pairwise_distances_argmin


def medoids(points: np.ndarray, count: int, seed: int) -> np.ndarray:
    """Positions of up to `count` of the `points` (n, l), each typical of another part of them."""
    count = min(count, len(np.unique(points, axis=0)))
    if not count:
        return np.empty(0, int)
    centres = KMeans(count, n_init=1, max_iter=10, random_state=seed).fit(points).cluster_centers_
    return np.unique(pairwise_distances_argmin(centres, points))
