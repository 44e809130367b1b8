"""A table as the user has it: a page of cells, and where its header is. It is kept so that it can be handed back."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from latentune.data.tables.cells import Mark, as_text, trimmed
from latentune.deferred import pd
from latentune.messages import LatentuneError

MOST_COLUMNS = 100_000
ROWS_SURVEYED = 200

Rows = list[list[str]]


class Page(ABC):
    """`head` is its first rows, as trimmed text."""

    head: Rows
    #: Its filled rows, where a file may have several pages to choose from.
    length = 0
    name = ""
    #: The .xlsx that it is in.
    workbook = b""
    #: Where the cells do not tell. An empty mark is a point that is only assumed.
    usual_mark: Mark = "."

    @abstractmethod
    def rows(self) -> list[list[Any]]:
        """All of them, with each cell as it is in the file."""

    @abstractmethod
    def body(self, first: int, numeric: Collection[int] = (), mark: str = ".") -> pd.DataFrame:
        """The rows from `first` on, by their numbers in a spreadsheet. Cells are as they were typed or stored.

        In the columns at `numeric`, plain numbers with that decimal `mark` may be floats already.
        """


class Grid(Page):
    """`rows` of one length, with cells of any types. An empty cell is ""."""

    def __init__(self, rows: list[list[Any]], name: str = "", workbook: bytes = b"") -> None:
        self.name = name
        self.workbook = workbook
        self.head = [[trimmed(as_text(cell)) for cell in row] for row in rows[:ROWS_SURVEYED]]
        blank = [""] * len(rows[0] if rows else ())
        self._rows = np.array([place for place, row in enumerate(rows) if row != blank], int)
        self._cells = np.array([rows[place] for place in self._rows], dtype=object)
        self.length = len(self._rows)

    def rows(self) -> list[list[Any]]:
        filled = {
            place: row
            for place, row in zip(self._rows, self._cells.tolist(), strict=True)
            if "".join(map(str, row)).strip()
        }
        return [filled.get(place, []) for place in range(max(filled) + 1)]

    def body(self, first: int, numeric: Collection[int] = (), mark: str = ".") -> pd.DataFrame:
        start = np.searchsorted(self._rows, first)
        return pd.DataFrame(self._cells[start:], self._rows[start:] + 1, dtype=object)


def check_width(place: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise LatentuneError(
            f"{place} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Put each item in a row of its own."
        )


class Header(NamedTuple):
    names: list[str]
    row: int | None  # its own, or the lower of two, from 0
    first: int  # the row at which the data begins


@dataclass(frozen=True)
class OnPage:
    page: Page
    header: Header


Original: TypeAlias = "OnPage | pd.DataFrame"
