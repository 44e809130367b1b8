"""A table's items: named columns of numbers or of text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentune.data.items import Items, Shape
from latentune.data.readers.cells import (
    MISSING_AMONG_NUMBERS,
    column_key,
    decimal_mark,
    looks_numeric,
    missing_spellings,
    number,
)
from latentune.errors import LatentuneError, some_of

CELLS_SURVEYED = 100


@dataclass(frozen=True, eq=False)
class Column:
    """`numbers` (N,) has NaN where a cell is missing or is a word. `words` (N,) is the text, if there are any words.

    `place` and `lines` (N,) say where the cells came from.
    """

    name: str
    place: str
    lines: np.ndarray
    numbers: np.ndarray
    words: np.ndarray | None = None
    mostly_numbers: bool = True

    @staticmethod
    def of_text(name: str, place: str, lines: np.ndarray, cells: Sequence[str], mark: str | None) -> Column:
        """`mark` is the table's decimal mark, for a column whose own cells do not tell."""
        mark = decimal_mark(cells[:CELLS_SURVEYED]) or mark
        if mark in (".", ""):
            try:
                if "_" not in "".join(cells):
                    return Column(name, place, lines, np.array([cell or "nan" for cell in cells], dtype=float))
            except ValueError:
                pass
        codes, distinct = pd.factorize(np.array(cells, dtype=object))
        missing = missing_spellings(distinct)
        texts = np.array(["" if cell in missing else cell for cell in distinct], dtype=object)
        values = np.array([number(cell, mark) for cell in texts], dtype=float)
        filled = np.array([cell.casefold() not in ("", *MISSING_AMONG_NUMBERS) for cell in texts])
        if not np.isnan(values[filled]).any():
            return Column(name, place, lines, values[codes])
        numeric = np.array([looks_numeric(cell) for cell in texts])
        # A few codes, such as 1, 2, 3 and 3+, are categories.
        is_code = len(distinct) <= 12 and 4 * len(distinct) < len(cells)
        mostly_numbers = 2 * numeric[codes].sum() > filled[codes].sum() and not is_code
        return Column(name, place, lines, values[codes], texts[codes], bool(mostly_numbers))

    def checked_numbers(self) -> np.ndarray:
        """(N,), or an error that names the first cell which is not a finite number."""
        wrong = abs(self.numbers) > np.finfo("f4").max
        if self.words is not None:
            filled = [cell.casefold() not in ("", *MISSING_AMONG_NUMBERS) for cell in self.words]
            wrong |= np.isnan(self.numbers) & filled
        if wrong.any():
            row = int(wrong.argmax())
            cell = str(self.numbers[row] if self.words is None else self.words[row])
            ambiguous = looks_numeric(cell) and np.isnan(self.numbers[row])
            raise LatentuneError(
                f"{self.place}, row {self.lines[row]}, column '{self.name}': '{cell}' "
                f"{'could be read as either of two numbers' if ambiguous else 'is not a finite number'}. "
                "Write a plain number such as 1234.5, empty the cell, or leave the column out."
            )
        return self.numbers

    def texts(self, rows: Any = slice(None)) -> np.ndarray:
        """(n,), empty where a cell is missing."""
        if self.words is not None:
            return self.words[rows]
        return np.array(["" if np.isnan(value) else f"{value:.15g}" for value in self.numbers[rows]], dtype=object)


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `wanted`, in another case or spacing if need be."""
    if wanted in names:
        return wanted
    alike = [name for name in names if column_key(name) == column_key(wanted)]
    return alike[0] if len(alike) == 1 else None


class TableItems(Items):
    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = {column.name: column for column in columns}
        keys = pd.Series(list(self.columns), [column_key(name) for name in self.columns])
        self._by_key = keys[~keys.index.duplicated(keep=False)].to_dict()

    def find(self, name: str) -> Column | None:
        return self.columns.get(name if name in self.columns else self._by_key.get(column_key(name)))

    def named(self, names: Sequence[str], place: str) -> dict[str, Column]:
        found = {name: column for name in names if (column := self.find(name))}
        if absent := [name for name in names if name not in found]:
            raise LatentuneError(
                f"{place} lacks columns that the model reads: {some_of(absent)}. Add them, empty if need be."
            )
        return found

    @property
    def shape(self) -> Shape:
        return (len(self.columns),)

    def describe(self) -> dict[str, Any]:
        columns = self.columns.values()
        return {
            "holds": f"rows of {len(columns)} columns",
            "numeric_columns": [column.name for column in columns if column.mostly_numbers],
            "text_columns": [column.name for column in columns if not column.mostly_numbers],
            "missing_cells": sum(
                int((np.isnan(c.numbers) if c.words is None else c.words == "").sum()) for c in columns
            ),
        }

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).numbers)

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        """For a model that was made from an array, and so knows no names."""
        return np.stack([column.checked_numbers()[rows] for column in self.columns.values()], 1)
