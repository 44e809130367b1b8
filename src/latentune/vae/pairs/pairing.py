"""Pairs of items that differ in a few factors: from a factor grid, from a table, or from order."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentune.data import Dataset
from latentune.files import as_path
from latentune.io.readers.annotations import read_pair_ids
from latentune.messages import LatentuneError, notice
from latentune.options import Changed, check_at_least, refuse_unused

DEFAULT_GAP = 8
PAIRS_AN_ITEM, MOST_PAIRS = 20, 2_000_000
CHOICES_OF_FACTORS = 4096
MOST_HELD_OUT = 1000


@dataclass(frozen=True, eq=False)
class Pairs:
    """`positions` (P, 2) in a data set, and where that is known, how many factors `changed` (P,) at most."""

    positions: np.ndarray
    changed: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.positions)

    def __getitem__(self, rows: Any) -> "Pairs":
        return Pairs(self.positions[rows], None if self.changed is None else self.changed[rows])

    def some(self, count: int) -> "Pairs":
        """At most `count`, always the same ones."""
        return self[np.sort(np.random.default_rng(0).permutation(len(self))[:count])]

    def split(self) -> tuple["Pairs", "Pairs"]:
        """Pairs to train on, and held-out pairs, which are not among them in either order."""
        keys = np.sort(self.positions) @ [self.positions.max() + 1, 1]
        distinct, first = np.unique(keys, return_index=True)
        held = np.random.default_rng(0).permutation(len(distinct))[: min(len(distinct) // 10, MOST_HELD_OUT)]
        return self[~np.isin(keys, distinct[held])], self[first[held]]


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """How to pair a data set's items.

    `pairs` is a table of two id columns, or an array (P, 2) of ids. `sequence` pairs items up to `gap` steps
    apart. With neither, the data's factors are used: `changed` of them are drawn again, or with `coin_flip`
    that many or just one, as disentanglement_lib does.
    """

    pairs: Any = None
    sequence: bool = False
    gap: int | None = None
    changed: Changed | None = None
    coin_flip: bool = False
    known_k: bool = False

    def __post_init__(self) -> None:
        check_at_least(1, gap=self.gap)
        is_count = isinstance(self.changed, int) and 0 < self.changed < 2**31
        if not is_count and self.changed not in (None, "random"):
            raise LatentuneError(f"--changed is {self.changed!r}. Give a whole number from 1 up, or 'random'.")
        if self.sequence and self.pairs is not None:
            raise LatentuneError("--pairs and --sequence are two ways to make pairs. Give one.")
        if self.gap and not self.sequence:
            raise LatentuneError("--gap is for --sequence. Add that, or leave it out.")
        if not self.by_factors and (self.coin_flip or self.changed == "random"):
            raise LatentuneError("--coin-flip and --changed random are for pairs drawn from a factor grid.")
        if self.changed is None:
            refuse_unused("it chooses between 1 factor and --changed K, which is not given", coin_flip=self.coin_flip)
        if not self.by_factors and self.known_k != bool(self.changed):
            raise LatentuneError("With --pairs or --sequence, --changed K and disentangle's --known-k go together.")

    @property
    def by_factors(self) -> bool:
        return self.pairs is None and not self.sequence

    @property
    def is_given(self) -> bool:
        return not self.by_factors or self.changed is not None

    def describe(self) -> dict[str, Any]:
        if self.by_factors:
            return {"pairs": "factors", "changed": self.changed or 1, "coin_flip": self.coin_flip}
        source = {"pairs": "sequence", "gap": self.gap or DEFAULT_GAP} if self.sequence else {"pairs": "given"}
        return source | {"changed": self.changed}

    def of(self, data: Dataset, seed: int) -> Pairs:
        if self.by_factors:
            if not self.is_given and data.factors is not None:
                notice("Pairing items that differ in one of the data's factors; --changed chooses how many.")
            return _from_factors(data, self.changed or 1, self.coin_flip, np.random.default_rng(seed))
        positions = _from_order(data, self.gap or DEFAULT_GAP) if self.sequence else _from_ids(data, self.pairs)
        return Pairs(positions, np.full(len(positions), self.changed) if self.changed else None)


def _from_ids(data: Dataset, given: Any) -> np.ndarray:
    is_file = isinstance(given, str | os.PathLike)
    source = str(given) if is_file else "`pairs`"
    ids = read_pair_ids(as_path(given), data) if is_file else np.asarray(given).astype(str)
    if ids.size and ids.shape[1:] != (2,):
        raise LatentuneError(f"{source} has shape {ids.shape}, but needs two ids a row.")
    positions = data.positions_of(ids.ravel().tolist(), source).reshape(-1, 2)
    if not (positions[:, 0] != positions[:, 1]).any():
        raise LatentuneError(f"{source} holds no usable pair. Each row needs the ids of two different items.")
    return positions


def _natural(name: str) -> list[Any]:
    """frame2 before frame10."""
    return [int(part) if index % 2 else part.casefold() for index, part in enumerate(re.split(r"([0-9]+)", name))]


def in_time_order(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The items' positions (N,), one sequence after another, and the name (N,) of each item's sequence.

    Files are in natural order, with a sequence a folder. Rows are in stored order, in one sequence by default.
    """
    order, names = np.arange(len(data)), data.sequence
    if data.is_from_folders:
        order = np.array(sorted(order, key=lambda position: _natural(data.ids[position])))
        names = np.char.rpartition(data.ids, "/")[:, 0] if names is None else names
    names = np.full(len(data), "") if names is None else names
    return order[np.argsort(names[order], kind="stable")], names


