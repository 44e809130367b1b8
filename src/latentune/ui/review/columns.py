"""Finding items by their columns."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from latentune.data import Column
from latentune.data.tables.cells import number, spelling_key, visible
from latentune.messages import LatentuneError
from latentune.ui.shared.columns import SheetColumns

Test = Literal["is", "contains", "at least", "at most", "is empty"]


class Columns(SheetColumns):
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
