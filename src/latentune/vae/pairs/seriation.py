"""Putting a factor's states in order, and telling a line from a circle and from a choice.

Pairs say nothing about order, since a factor that is drawn again may take any value. But the states of a factor that
varies smoothly lie along a curve in its block, and otherwise neighbouring states still look alike.
"""

import numpy as np
import torch
from torch import Tensor

from latentune.vae.config import GroupKind

#: On a curve, the states beyond a neighbour are at least this many times as far as it. It is 2 on a straight line,
#: and about 1 among unrelated states. A tenth of the steps may fall short.
RECEDING, EXCUSED = 1.2, 0.1
FEWEST_ON_A_LINE, FEWEST_ON_A_CIRCLE = 4, 5
#: A curve is a circle if its ends are at most this many of its longest step apart.
CLOSING = 1.5
STARTS = 10


def seriate(middles: Tensor, looks: Tensor) -> tuple[Tensor, GroupKind]:
    """The order (S,) and the kind of states with these `middles` (S, size) in their block, and these `looks` (S, L)."""
    for points in (middles, looks):
        distances = torch.cdist(points, points)
        order = torch.from_numpy(shortest_path(distances.double().numpy()))
        if len(order) >= FEWEST_ON_A_LINE and _is_curve(distances[order][:, order]):
            is_circle = len(order) >= FEWEST_ON_A_CIRCLE and _closes(points[order]) and _closes(looks[order])
            return order, "circle" if is_circle else "line"
    return order, "choice"


def _is_curve(distances: Tensor) -> bool:
    """Given the `distances` (S, S) between states in order. It looks only half way along, as a curve may close."""
    places = torch.arange(len(distances))
    ahead = places - places[:, None]
    is_beyond = (ahead > 1) & (ahead <= len(places) // 2)
    ratios = [
        way.where(is_beyond, torch.inf).amin(1)[:-2] / way.diagonal(1)[:-1] for way in (distances, distances.flip(0, 1))
    ]
    return bool(torch.cat(ratios).quantile(EXCUSED, interpolation="lower") > RECEDING)


def _closes(curve: Tensor) -> bool:
    return bool((curve[0] - curve[-1]).norm() <= CLOSING * curve.diff(dim=0).norm(dim=1).max())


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
