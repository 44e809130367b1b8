"""Where our cells go among the user's."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from latentune.data.tables.cells import is_ours
from latentune.data.tables.pages import OnPage


@dataclass(frozen=True, eq=False)
class Layout:
    """`rows` of cells, with the header at `header_row` and the items at `item_rows`. All count from 0."""

    rows: list[list[Any]]
    names: list[str]
    header_row: int
    item_rows: np.ndarray
    #: The row and place of each cell that was empty, and now holds a label that the user gave elsewhere.
    filled_in: frozenset[tuple[int, int]] = frozenset()

    def is_new(self, row: int, place: int) -> bool:
        return place in self.our_places or (row, place) in self.filled_in

    @classmethod
    def of_frame(cls, frame: pd.DataFrame) -> Self:
        names = list(map(str, frame))
        rows = [list(map(_as_cell, row)) for row in frame.to_numpy(object, na_value="").tolist()]
        return cls([names, *rows], names, 0, np.arange(len(frame)) + 1)

    @cached_property
    def our_places(self) -> list[int]:
        return [place for place, name in enumerate(self.names) if is_ours(name)]


def _as_cell(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return str(value) if pd.api.types.is_list_like(value) else value


def laid_out(original: OnPage, lines: np.ndarray, labels: pd.Series, ours: pd.DataFrame, taken: int = 0) -> Layout:
    """Adds `ours` and the given `labels` to the user's page, overwriting any columns of ours that it already has.

    `lines` (N,) number the items' rows from 1. New columns go after the first `taken`, even if those look empty.
    """
    rows = original.page.rows()
    header = original.header
    names = list(header.names)
    item_rows = lines - 1
    header_row = header.row
    if header_row is None:
        header_row = header.first
        rows.insert(header_row, list(names))
        item_rows += 1
    elif len(rows[header_row]) < len(names):  # R leaves out the heading of its row names
        rows[header_row].insert(0, "")
    while not names[-1] and not any(str(cell).strip() for row in rows[header_row:] for cell in row[len(names) - 1 :]):
        names.pop()
    names += [""] * (taken - len(names))
    is_new_column = labels.name not in names and labels.ne("").any()
    names += [str(labels.name)] if is_new_column else []
    names += [name for name in ours if name not in names]
    for own in rows[header_row:]:
        own[:] = [*own, *[""] * len(names)][: len(names)] if own else []
    for name, cells in ours.items():
        place = names.index(str(name))
        rows[header_row][place] = name
        for row, cell in zip(item_rows, cells.to_numpy(object, na_value=""), strict=True):
            rows[row][place] = cell
    filled_in = set()
    if labels.name in names:
        place = names.index(str(labels.name))
        heading = [(header_row, labels.name)] if is_new_column else []
        for row, label in [*heading, *zip(item_rows, labels, strict=True)]:
            if label and not str(rows[row][place]).strip():
                rows[row][place] = label
                filled_in.add((int(row), place))
    return Layout(rows, names, header_row, item_rows, frozenset(filled_in))
