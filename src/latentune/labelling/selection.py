"""What to label next: items that stand for as much as can be of what is still in doubt."""

import heapq

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.recipes import INPUTS, LEARNED
from latentune.labelling.spaces import ROUNDING, Placed


def pool_of(weights: np.ndarray, size: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Up to `size` positions in random order, drawn by their `weights` (N,), and the weight that each then stands for.

    This is priority sampling. A weight of 0 is never drawn.
    """
    positions = random.permutation(np.flatnonzero(weights > 0))
    if len(positions) <= size:
        return positions, weights[positions]
    priorities = weights[positions] / (1 - random.random(len(positions)))
    threshold = np.partition(priorities, -size - 1)[-size - 1]
    drawn = positions[priorities > threshold]
    return drawn, np.maximum(weights[drawn], threshold)


def coordinates(items: Placed, scales: Tensor | None = None, probabilities: Tensor | None = None) -> Tensor:
    """(n, l), in which items are near if one's label would tell the other's.

    Three parts count alike: the local metrics; the columns, by the `scales` (D,) that labels gave them; and the items'
    `probabilities` (n, K), so that doubt between other classes is kept apart.
    """
    parts = [torch.cat([items[name].local for name in (INPUTS, LEARNED) if name in items], 1)]
    if scales is not None and INPUTS in items:
        parts.append(items[INPUTS].values * scales)
    if probabilities is not None:
        parts.append(probabilities.sqrt())
    return torch.cat([part / (part.var(0, correction=0).sum().sqrt() + ROUNDING) for part in parts], 1)


def covering(points: Tensor, weights: np.ndarray, covered: Tensor, count: int) -> np.ndarray:
    """Positions of `count` of the `points` (n, l), which are in random order, or of all of them. The best is first.

    Each in turn brings the most of the `weights` (n,) near to a chosen or `covered` (m, l) point. Gains only fall,
    so a stale one is worked out again only when it reaches the top.
    """
    distances = torch.cdist(points, points).square()
    reach = _reach(distances, len(covered) + count)
    likeness = (-distances / reach).clamp(min=-40).exp().numpy()
    cover = np.zeros(len(points), np.float32)
    if len(covered):
        cover = (-torch.cdist(points, covered).amin(1).square() / reach).exp().numpy()
    queue = [(-np.inf, position) for position in range(len(points))]
    chosen: list[int] = []
    while queue and len(chosen) < count:
        position = heapq.heappop(queue)[1]
        gain = float((likeness[position] - cover).clip(min=0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, position))
        else:
            chosen.append(position)
            cover = np.maximum(cover, likeness[position])
    return np.array(chosen, int)


def _reach(distances: Tensor, labels: int) -> float:
    """The usual squared distance to the nearest of so many random `labels`, from those (n, n) between the points."""
    labels = min(labels, len(distances) // 2)
    return float(distances[labels:, :labels].amin(1).median()) + ROUNDING if labels else 1.0
