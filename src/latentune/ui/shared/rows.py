"""Rows of a table or an array as the pages show them: as text in their own units, and by their telling values."""

import math
from collections import Counter
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentune.data import Dataset, TableItems
from latentune.data.tables.table import find_name
from latentune.preprocessing.columns.choice import kinds_in

LONGEST_TEXT = 120
LONGEST_PROSE = 5000
#: Rows from which the usual values are taken: of all the data, and of one class.
ROWS_SAMPLED = 1000
MEMBERS_SAMPLED = 200
#: The share of the rows below a usual range, and above it. tiles.js says so on the pages.
TAIL = 0.025
CATEGORIES_NAMED = 3
#: A cell is as telling as its class is distinct in that column, plus so much of how unusual the cell itself is.
ODDNESS = 0.3
#: A category that only one class has is as telling as a number so many deviations off.
OWN_CATEGORY = 2.0


def shortened(text: object, limit: int = LONGEST_TEXT) -> str:
    """Without its middle, since names differ at their ends; and without what no font or SVG can hold."""
    text = "".join(each if each.isprintable() or each.isspace() else "\N{REPLACEMENT CHARACTER}" for each in str(text))
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"


def cell(value: Any, deviation: float = math.inf) -> str:
    """To three digits, or to as many more as tell apart the values of a column with that `deviation`."""
    if not isinstance(value, float | np.floating):
        return shortened(value, 40) or "–"
    number = float(value)
    if not math.isfinite(number):
        return "–"
    if number.is_integer() and abs(number) < 1e12:
        return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.0f}"
    magnitude = math.floor(math.log10(abs(number)))
    last = min(magnitude, math.floor(math.log10(min(deviation * 3, abs(number))))) - 2
    return f"{number:.{max(-last, 0)}f}" if last > -9 and magnitude < 12 else f"{number:.{magnitude - last}e}"


def as_texts(rows: pd.DataFrame, deviation: pd.Series) -> pd.DataFrame:
    return rows.apply(lambda column: column.map(partial(cell, deviation=deviation.get(column.name, math.inf))))


def deviations(rows: pd.DataFrame) -> pd.Series:
    """Of the numeric columns. A constant one's is infinite, so that nothing stands out in it."""
    return rows.select_dtypes("number").std(ddof=0).where(lambda spread: spread > 0, np.inf)


class _Usual(NamedTuple):
    """The range and the median (C,) of each column of numbers, and the share of each word in the other columns."""

    low: np.ndarray
    middle: np.ndarray
    high: np.ndarray
    shares: list[dict[str, float]]


def _quantiles(numbers: np.ndarray, shares: list[float]) -> np.ndarray:
    """(len(shares), C), of the cells of `numbers` (n, C) that are filled. NumPy's own takes a column at a time."""
    last = np.maximum((~np.isnan(numbers)).sum(0) - 1, 0)
    places = np.outer(shares, last)
    outwards = np.where(places < last / 2, np.floor(places), np.ceil(places))
    return np.take_along_axis(np.sort(numbers, 0), outwards.astype(int), 0)


def _commonest(shares: dict[str, float], own: str) -> str:
    """With a row's `own` word, so that it looks rare only if it is."""
    words = dict.fromkeys([*list(shares)[:CATEGORIES_NAMED], *[own] * (own in shares)])
    return ", ".join(f"{cell(word)} ({max(shares[word], 0.01):.0%})" for word in words)


