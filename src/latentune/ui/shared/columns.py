"""All the columns that the data has for its items, whether or not a model reads them."""

from collections.abc import Sequence

import numpy as np

from latentune.data import Column, Dataset
from latentune.data.tables.cells import tidied
from latentune.ui.shared.rows import shortened

MOST_SHOWN = 40


class SheetColumns:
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
