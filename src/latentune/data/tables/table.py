"""A table's items: named columns of cells, which can be read as numbers or as text."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from latentune.data.items import Items, Shape
from latentune.data.tables import cells
from latentune.data.tables.cells import Mark
from latentune.data.tables.parser import OWED, PERCENT, DateForms, Parser, date_forms, digits_of, quantity
from latentune.deferred import pd
from latentune.messages import LatentuneError, notice, some_of

CELLS_SURVEYED = 100
LARGEST_NUMBER = float(np.finfo("f4").max)
#: It takes every choice from the file at hand.
UNFITTED = Parser()


class Numbers(NamedTuple):
    """A column read as numbers. Each array is (N,)."""

    values: np.ndarray  # NaN where a cell is missing or a word
    is_word: np.ndarray
    units: Counter[str]
    parser: Parser  # with the choices that were made
    limits: int = 0  # cells such as <0.01


@dataclass(frozen=True, eq=False)
class Column:
    """`cells` (N,) are floats, or floats and text. `place` and `lines` (N,) say where they came from.

    `table_mark` is the decimal mark that the whole table's cells show, and `usual_mark` that of the file's format.
    """

    name: str
    place: str
    lines: np.ndarray
    cells: np.ndarray
    table_mark: Mark = None
    usual_mark: Mark = "."
    _checked: dict[Parser, np.ndarray] = field(default_factory=dict, repr=False)

    @cached_property
    def _distinct(self) -> tuple[np.ndarray, np.ndarray]:
        """Each cell's place (N,) among the distinct ones, in which a missing one is ""."""
        codes, distinct = pd.factorize(self.cells)
        missing = cells.missing_spellings([cell for cell in distinct if isinstance(cell, str)])
        return codes, np.array(["" if cell in missing else cell for cell in [*distinct.tolist(), ""]], dtype=object)

    @cached_property
    def read(self) -> Numbers:
        """By its own cells alone."""
        return self.read_by(UNFITTED)

    def read_by(self, parser: Parser) -> Numbers:
        """The choices that the `parser` leaves open are made by this column."""
        mark = parser.mark_in(self._shown_mark(parser), self.usual_mark)
        chosen = replace(parser, mark=mark, usual_mark=self.usual_mark, factors=parser.factors or {"": 1.0})
        if self.cells.dtype != object and (parser.factors is None or parser.factors.get("") == 1):
            return Numbers(self.cells, np.zeros(len(self.cells), bool), Counter(), chosen)
        codes, distinct = self._distinct
        counts = np.bincount(codes % len(distinct), minlength=len(distinct)).tolist()
        found = [parser.quantity(cell, mark) for cell in distinct]
        factors = parser.factors_of(distinct.tolist(), found, counts)
        found = [parser.scaled(each, factors) for each in found]
        for form in filter(parser.readings, factors):
            cell, first = next(
                (c, q) for c, q in zip(distinct, found, strict=True) if q and q.has_size and q.form == form
            )
            notice(
                f"{self.place}, column '{self.name}': reading '{cells.as_text(cell)}' as {first.value:.4g}, on the "
                f"scale of the training data. If that is wrong, write it as that data was, such as {parser.example}."
            )
        values = np.array([each.value if each else np.nan for each in found])
        is_word = np.array(
            [not each and cells.is_filled(cells.as_text(cell)) for each, cell in zip(found, distinct, strict=True)]
        )
        units = Counter[str]()
        for each, count in zip(found, counts, strict=True):
            if each and each.form and each.unit not in ("", PERCENT):
                units[each.unit] += count
        limits = sum(count for each, count in zip(found, counts, strict=True) if each and each.is_limit)
        return Numbers(values[codes], is_word[codes], units, replace(chosen, factors=factors), limits)

    def _shown_mark(self, parser: Parser) -> Mark:
        if self.cells.dtype != object:
            return self.table_mark
        surveyed = map(cells.as_text, self.cells) if parser.typed_numbers == "as text" else self._distinct[1]
        texts = [cell for cell in islice(surveyed, CELLS_SURVEYED) if isinstance(cell, str)]
        return cells.decimal_mark(map(digits_of, texts)) or self.table_mark

    @cached_property
    def numbers(self) -> np.ndarray:
        """(N,), with NaN where a cell is missing, infinite or a word."""
        return _finite(self.read.values)

    @cached_property
    def mostly_numbers(self) -> bool:
        """Whether it is a column of numbers in one unit, if perhaps with a mistyped cell."""
        if self.cells.dtype != object:
            return True
        if not (self.read.is_word.any() or self.read.units or self.read.limits):
            return not (self._is_code and any(map(OWED.fullmatch, self._texts)))  # grades such as 2-
        words = np.bincount(self._distinct[0][self.read.is_word])
        ambiguous = sum(words[place] for place in words.nonzero()[0] if cells.looks_numeric(self._texts[place]))
        numbers = np.count_nonzero(~np.isnan(self.read.values)) + ambiguous
        return bool(numbers > words.sum() - ambiguous) and len(self.read.units) < 2 and not self._is_code

    @property
    def _is_code(self) -> bool:
        """A few codes, such as 1, 2, 3 and 3+, are categories."""
        count = len(self._distinct[1]) - 1
        return count <= 12 and 4 * count < len(self.cells)

    def checked_numbers(self, parser: Parser = UNFITTED) -> np.ndarray:
        """(N,), or an error that names the first cell which the `parser` cannot read."""
        if parser not in self._checked:
            is_own = "read" in vars(self) and parser.reads_as_unfitted(self.read.parser)
            read = self.read if parser == UNFITTED or is_own else self.read_by(parser)
            numbers = _finite(read.values)
            for row in np.flatnonzero(read.is_word | (abs(numbers) > LARGEST_NUMBER))[:1]:
                cell = self.texts([row])[0]
                if (found := quantity(cell, ".")) and parser.may_be_minutes(found):
                    raise LatentuneError(
                        f"{self.at(row)}: '{cell}' is not written as the column's other times. It would be hours, but "
                        f"a spreadsheet may have made it from minutes and seconds. If so, write 0:{cell[:-3]:0>5}."
                    )
                cause = _why_refused(cell, parser) if read.is_word[row] else "is too large"
                raise LatentuneError(
                    f"{self.at(row)}: '{cell}' {cause}. Write a number such as {parser.example}, empty the cell, or "
                    "leave the column out."
                )
            self._checked[parser] = numbers
        return self._checked[parser]

    @cached_property
    def dates(self) -> DateForms:
        return date_forms(self._texts)

    def at(self, row: int) -> str:
        """Where a cell is, for a message."""
        return f"{self.place}, row {self.lines[row]}, column '{self.name}'"

    def texts(self, rows: Any = slice(None)) -> np.ndarray:
        """(n,), empty where a cell is missing."""
        return self._texts[self._distinct[0][rows]]

    def texts_as_written(self, rows: np.ndarray) -> np.ndarray:
        """(n,), in which NA and its like stay, since a model may know them as categories."""
        texts = self.texts(rows)
        is_missing = texts == ""
        texts[is_missing] = list(map(cells.as_text, self.cells[rows[is_missing]]))
        return texts

    @cached_property
    def _texts(self) -> np.ndarray:
        return np.array([cell if isinstance(cell, str) else f"{cell:.15g}" for cell in self._distinct[1]], dtype=object)


