"""The user's own table, which a data set keeps so that it can be handed back."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from latentune.data.tables.cells import Mark
from latentune.data.tables.pages import Original
from latentune.data.tables.table import Column, TableItems


@dataclass(frozen=True, eq=False)
class OwnSheet:
    """Its R rows are items themselves, or each names its item's file in the `file_column`."""

    original: Original
    lines: np.ndarray  # (R,), as a spreadsheet numbers the rows
    mark: Mark  # the decimal mark that the cells show
    #: The columns that say something of the items, and those that no model may read, such as ids.
    table: TableItems
    set_aside: Mapping[str, Column]
    label_column: str | None
    labels: np.ndarray  # (R,), as they were read. Others may take their place.
    file_column: str | None = None
    #: The columns that a labeller predicts from, beside the files.
    used: TableItems | None = None
    #: Those that gave the labels, in place of one column.
    tick_columns: tuple[str, ...] = ()

    @property
    def used_names(self) -> list[str]:
        return list(self.used.columns) if self.used else []

    @property
    def describing(self) -> list[str]:
        """Beside files, the columns that nothing is predicted from."""
        return [name for name in self.table.columns if self.file_column and name not in self.used_names]

    def describe(self) -> dict[str, Any]:
        facts = {"file_column": self.file_column, "used_columns": self.used_names, "other_columns": self.describing}
        return facts if self.file_column else {}
