"""Random draws from a data set: by class for episodes, by ground-truth factor, and into folds for cross-validation."""

import math

import numpy as np
import torch
from torch import Tensor

from latentune.data.dataset import group_by

#: More folds hide fewer labels at a time, so the estimate is less gloomy. Each costs a fit of every classifier.
FOLDS = 3


class Classes:
    """The members of each class, from `labels` (N,) in which -1 belongs to none."""

    def __init__(self, labels: Tensor, count: int) -> None:
        self.sizes = torch.bincount(labels + 1, minlength=count + 1)[1:]
        self._members = labels.argsort(stable=True)[len(labels) - int(self.sizes.sum()) :]
        self._starts = self.sizes.cumsum(0) - self.sizes
        self._largest = max(self.sizes.tolist(), default=0)

    def draw(self, classes: Tensor, count: int) -> Tensor:
        """Positions (K, count) of random members of `classes` (K,). None repeats until all are used."""
        sizes = self.sizes[classes, None]
        taken = sizes[:, :0]
        for slot in range(min(count, self._largest)):
            # A rank among the members still free, moved past those taken: no shuffle of a large class.
            rank = (torch.rand_like(sizes, dtype=torch.float64) * (sizes - slot).clamp(min=0)).long()
            free_below = taken.sort(1).values - torch.arange(slot, device=sizes.device)
            taken = torch.cat([taken, rank + (free_below <= rank).sum(1, keepdim=True)], 1)
        slots = torch.arange(count, device=sizes.device)
        return self._members[self._starts[classes, None] + taken.gather(1, slots % sizes)]

    def halves(self, classes: Tensor, shots: int) -> Tensor:
        """Two sets of `shots` items from each of `classes` (K,): positions (2, K, shots).

        The two never share an item, except in a class of one. A set repeats items when its class is short
        of them, and augmentation then makes the copies differ.
        """
        drawn = self.draw(classes, 2 * shots)
        sizes = self.sizes[classes, None]
        slots = torch.arange(shots, device=sizes.device)
        first = 2 * (slots % ((sizes + 1) // 2))
        second = 2 * (slots % (sizes // 2).clamp(min=1)) + 1
        return torch.stack([drawn.gather(1, first), drawn.gather(1, second)])


class FactorSampler:
    """Draws rows by factor from any table of discrete `factors` (N, K), whether or not it is a full grid."""

    def __init__(self, factors: np.ndarray, random: np.random.Generator) -> None:
        self._random = random
        self._order = np.argsort(factors, axis=0, kind="stable")
        self._sorted = np.take_along_axis(factors, self._order, axis=0)

    def sharing(self, factor: int, groups: int, size: int) -> np.ndarray:
        """Rows (groups, size). The rows of a group have one value of `factor`; the rest varies freely."""
        column = self._sorted[:, factor]
        values = self._random.choice(column, groups)
        first, end = np.searchsorted(column, values), np.searchsorted(column, values, side="right")
        return self._order[self._random.integers(first[:, None], end[:, None], (groups, size)), factor]


class FactorGrid:
    """Finds the row that has given factors, in a table `factors` (N, K) that holds every combination."""

    def __init__(self, factors: np.ndarray) -> None:
        self.classes = np.stack([np.unique(column, return_inverse=True)[1] for column in factors.T], 1)
        self.sizes = self.classes.max(0) + 1
        self.is_full = len(np.unique(self.classes, axis=0)) == math.prod(self.sizes.tolist())
        if self.is_full:
            self._rows = np.empty(self.sizes, int)
            self._rows[tuple(self.classes.T)] = np.arange(len(factors))

    def rows(self, classes: np.ndarray) -> np.ndarray:
        """(..., K) to (...)."""
        return self._rows[tuple(np.moveaxis(classes, -1, 0))]


def hold_out(labels: np.ndarray, replicates: np.ndarray, seed: int, count: int = FOLDS) -> list[np.ndarray]:
    """The positions in each fold that has any. Replicates stay together, and no fold takes all of a class's labels."""
    members = group_by(replicates, replicates.max() + 1)
    total = np.bincount(labels)
    taken = np.zeros((count, len(total)), int)
    folds = np.full(len(labels), -1)
    for unit in np.random.default_rng(seed).permutation(len(members)):
        counts = np.bincount(labels[members[unit]], minlength=len(total))
        fold = np.lexsort((taken.sum(1), taken @ counts))[0]
        if (taken[fold] + counts < total).all():
            taken[fold] += counts
            folds[members[unit]] = fold
    return [np.flatnonzero(folds == fold) for fold in np.unique(folds[folds >= 0])]


def replicate_sets(count: int, groups: np.ndarray | None) -> np.ndarray:
    """A number from 0 up (count,) for each group, and for each item that has none."""
    alone = np.arange(count)
    if groups is None:
        return alone
    units = np.where(groups == "", alone, count + np.unique(groups, return_inverse=True)[1])
    return np.unique(units, return_inverse=True)[1]