def _finite(values: np.ndarray) -> np.ndarray:
    is_infinite = np.isinf(values)
    return np.where(is_infinite, np.nan, values) if is_infinite.any() else values


def _why_refused(cell: str, parser: Parser) -> str:
    if (
        cells.looks_numeric(digits := digits_of(cell))
        and cells.number(digits, None) is None
        and not cells.decimal_mark([digits])
    ):
        return "could be read as either of two numbers"
    if parser.factors is not None and (quantity(cell, ".") or quantity(cell, ",")):
        return "is not written as the cells that the model was trained on, so its value is in doubt"
    return "is not a number"


def find_name(wanted: str, names: Sequence[str]) -> str | None:
    """The one of `names` that is `wanted`, in another case or spacing if need be."""
    if wanted in names:
        return wanted
    alike = [name for name in names if cells.column_key(name) == cells.column_key(wanted)]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Hints:
    """What the user said of a table's columns, for a model that is yet to be made."""

    text_columns: tuple[str, ...] = ()
    text_backbone: str | None = None
    counts: bool = False


class TableItems(Items):
    """`packed` columns hold vectors, whose numbers are among the `columns`. A model may still ask for them whole."""

    hints = Hints()

    def __init__(self, columns: Sequence[Column], packed: Sequence[Column] = ()) -> None:
        self.columns = {column.name: column for column in columns}
        self.shape = (len(self.columns),)
        self._findable = self.columns | {column.name: column for column in packed}
        keys = Counter(map(cells.column_key, self._findable))
        self._by_key = {cells.column_key(name): name for name in self._findable if keys[cells.column_key(name)] == 1}

    @staticmethod
    def of_rows(values: np.ndarray, place: str, names: Sequence[str] = ()) -> TableItems:
        """From (N, D)."""
        lines = np.arange(len(values))
        names = names or [f"x{column}" for column in range(values.shape[1])]
        return TableItems(
            [Column(n, place, lines, each) for n, each in zip(names, values.astype(float).T, strict=True)]
        )

    def with_hints(self, hints: Hints, place: str) -> TableItems:
        if absent := [name for name in hints.text_columns if not self.find(name)]:
            raise LatentuneError(
                f"--text-column: {place} has no column '{absent[0]}'. It has {some_of(self.columns, 12)}."
            )
        names = tuple(column.name for column in self.named(hints.text_columns, place).values())
        hinted = copy(self)
        hinted.hints = replace(hints, text_columns=names)
        return hinted

    def without(self, names: Collection[str]) -> TableItems:
        packed = [column for name, column in self._findable.items() if name not in self.columns]
        rest = TableItems([column for name, column in self.columns.items() if name not in names], packed)
        rest.hints = self.hints
        return rest

    def find(self, name: str) -> Column | None:
        return self._findable.get(name if name in self._findable else self._by_key.get(cells.column_key(name), ""))

    def named(self, names: Sequence[str], place: str) -> dict[str, Column]:
        found = {name: column for name in names if (column := self.find(name) or self._unanswered(name))}
        if absent := [name for name in names if name not in found]:
            raise LatentuneError(
                f"{place} lacks columns that the model reads: {some_of(absent)}. Add them, empty if need be."
            )
        return found

    def _unanswered(self, name: str) -> Column | None:
        """Under a survey's question, an empty column passes for a tick box, and goes by the end of its name."""
        endings = (name[place + 1 :] for place, letter in enumerate(name) if letter == " ")
        return next((each for each in map(self.columns.get, endings) if each and not each.texts().any()), None)

    def describe(self) -> dict[str, Any]:
        columns = self.columns.values()
        return {
            "holds": f"rows of {len(columns)} columns",
            "numeric_columns": [column.name for column in columns if column.mostly_numbers],
            "text_columns": [column.name for column in columns if not column.mostly_numbers],
            "missing_cells": sum(int((np.isnan(each.numbers) & ~each.read.is_word).sum()) for each in columns),
        }

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())).cells)

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        """For a model that was made from an array, and so knows no names."""
        return np.stack([column.checked_numbers()[rows] for column in self.columns.values()], 1)
