"""Each class's share of the items, by prediction-powered inference (Angelopoulos, Duchi and Zrnic, 2023).

Counting the guesses is biased. So the mean probability of a class is corrected by its mean error on the random checks.
"""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.labelling.inference.intervals import mean_interval
from latentune.messages import in_chunks

#: A group's correction starts from that of all the checks, as if so many of its own had shown it.
BORROWED = 1
#: So much of the correction is made even where it may be only noise.
LEAST_CORRECTED = 0.5
FOLDS = 5
COLUMNS = ("label", "share", "low", "high")


def cross_fitted(data: Dataset, fitted: Callable[[Dataset], pd.DataFrame], seed: int) -> pd.DataFrame:
    """Probabilities (N, K) that have learned from the checks too (Zrnic and Candès, 2024), and so need less correction.

    Each fold of the checks gets those of a head `fitted` without it. The other items get the mean of all the heads'.
    """
    known = data.with_checks_as_labels()
    checks = np.random.default_rng(seed).permutation(np.flatnonzero(data.is_checked))
    folds = np.array_split(checks, min(FOLDS, len(checks)))
    probabilities = np.zeros((len(data), len(known.classes)))
    for fold in in_chunks(len(folds), 1, "Learning from the checks"):
        hidden = np.isin(np.arange(len(data)), folds[fold.start])
        shown = known.with_labels(np.where(hidden, "", known.label_names))
        if len(shown.classes) > 1:
            own = fitted(shown).reindex(columns=known.classes, fill_value=0).to_numpy()
            probabilities += own * np.where(data.is_checked, hidden, 1 / len(folds))[:, None]
    return pd.DataFrame(probabilities, columns=list(known.classes))


def shares_of(data: Dataset, probabilities: pd.DataFrame, groups: pd.Series | None = None) -> pd.DataFrame:
    """`label`, `share`, `low` and `high`, after a column of the `groups` (N,) if there are any.

    `probabilities` (N, K) has a column for each class. None may come from a head that trained on that item's check.
    """
    known = data.with_checks_as_labels()
    classes = sorted({*probabilities.columns, *known.classes})
    guessed = probabilities.reindex(columns=classes, fill_value=0).to_numpy(float)
    labels = np.append(pd.Index(classes).get_indexer(known.classes), -1)[known.labels]
    is_checked, is_open = data.is_checked, data.is_open
    is_skipped = np.isin(np.arange(len(data)), data.skipped)
    truth = np.eye(len(classes))[labels[is_checked]]
    weight = power(guessed[is_checked], truth)
    errors = truth - weight * guessed[is_checked]

    def rows_of(members: np.ndarray) -> pd.DataFrame:
        own = errors[np.searchsorted(np.flatnonzero(is_checked), members[is_checked[members]])]
        correction = (own.sum(0) + BORROWED * errors.sum(0) / max(len(errors), 1)) / (len(own) + BORROWED)
        counts = _counts(guessed[members[is_open[members]]], weight, own, correction)
        # A skipped check stands for items that may all be of any one class.
        skipped = is_skipped[members].sum()
        unknown = skipped / max(len(own) + skipped, 1)
        counts[:, 1:] = (1 - unknown) * counts[:, 1:] + [0, unknown * is_open[members].sum()]
        counts += np.bincount(labels[members] + 1, minlength=len(classes) + 1)[1:, None]
        return pd.DataFrame(counts / len(members), pd.Index(classes, name="label"), ["share", "low", "high"])

    if groups is None:
        return rows_of(np.arange(len(data))).reset_index()
    parts = {name: rows_of(members) for name, members in groups.groupby(groups.to_numpy()).indices.items()}
    return pd.concat(parts, names=[groups.name]).reset_index()


def power(guessed: np.ndarray, truth: np.ndarray) -> float:
    """The weight of the probabilities (n, K) that leaves the least error. At 0, the checks (n, K) count alone."""
    centred = guessed - guessed.sum(0) / max(len(guessed), 1)
    return float(np.clip((centred * truth).sum() / (np.square(centred).sum() + 1e-12), 0, 1))


def _counts(guessed: np.ndarray, weight: float, errors: np.ndarray, correction: np.ndarray) -> np.ndarray:
    """(K, 3): each class's count, at least, and at most, from `guessed` (m, K) and the checks' `errors` (n, K)."""
    count, classes = guessed.shape
    if not count:
        return np.zeros((classes, 3))
    corrected = weight * guessed.mean(0) + correction
    shares = _shrunk(corrected, guessed.mean(0), errors).clip(min=1e-12)
    rows = []
    for share, own, own_errors in zip(shares / shares.sum(), weight * guessed.T, errors.T, strict=True):
        low, high = own.mean() + np.array(mean_interval(own_errors, -own.max(), 1 - own.min(), count))
        fewest = math.floor(count * np.clip(low, 0, share))
        most = math.ceil(count * np.clip(high, share, 1))
        rows.append([count * share, fewest, most])
    return np.array(rows)


def _shrunk(corrected: np.ndarray, guessed: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """James and Stein's: towards the `guessed` shares (K,), as far as noise in the `errors` (n, K) explains the gap."""
    noise = errors.var(0).sum() / len(errors) if len(errors) else 0
    gap = corrected - guessed
    return guessed + gap * max(1 - noise / (gap @ gap + 1e-12), LEAST_CORRECTED)
