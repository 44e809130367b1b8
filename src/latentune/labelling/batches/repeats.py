"""Finding the earlier items that a later batch holds again (record linkage).

Ids may be reused for other items, so content decides. It is compared within a tolerance and not by a hash, since a
network's features differ in their last digits from one run to the next.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from scipy.spatial import KDTree
from torch import Tensor

SKETCHED = 16
#: Two items are one within this share of the usual distance to the nearest other.
SAME = 0.01
MOST_SURVEYED = 200
#: If more of the earlier items than this have a copy among them, different items are often equal by chance.
MOST_COPIES = 0.1
#: A missing value must differ from a common one.
FOR_MISSING = -np.pi


class Sketches(NamedTuple):
    """Of n items: random projections `points` (n, SKETCHED) of their content, and their `ids` (n,)."""

    points: np.ndarray
    ids: np.ndarray

    @staticmethod
    def of(chunks: Iterable[Mapping[str, Tensor]], ids: np.ndarray) -> "Sketches":
        """From vectors (n, D) by featuriser, a few items at a time."""
        parts = []
        for vectors in chunks:
            values = torch.cat(list(vectors.values()), 1).nan_to_num(FOR_MISSING).double().numpy()
            parts.append(values @ np.random.default_rng(0).normal(size=(values.shape[1], SKETCHED)))
        return Sketches(np.concatenate(parts), ids)


def repeats(earlier: Sketches, later: Sketches) -> np.ndarray:
    """For each of the `earlier` items, its position among the `later` ones or -1: (M,). No position occurs twice."""
    old, new = _contents(earlier.points, later.points)
    found = _by_id(old, new, pd.Index(later.ids, dtype=object).get_indexer(earlier.ids))
    is_single = np.bincount(old)[old] == 1
    is_cumulative = 2 * np.isin(old[is_single], new).sum() > is_single.sum()
    if is_cumulative or np.mean(~is_single) <= MOST_COPIES:
        is_free = np.isin(np.arange(len(new)), found, invert=True)
        found[found < 0] = _in_turn(old[found < 0], np.where(is_free, new, -1))
    return found


def _contents(earlier: np.ndarray, later: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Numbers (M,) and (N,) that equal items share. A later item that is like no earlier one has -1."""
    distinct = np.unique(earlier, axis=0)
    tree = KDTree(distinct)
    surveyed = distinct[:: len(distinct) // MOST_SURVEYED + 1]
    radius = SAME * np.median(tree.query(surveyed, 2)[0][:, 1]) if len(distinct) > 1 else SAME
    first_alike = np.append([min(near) for near in tree.query_ball_point(distinct, radius)], -1)
    old, new = (first_alike[tree.query(points, distance_upper_bound=radius)[1]] for points in (earlier, later))
    return old, new


def _by_id(old: np.ndarray, new: np.ndarray, namesakes: np.ndarray) -> np.ndarray:
    """Ids tell copies apart, if most of the `namesakes` (M,) among the later items have the same content too."""
    agrees = (namesakes >= 0) & (new[namesakes] == old)
    agrees &= ~pd.Index(np.where(agrees, namesakes, -1)).duplicated()
    return np.where(agrees & (2 * agrees.sum() >= len(set(namesakes) - {-1})), namesakes, -1)


def _in_turn(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """The first earlier item of each content is the first later one, the second the second, and so on."""
    wanted, offered = (
        pd.MultiIndex.from_arrays([each, pd.Series(each).groupby(each).cumcount()]) for each in (old, new)
    )
    return offered.get_indexer(wanted)