class Rows:
    """Describes the rows of a table or an array. Its columns of numbers are counted first, and then those of words."""

    def __init__(self, data: Dataset, only: list[str] | None = None) -> None:
        """Of a table, it shows `only` these columns, if they are named."""
        self._data = data
        columns = list(data.items.columns.values()) if isinstance(data.items, TableItems) else []
        columns = [column for column in columns if only is None or find_name(column.name, only)]
        kinds = kinds_in(data).get("columns", {})
        self._prose = [column for column in columns if kinds[column.name] == "text"]
        self._numeric = [column for column in columns if column.mostly_numbers and column not in self._prose]
        self._worded = [column for column in columns if not column.mostly_numbers and column not in self._prose]
        self._names = [shortened(column.name, 40) for column in (*self._numeric, *self._worded)]
        if not isinstance(data.items, TableItems):
            self._names = list(data.items.column_names) or [f"column {place}" for place in range(data.items.shape[0])]
        sample = np.random.default_rng(0).permutation(len(data))[:ROWS_SAMPLED]
        self._overall = self._usual(sample)
        self._spread = deviations(pd.DataFrame(self._numbers(sample))).to_numpy()
        self._ends = _quantiles(self._numbers(sample), [0.01, 0.99])

    def describe(self, positions: np.ndarray, members: np.ndarray, count: int) -> list[dict[str, Any]]:
        """The `text` of each row and its `count` most telling `cells`, beside the usual of a class's `members`."""
        # From all along them, since the first may be the most typical.
        sample = members[np.linspace(0, len(members) - 1, min(len(members), MEMBERS_SAMPLED)).astype(int)]
        usual = self._usual(sample) if len(members) else self._overall
        numbers = self._numbers(positions)
        orders = np.argsort(-self._telling(numbers, usual), 1, kind="stable")[:, :count]
        return [
            {"text": self._text(row), "cells": [self._cell(row, own, place, usual) for place in order]}
            for row, own, order in zip(self._data.rows[positions], numbers, orders, strict=True)
        ]

    def _numbers(self, positions: np.ndarray) -> np.ndarray:
        """(n, C)."""
        if not isinstance(self._data.items, TableItems):
            return self._data.read(positions, self._data.items.shape).astype(float)
        rows = self._data.rows[positions]
        return np.array([column.numbers[rows] for column in self._numeric], float).reshape(-1, len(rows)).T

    def _usual(self, positions: np.ndarray) -> _Usual:
        counts = [Counter(column.texts(self._data.rows[positions])) for column in self._worded]
        shares = [{word: count / len(positions) for word, count in own.most_common()} for own in counts]
        low, middle, high = _quantiles(self._numbers(positions), [TAIL, 0.5, 1 - TAIL])
        return _Usual(low, middle, high, shares)

    def _telling(self, numbers: np.ndarray, usual: _Usual) -> np.ndarray:
        """(n, columns), in deviations. An empty cell tells least."""
        middle = self._overall.middle
        of_numbers = (abs(usual.middle - middle) + ODDNESS * abs(numbers - middle)) / self._spread
        of_words = [
            OWN_CATEGORY * max(share - overall.get(word, 0) for word, share in own.items())
            for own, overall in zip(usual.shares, self._overall.shares, strict=True)
        ]
        return np.hstack([np.nan_to_num(of_numbers, nan=-1), np.tile(of_words, (len(numbers), 1))])

    def _text(self, row: int) -> str:
        return "\n\n".join(filter(None, (column.texts([row])[0] for column in self._prose)))[:LONGEST_PROSE]

    def _cell(self, row: int, numbers: np.ndarray, place: int, usual: _Usual) -> dict[str, Any]:
        """A number's `scale` places it, and the usual range, between the column's ends."""
        if (worded := place - len(numbers)) >= 0:
            value = self._worded[worded].texts([row])[0]
            return {"name": self._names[place], "value": cell(value), "usual": _commonest(usual.shares[worded], value)}
        marks = np.array([numbers[place], usual.low[place], usual.high[place]])
        value, *ends = (cell(mark, self._spread[place]) for mark in marks)
        first, last = self._ends[:, place]
        scale = ((marks - first) / (last - first or 1)).clip(0, 1).round(3)
        return {
            "name": self._names[place],
            "value": value,
            "usual": " to ".join(dict.fromkeys(ends)),
            "isRange": True,
            "scale": scale.tolist() if np.isfinite(scale).all() else None,
        }
