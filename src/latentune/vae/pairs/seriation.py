"""Putting a factor's states in order, and telling a line from a circle and from a choice.

Pairs say nothing about order, since a factor that is drawn again may take any value. But neighbouring states of a
factor that varies smoothly look alike, or else they lie along a curve in its block.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d

from latentune.vae.config import GroupKind

#: On a curve, the states beyond a neighbour are at least this many times as far as it. It is 2 on a straight line,
#: and about 1 among unrelated states. A tenth of the steps may fall short.
RECEDING, EXCUSED = 1.2, 0.1
#: Higher, since training is free to put a few unrelated states in a ring.
RECEDING_IN_A_BLOCK = 1.4
FEWEST_ON_A_LINE, FEWEST_ON_A_CIRCLE = 4, 5
#: The ends of a circle are at most this many of its longest step apart.
CLOSING = 1.5
STARTS = 10


def seriate(middles: Tensor, looks: Tensor) -> tuple[Tensor, GroupKind]:
    """The order (S,) and the kind of states with these `middles` (S, size) in their block, and `looks` (S, ...)."""
    orders = []
    for points, least in ((_blurred(looks).flatten(1), RECEDING), (middles, RECEDING_IN_A_BLOCK)):
        distances = torch.cdist(points, points)
        orders.append(torch.from_numpy(shortest_path(distances.double().numpy())))
        distances = distances[orders[-1]][:, orders[-1]]
        if len(points) >= FEWEST_ON_A_LINE and _receding(distances) > least:
            return orders[-1], "circle" if len(points) >= FEWEST_ON_A_CIRCLE and _closes(distances) else "line"
    return orders[0], "choice"


def _blurred(looks: Tensor) -> Tensor:
    """The details of an image no longer overlap after a small turn or shift, but its broad shapes do."""
    if looks.ndim != 4:
        return looks
    reach = min(looks.shape[2:]) // 5
    return avg_pool2d(looks, 2 * reach + 1, 1, reach)


def _receding(distances: Tensor) -> float:
    """As for RECEDING, from the `distances` (S, S) of states in order. It looks only half way, as a curve may close."""
    places = torch.arange(len(distances))
    ahead = places - places[:, None]
    is_beyond = (ahead > 1) & (ahead <= len(places) // 2)
    ratios = [
        way.where(is_beyond, torch.inf).amin(1)[:-2] / way.diagonal(1)[:-1] for way in (distances, distances.flip(0, 1))
    ]
    return torch.cat(ratios).quantile(EXCUSED, interpolation="lower").item()


def _closes(distances: Tensor) -> bool:
    """Whether the two ends are neighbours like any others."""
    gap, beyond = distances[0, -1], distances.diagonal(len(distances) - 2).min()
    return bool(gap <= CLOSING * distances.diagonal(1).max() and beyond > RECEDING * gap)


def shortest_path(distances: np.ndarray) -> np.ndarray:
    """An order (n,) in which to visit n points, by 2-opt. A spare point at no distance turns the tour into a path."""
    spare, padded = len(distances), np.pad(distances, (0, 1))
    random = np.random.default_rng(0)
    tours = [_untangled(random.permutation(spare + 1), padded) for _ in range(STARTS)]
    best = min(tours, key=lambda tour: padded[tour, np.roll(tour, -1)].sum())
    return np.roll(best, -best.argmax())[1:]


def _untangled(tour: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Reverses the stretch that shortens the tour most, until none does."""
    while True:
        after = np.roll(tour, -1)
        edges = distances[tour, after]
        costs = np.triu(distances[tour][:, tour] + distances[after][:, after] - edges[:, None] - edges, 2)
        start, end = divmod(costs.argmin(), len(tour))
        if costs[start, end] > -1e-9:
            return tour
        tour[start + 1 : end + 1] = tour[end:start:-1]
