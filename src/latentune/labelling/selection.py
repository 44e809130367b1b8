"""Active learning: choosing the items that cover as much as they can of what is still uncertain, and saying why."""

import heapq
import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from latentune.features import INPUTS, LEARNED
from latentune.io.readers.checks import AT_RANDOM
from latentune.labelling.arrays import checked_matrix, checked_probabilities
from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.features import Features
from latentune.labelling.fit import Fit
from latentune.labelling.inference.checks import random_order
from latentune.labelling.novelty import NOVEL
from latentune.labelling.spaces import ROUNDING, Evidence, Space
from latentune.labelling.targets.classes import uncertainty
from latentune.machine import LOWEST_EXPONENT
from latentune.messages import LatentuneError
from latentune.options import check_at_least, plain_numbers

#: The items are chosen from a pool of at least so many. A larger one finds better ones; the cost is its square.
SMALLEST_POOL, LARGEST_POOL = 1200, 5000
MOST_COVERED = 3000
MOST_FITTED = 10_000
#: Of a batch, for novel items. More reach rare classes sooner, and spend labels on outliers.
NOVEL_SHARE = 0.1


@plain_numbers
def select_to_label(
    features: ArrayLike, count: int, *, labelled: ArrayLike = (), probabilities: ArrayLike | None = None, seed: int = 0
) -> np.ndarray:
    """The positions of the items to label next, the most useful first.

    It greedily maximises a kernel's coverage of the items, weighted by uncertainty (Bae et al., 2024 and 2025).

    Args:
        features: (N, D), such as embeddings, with all D in one unit.
        count: How many items, up to 5,000.
        labelled: The positions of the items that have labels already.
        probabilities: (N, K), from any classifier. Without them, every item counts alike.
        seed: Draws the pool of candidates, where there are many.

    Example:
        >>> x = np.random.default_rng(0).normal(np.repeat([0, 10, 20], 30)[:, None], size=(90, 4))
        >>> sorted((lt.select_to_label(x, 2, labelled=[0]) // 30).tolist())
        [1, 2]
    """
    check_at_least(1, count=count)
    vectors = torch.from_numpy(checked_matrix("features", features))
    positions = np.asarray(labelled)
    if positions.size and (positions.dtype.kind not in "iu" or positions.min() < 0 or positions.max() >= len(vectors)):
        raise LatentuneError(f"labelled must list positions of items, from 0 to {len(vectors) - 1:,}.")
    if count > LARGEST_POOL:
        raise LatentuneError(f"count is {count:,}, and the limit is {LARGEST_POOL:,}. Select in several rounds.")
    table = None if probabilities is None else torch.from_numpy(checked_probabilities(probabilities, len(vectors)))
    random = np.random.default_rng(seed)
    space = Space.fit(vectors[random.permutation(len(vectors))[:MOST_FITTED]], in_one_unit=True)

    def coordinates_of(at: np.ndarray) -> Tensor:
        items = Features.of({LEARNED: vectors[at]}, {LEARNED: space})
        return coordinates(items, None, None if table is None else table[at].sqrt())

    weights = np.ones(len(vectors)) if table is None else uncertainty(-table.topk(2).values.diff()[:, 0].numpy())
    return select(coordinates_of, weights, ~np.isin(np.arange(len(vectors)), positions), count, random)


def select(
    coordinates_of: Callable[[np.ndarray], Tensor],
    weights: np.ndarray,
    is_open: np.ndarray,
    count: int,
    random: np.random.Generator,
) -> np.ndarray:
    """The positions of up to `count` open items (N,), which cover the most of the `weights` (N,).

    Items that are not open count as covered, so none is chosen that is like one labelled or skipped.
    """
    pool, stood_for = pool_of(weights * is_open, min(max(SMALLEST_POOL, 4 * count), LARGEST_POOL), random)
    if not count or not len(pool):
        return pool[:0]
    covered = random.permutation(np.flatnonzero(~is_open))[:MOST_COVERED]
    points = coordinates_of(np.append(pool, covered))
    return pool[covering(points[: len(pool)], stood_for, points[len(pool) :], count)]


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


def coordinates(items: Features, scales: Tensor | None = None, doubts: Tensor | None = None) -> Tensor:
    """(n, l), in which items are near if one's label would tell the other's.

    Three parts count alike: the local metrics; the columns, by the `scales` (D,) that labels gave them; and the places
    (n, l) of the head's `doubts`, so that doubt between other classes is kept apart.
    """
    parts = [torch.cat([items.points[name].local for name in (INPUTS, LEARNED) if name in items.points], 1)]
    if scales is not None and INPUTS in items.points:
        parts.append(items.points[INPUTS].values * scales)
    if doubts is not None:
        parts.append(doubts)
    return torch.cat([part / (part.var(0, correction=0).sum().sqrt() + ROUNDING) for part in parts], 1)


def covering(points: Tensor, weights: np.ndarray, covered: Tensor, count: int) -> np.ndarray:
    """Positions of `count` of the `points` (n, l), which are in random order, or of all of them. The best is first.

    Each in turn brings the most of the `weights` (n,) near to a chosen or `covered` (m, l) point. Gains only fall,
    so a stale one is worked out again only when it reaches the top.
    """
    distances = torch.cdist(points, points).square()
    reach = _reach(distances, len(covered) + count)
    likeness = (-distances / reach).clamp(min=LOWEST_EXPONENT).exp().numpy()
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


def at_random(is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position. One order serves every call, so the items drawn over several are a random sample too."""
    order = random_order(len(is_open), seed)
    return pd.Series(AT_RANDOM, order[is_open[order]][:count], object)


def most_useful(index: FeatureIndex, fit: Fit | None, is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position, for `count` of the items that are open (N,), or for all of them."""
    is_open = is_open.copy()
    random = np.random.default_rng([seed, 2, int(is_open.sum())])

    def coordinates_of(positions: np.ndarray) -> Tensor:
        items = index.features(positions)
        if fit is None:
            return coordinates(items)
        evidence = Evidence(fit.training.examples.main, fit.training.labels, fit.training.main)
        return coordinates(items, evidence.scales, fit.target.places(fit.predictor.predict_proba(items)))

    def take(weights: np.ndarray, count: int) -> np.ndarray:
        taken = select(coordinates_of, weights, is_open, count, random)
        is_open[taken] = False
        return taken

    if fit is None:
        chosen = pd.Series("typical of a part with no label", take(np.ones(len(is_open)), count), object)
    else:
        novelty = fit.predictions["novelty"].to_numpy(float)
        novel = take(np.where(novelty >= NOVEL, np.exp(novelty), 0), min(math.ceil(NOVEL_SHARE * count), count - 1))
        positions = np.append(novel, take(fit.predictions["doubt"].to_numpy(), count - len(novel)))
        chosen = pd.Series(_reasons(fit, positions), positions, object)
    return pd.concat([chosen, at_random(is_open, count - len(chosen), seed)])


def _reasons(fit: Fit, positions: np.ndarray) -> np.ndarray:
    predictions = fit.predictions.iloc[positions]
    is_grouped = np.isin(positions, np.concatenate([positions[:0], *fit.new_classes]))
    of_novel = np.where(is_grouped, f"may be {fit.target.cluster}", f"unlike every {fit.target.known}")
    return np.where(predictions["novelty"] >= NOVEL, of_novel, np.array(fit.target.reasons(predictions), object))
