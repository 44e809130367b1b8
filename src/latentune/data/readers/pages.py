"""A page of cells, before anything is known of its header."""

from abc import ABC, abstractmethod
from collections.abc import Collection

import numpy as np
import pandas as pd

from latentune.data.readers.cells import as_text, trimmed
from latentune.errors import LatentuneError

MOST_COLUMNS = 100_000
ROWS_SURVEYED = 200

Rows = list[list[str]]


class Page(ABC):
    """`head` is its first rows, as trimmed text. `length` is about how many it has in all."""

    head: Rows
    length: int
    name = ""
    #: Where the cells do not tell. An empty mark is a point that is only assumed.
    usual_mark: str | None = "."

    @abstractmethod
    def body(self, first: int, numeric: Collection[int] = (), mark: str = ".") -> pd.DataFrame:
        """The rows from `first` on, by their numbers in a spreadsheet. Cells are as they were typed or stored.

        In the columns at `numeric`, plain numbers with that decimal `mark` may be floats already.
        """


class Grid(Page):
    """`cells` (rows, columns) of any types. An empty one is ""."""

    def __init__(self, cells: np.ndarray, name: str = "") -> None:
        self.name = name
        self._rows = np.flatnonzero((cells != "").any(1))
        self._cells = cells[self._rows]
        self.head = [[trimmed(as_text(cell)) for cell in row] for row in cells[:ROWS_SURVEYED]]
        self.length = len(self._rows)

    def body(self, first: int, numeric: Collection[int] = (), mark: str = ".") -> pd.DataFrame:
        start = np.searchsorted(self._rows, first)
        return pd.DataFrame(self._cells[start:], self._rows[start:] + 1, dtype=object)


def check_width(place: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise LatentuneError(
            f"{place} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Put each item in a row of its own."
        )


def too_many_cells(place: object, line: object) -> LatentuneError:
    return LatentuneError(
        f"{place}, row {line}: more cells than the header has. Put quotes round text with a separator."
    )
