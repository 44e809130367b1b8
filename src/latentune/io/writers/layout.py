"""Where our cells go among the user's."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from latentune.data.tables.cells import OUR_PREFIX
from latentune.data.tables.pages import OnPage


class Cells(NamedTuple):
    """For one of the user's columns: `values` (N,), and whether each takes the place of the cell that is there."""

    values: np.ndarray
    is_written: np.ndarray


class Labels(NamedTuple):
    """The `own` labels that a table has in its `column`, and those `given` for the run. Each array is (N,).

    A table that has only tick columns has "" as its `column`.
    """

    column: str
    own: np.ndarray
    given: np.ndarray
    is_written: np.ndarray  # the given label goes into the table
    ticks: Mapping[str, Cells] = {}

    @property
    def is_overruled(self) -> np.ndarray:
        return self.is_written & (self.own != "")

    @property
    def place(self) -> str:
        return f"the column '{self.column}'" if self.column else "the tick columns"

    @property
    def changes(self) -> dict[str, Cells]:
        """By heading, for each column that is written to."""
        every = {self.column: Cells(self.given, self.is_written), **self.ticks}
        return {name: cells for name, cells in every.items() if name and cells.is_written.any()}


@dataclass(frozen=True, eq=False)
class Layout:
    """`rows` of cells, with the header at `header_row` and the items at `item_rows`. All count from 0."""

    rows: list[list[Any]]
    names: list[str]
    header_row: int
    item_rows: np.ndarray
    #: For a row of the user's page, the places at which we have written. All its other cells are as they were.
    written: dict[int, list[int]] = field(default_factory=dict)
    #: The number of cells that the page's header lacks at its start: 1 if it is R's, and None if there is no header.
    header_shift: int | None = 0
    #: Each label as it is typed in the user's column.
    spellings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Self:
        names = list(map(str, frame))
        rows = [list(map(_as_cell, row)) for row in frame.to_numpy(object, na_value="").tolist()]
        return cls([names, *rows], names, 0, np.arange(len(frame)) + 1)

    @cached_property
    def our_places(self) -> dict[str, int]:
        return {name.removeprefix(OUR_PREFIX): at for at, name in enumerate(self.names) if name.startswith(OUR_PREFIX)}

    @property
    def last_row(self) -> int:
        return int(self.item_rows.max(initial=self.header_row))


def _as_cell(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return str(value) if pd.api.types.is_list_like(value) else value


def laid_out(original: OnPage, lines: np.ndarray, labels: Labels, ours: pd.DataFrame, taken: int = 0) -> Layout:
    """Adds `ours` and the given `labels` to the user's page, overwriting any columns of ours that it already has.

    `lines` (N,) number the items' rows from 1. New columns go after the first `taken`, even if those look empty.
    """
    rows = original.page.rows()
    header = original.header
    top = header.first if header.row is None else header.row
    item_rows = lines - 1
    shift = None
    if header.row is None:
        rows.insert(top, list(header.names))
        item_rows += 1
    else:
        shift = int(len(rows[top]) < len(header.names) and not header.names[0] and rows[top][0] != "")
        rows[top][:0] = [""] * shift  # R leaves out the heading of its row names
    names = _names_over(rows[top:], header.names, taken)
    added = [name for name in labels.changes if name not in names]
    names += added
    names += [name for name in ours if name not in names]
    for own in filter(None, rows[top:]):
        own += [""] * (len(names) - len(own))
    places = [names.index(name) for name in ours]
    for name, place in zip(ours, places, strict=True):
        rows[top][place] = name
        for row, cell in zip(item_rows.tolist(), ours[name].to_numpy(object, na_value=""), strict=True):
            rows[row][place] = cell
    written = dict.fromkeys([top, *item_rows.tolist()], places)
    spellings = {}
    if labels.column and labels.column in names:
        place = names.index(labels.column)
        spellings = {label: rows[row][place] for label, row in zip(labels.own, item_rows, strict=True) if label}
    for name, (values, is_written) in labels.changes.items():
        place = names.index(name)
        cells = zip(item_rows[is_written].tolist(), values[is_written], strict=True)
        for row, cell in [*[(top, name)] * (name in added), *cells]:
            rows[row][place] = cell
            written[row] = [place, *written[row]]
    return Layout(rows, names, top, item_rows, written, shift, spellings)


def _names_over(rows: list[list[Any]], headings: list[str], least: int) -> list[str]:
    """The `headings` up to the last column that has one or holds anything, with "" for a column that has none."""
    width = max([least, *(place for place, name in enumerate(headings, 1) if name)])
    for row in rows:
        if any(cell != "" for cell in row[width:]):
            width = max(place for place, cell in enumerate(row, 1) if cell != "")
    return [*headings, *[""] * width][:width]
