"""Drawing items by their ground-truth factors."""

import math

import numpy as np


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