def _from_order(data: Dataset, gap: int) -> np.ndarray:
    if data.sequence is not None and data.sequence.dtype.kind == "U" and (data.sequence == "").any():
        row = data.ids[(data.sequence == "").argmax()]
        raise LatentuneError(
            f"{data.name}: the row with id '{row}' names no sequence. Fill in that column's every cell."
        )
    order, names = in_time_order(data)
    sequence = np.unique(names[order], return_inverse=True)[1]
    longest = np.bincount(sequence).max()
    if longest < 2:
        raise LatentuneError(f"No sequence of {data.name} has more than one item, so there is no usable pair.")
    lags = range(1, min(gap + 1, longest))
    return np.concatenate([np.stack([order[:-lag], order[lag:]], 1)[sequence[:-lag] == sequence[lag:]] for lag in lags])


def _from_factors(data: Dataset, changed: Changed, coin_flip: bool, random: np.random.Generator) -> Pairs:
    """An item is paired with any item that has the same values of the other factors, so the grid may have holes."""
    if data.factors is None:
        raise LatentuneError(
            f"{data.name} has no factors to draw pairs from. Give --pairs FILE, a table of two id columns, or "
            "--sequence for items in time order."
        )
    columns = [np.unique(column, return_inverse=True)[1] for column in data.factors.T if np.ptp(column * 1.0) > 0]
    most = len(columns) - 1
    if most < (1 if changed == "random" else changed):
        raise LatentuneError(
            f"--changed is {changed}, but {data.name} has {len(columns)} factors that vary, and a pair must share "
            "at least one. Lower --changed, or give --pairs or --sequence."
        )
    size = (CHOICES_OF_FACTORS, 1)
    k = random.integers(1, most + 1, size) if changed == "random" else np.full(size, changed)
    if coin_flip:
        k = np.where(random.random(size) < 0.5, 1, k)
    redrawn = random.random((len(k), len(columns))).argsort(1) < k
    each = -(-min(PAIRS_AN_ITEM * len(data), MOST_PAIRS) // len(k))
    parts = [
        (_agreeing([c for c, free in zip(columns, mask, strict=True) if not free], count * each, random), mask.sum())
        for mask, count in zip(*np.unique(redrawn, axis=0, return_counts=True), strict=True)
    ]
    pairs = Pairs(np.concatenate([p for p, _ in parts]), np.concatenate([np.full(len(p), n) for p, n in parts]))
    if not len(pairs):
        raise LatentuneError(
            f"No two items of {data.name} differ in only {changed} of their factors, so there is no usable pair. "
            "Raise --changed, or give --pairs or --sequence."
        )
    return pairs


def _agreeing(columns: list[np.ndarray], count: int, random: np.random.Generator) -> np.ndarray:
    """Random pairs (≤ count, 2) of rows that are equal in all of `columns`."""
    group = columns[0]
    for column in columns[1:]:
        group = group * (column.max() + 1) + column
        if group.max() >= len(group):
            group = np.unique(group, return_inverse=True)[1]
    sizes, order = np.bincount(group), np.argsort(group, kind="stable")
    first = random.integers(len(group), size=count)
    first = first[sizes[group[first]] > 1]
    ends = sizes.cumsum()[group[first]]
    return np.stack([first, order[random.integers(ends - sizes[group[first]], ends)]], 1)
