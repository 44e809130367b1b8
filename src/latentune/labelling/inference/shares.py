"""Each class's share of the items, by prediction-powered inference (Angelopoulos, Duchi and Zrnic, 2023).

Counting the guesses is biased. So the mean probability of a class is corrected by its mean error on the random checks.
The same holds for the mean of any amount.
"""

import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.dataset import respelt
from latentune.io.readers.annotations import column_of
from latentune.labelling.inference.intervals import mean_interval
from latentune.messages import LatentuneError, in_chunks, notice, some_of

if TYPE_CHECKING:
    from latentune.labelling.targets import Target

#: A group's weight and correction start from those of all the checks, as if so many of its own had shown them.
BORROWED = 1
#: So much of the correction is made even where it may be only noise.
LEAST_CORRECTED = 0.5
FOLDS = 5
COLUMNS = ("label", "share", "low", "high")


class Checks(NamedTuple):
    """Of n checked items: the amounts (n, K) that were `guessed`, such as probabilities, and the `truth` (n, K)."""

    guessed: np.ndarray
    truth: np.ndarray

    def errors(self, weight: float) -> np.ndarray:
        return self.truth - weight * self.guessed

    def sums_of_products(self) -> np.ndarray:
        """Of the centred guesses: with the truth, and with themselves."""
        centred = self.guessed - self.guessed.mean(0)
        return np.array([(centred * self.truth).sum(), np.square(centred).sum()])


def cross_fitted(
    data: Dataset, fitted: Callable[[Dataset], pd.DataFrame], names: Sequence[str], seed: int
) -> pd.DataFrame:
    """Amounts (N, K) that have learned from the checks too (Zrnic and Candès, 2024), and so need less correction.

    Each fold of the checks gets those of a head `fitted` without it. The other items get the mean of all the heads'.
    A head may give only some of the K `names`.
    """
    known = data.with_checks_as_labels()
    checks = np.random.default_rng(seed).permutation(np.flatnonzero(data.is_checked))
    folds = np.array_split(checks, min(FOLDS, len(checks)))
    expected = np.zeros((len(data), len(names)))
    for fold in in_chunks(len(folds), 1, "Learning from the checks"):
        hidden = np.isin(np.arange(len(data)), folds[fold.start])
        own = fitted(known.with_labels(np.where(hidden, "", known.label_names)))
        weights = np.where(data.is_checked, hidden, 1 / len(folds))
        expected += own.reindex(columns=names, fill_value=0).to_numpy() * weights[:, None]
    return pd.DataFrame(expected, columns=list(names))


def groups_in(data: Dataset, by: Any) -> pd.Series:
    """(N,), `by` a column's name or by a value for each item."""
    name = by if isinstance(by, str) else getattr(by, "name", None) or "group"
    if name in COLUMNS:
        raise LatentuneError(f"--by {name}: the result has a column of that name. Rename yours, or choose another.")
    values = column_of(data, by) if isinstance(by, str) else np.asarray(by, object)
    if values.shape != (len(data),):
        raise LatentuneError(f"`by` has the shape {values.shape}, but {data.name} has {len(data):,} items.")
    texts = pd.Series(values, dtype=object).fillna("").map(str).to_numpy(object)
    groups = respelt(texts, ())
    if len(merged := np.unique(texts[groups != texts])):
        notice(f"--by {name}: counting {some_of(merged)} with the values that differ only in case or spelling.")
    return pd.Series(groups, name=name, dtype=object)


def shares_of(data: Dataset, target: "Target", expected: pd.DataFrame, groups: pd.Series | None = None) -> pd.DataFrame:
    """`label`, `share`, `low` and `high`, after a column of the `groups` (N,) if there are any.

    None of the `expected` amounts (N, K) may come from a head that trained on that item's check.
    """
    known = data.with_checks_as_labels()
    amounts = target.amounts(known.subset(known.labelled))
    names = sorted({*expected.columns, *amounts.columns})
    guessed, truth = (each.reindex(columns=names, fill_value=0).to_numpy(float) for each in (expected, amounts))
    is_checked, is_open = data.is_checked, data.is_open
    is_skipped = np.isin(np.arange(len(data)), data.skipped)
    among_known = np.cumsum(~is_open) - 1

    def checks_of(members: np.ndarray) -> Checks:
        checked = members[is_checked[members]]
        return Checks(guessed[checked], truth[among_known[checked]])

    everyone = checks_of(np.arange(len(data)))

    def rows_of(members: np.ndarray) -> pd.DataFrame:
        totals = truth[among_known[members[~is_open[members]]]].sum(0)[:, None].repeat(3, 1)
        if is_open[members].any():
            own, skipped = checks_of(members), is_skipped[members].sum()
            unknown = skipped / max(len(own.truth) + skipped, 1)
            totals += target.totals(guessed[members[is_open[members]]], own, everyone, unknown)
        return pd.DataFrame(totals / len(members), pd.Index(names, name="label"), ["share", "low", "high"])

    if groups is None:
        return rows_of(np.arange(len(data))).reset_index()
    parts = {name: rows_of(members) for name, members in groups.groupby(groups.to_numpy()).indices.items()}
    return pd.concat(parts, names=[groups.name]).reset_index()


def power(checks: Checks, among: Checks | None = None) -> float:
    """The weight of the probabilities that leaves the least error. At 0, the checks count alone.

    Those of one group borrow a little from all the checks that they are `among`.
    """
    sums = checks.sums_of_products()
    if among:
        sums = sums + BORROWED * among.sums_of_products() / len(among.truth)
    return float(np.clip(sums[0] / (sums[1] + 1e-12), 0, 1))


def counts_of(shares: np.ndarray, guessed: np.ndarray, own: Checks, everyone: Checks, unknown: float) -> np.ndarray:
    """(K, 3): each class's count, at least, and at most, among a group's open items, whose guesses are (m, K).

    `shares` (K,) are the corrected guesses. The `unknown` share of the items may all be of any one class.
    """
    count = len(guessed)
    weight = power(everyone)  # one that was fitted to a few checks would make their errors look small
    rows = []
    for share, column, errors in zip(shares, weight * guessed.T, own.errors(weight).T, strict=True):
        low, high = column.mean() + np.array(mean_interval(errors, -column.max(), 1 - column.min(), count))
        fewest = math.floor(count * np.clip(low, 0, share))
        most = math.ceil(count * np.clip(high, share, 1))
        rows.append([count * share, (1 - unknown) * fewest, (1 - unknown) * most + unknown * count])
    return np.array(rows)


def corrected(guessed: np.ndarray, own: Checks, everyone: Checks) -> np.ndarray:
    """The `guessed` means (K,), less their error. As far as that may be noise, it is shrunk, after James and Stein."""
    gap = everyone.errors(1).mean(0)
    count = len(own.truth)
    if not count:
        return guessed + LEAST_CORRECTED * gap
    weight = power(own, everyone)
    errors = own.errors(weight)
    own_gap = errors.mean(0) - (1 - weight) * guessed
    gap = (count * own_gap + BORROWED * gap) / (count + BORROWED)
    noise = errors.var(0).sum() / count
    return guessed + gap * max(1 - noise / (gap @ gap + 1e-12), LEAST_CORRECTED)
