"""All the columns that the data has for its items, whether or not a model reads them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from latentune.data import Column, Dataset
from latentune.data.tables.cells import number, spelling_key, tidied, visible
from latentune.messages import LatentuneError
from latentune.ui.shared.rows import shortened

Test = Literal["is", "contains", "at least", "at most", "is empty"]
MOST_SHOWN = 40


class Columns:
    def __init__(self, data: Dataset) -> None:
        sheet = data.sheet
        self._rows = data.sheet_rows if sheet else np.arange(len(data))
        self._all: dict[str, Column] = {}
        self._describing: list[str] = []
        if sheet:
            self._all = {**sheet.table.columns, **sheet.set_aside}
            self._describing = list(sheet.table.columns) if sheet.file_column else []
        elif data.metadata is not None:
            own = getattr(data.items, "label_column", None)  # it would give the answer away, and may be out of date
            cells = {str(name): tidied(each.to_numpy(object)) for name, each in data.metadata.items() if name != own}
            self._all = {name: Column(name, data.name, self._rows, each) for name, each in cells.items()}
            self._describing = list(self._all)

    @property
    def names(self) -> list[str]:
        return list(self._all)

    def describing(self, positions: Sequence[int]) -> list[list[dict[str, str]]]:
        """For each item, the filled cells that stand beside it, as a photograph's site and date do."""
        rows = self._rows[list(positions)]
        texts = {name: self._all[name].texts(rows) for name in self._describing[:MOST_SHOWN]}
        return [
            [{"name": shortened(name, 40), "value": shortened(own[place])} for name, own in texts.items() if own[place]]
            for place in range(len(rows))
        ]

    def passing(self, name: str, test: Test, value: str) -> np.ndarray:
        """(N,). Case is ignored. Texts are compared by the alphabet, which suits dates such as 2024-05-31."""
        if name not in self._all:
            raise LatentuneError(f"There is no column '{name}'.")
        column = self._all[name]
        if test == "is empty":
            return column.texts(self._rows) == ""
        if test == "contains":
            return containing(column.texts(self._rows), value)
        wanted: float | str | None = spelling_key(value)
        if column.mostly_numbers:
            if (wanted := number(value, "." if "." in value else ",")) is None:
                raise LatentuneError(f"'{name}' holds numbers, and '{value}' is not one.")
            cells = column.numbers[self._rows]
            is_filled = ~np.isnan(cells)
        else:
            codes, distinct = pd.factorize(column.texts(self._rows))
            cells = np.array(list(map(spelling_key, distinct)), object)[codes]
            is_filled = cells != ""
        if test == "is":
            return cells == wanted
        return is_filled & (cells >= wanted if test == "at least" else cells <= wanted)

    def mentioning(self, text: str) -> np.ndarray:
        """(N,): whether any column of words contains the `text`."""
        found = np.zeros(len(self._rows), bool)
        for column in self._worded:
            found |= containing(column.texts(self._rows), text)
        return found

    @cached_property
    def _worded(self) -> list[Column]:
        return [column for column in self._all.values() if not column.mostly_numbers]


def containing(texts: np.ndarray, text: str) -> np.ndarray:
    """(N,), in any case and spacing."""
    wanted = visible(text).casefold()
    codes, distinct = pd.factorize(texts)
    return np.array([wanted in visible(each).casefold() for each in distinct], bool)[codes]
