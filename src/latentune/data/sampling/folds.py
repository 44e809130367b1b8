"""Folds for cross-validation."""

import numpy as np

from latentune.data.dataset import group_by

#: More folds hide fewer labels at a time, so the estimate is less gloomy. Each costs a fit of every classifier.
FOLDS = 3


def hold_out(labels: np.ndarray, replicates: np.ndarray, seed: int) -> list[np.ndarray]:
    """The positions in each fold that has any. Replicates stay together, and no fold takes all of a class's labels."""
    members = group_by(replicates, replicates.max() + 1)
    total = np.bincount(labels)
    taken = np.zeros((FOLDS, len(total)), int)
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
