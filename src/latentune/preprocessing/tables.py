"""Named columns of any kinds, with missing cells."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from itertools import accumulate, groupby
from typing import Any, Literal

import numpy as np
from pydantic import Field

from latentune.data import Dataset, Shape, TableItems, wrong_shape
from latentune.data.expression import ExpressionItems, Values
from latentune.deferred import pd, torch
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.preprocessing import genes
from latentune.preprocessing.base import BasePreprocessing
from latentune.preprocessing.columns.base import Feature, Table, fewest_rows
from latentune.preprocessing.columns.category import OneOf
from latentune.preprocessing.columns.choice import KINDS, LIKE_IDS, AnyFeature, decide


class TablePreprocessing(BasePreprocessing):
    """`left_out` gives the reason for each column that is not among the `features`.

    If it was fitted to an expression matrix, `expression` says what that held. Later ones must hold the same.
    """

    kind: Literal["table"] = "table"
    features: tuple[AnyFeature, ...] = Field(min_length=1)
    left_out: dict[str, str] = Field(default_factory=dict)
    expression: Values | None = None

    @staticmethod
    def fit(data: Dataset) -> TablePreprocessing:
        items, rows, expression = data.items, data.rows, None
        if isinstance(items, ExpressionItems):
            expression = items.values
            items = genes.table_to_fit(data, items)
            rows = np.arange(len(items))
        assert isinstance(items, TableItems)
        features, left_out = decide(items, rows)
        by_reason = defaultdict(list)
        for name, reason in left_out.items():
            by_reason[reason].append(name)
        reasons = [f"{some_of(names, 10)}: {reason}." for reason, names in by_reason.items()]
        if not features:
            raise LatentuneError(f"No column of {data.name} describes its items. {' '.join(reasons)}")
        for reason, text in zip(by_reason, reasons, strict=True):
            hint = " If such a column names the rows, --id-column puts it in the output." if reason == LIKE_IDS else ""
            notice(f"Leaving out {text}{hint}")
        return TablePreprocessing.model_validate({"features": features, "left_out": left_out, "expression": expression})

    @property
    def in_network_order(self) -> list[Feature]:
        """By kind and then by name, so that the order of a file's columns never changes a result."""
        return sorted(self.features, key=lambda each: (KINDS.index(type(each)), _sort_key(each.name), each.name))

    @property
    def columns(self) -> list[str]:
        return [name for feature in self.features for name in feature.columns]

    @property
    def input_shape(self) -> Shape:
        return (sum(feature.width for feature in self.features),)

    @property
    def sources(self) -> list[str]:
        """The name of the column that each input comes from."""
        return [name for feature in self.in_network_order for name in feature.sources]

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D), with NaN for what is missing."""
        table, rows = self._table(data, positions)
        cells = np.hstack([feature.cells(table, rows) for feature in self.features])
        return self.encode(torch.from_numpy(cells)).float()

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        """From (n, C), as the features give their `cells`, to (n, D)."""
        ends = accumulate(feature.cell_width for feature in self.features)
        places = {id(f): range(end - f.cell_width, end) for f, end in zip(self.features, ends, strict=True)}
        blocks = []
        for _, of_kind in groupby(self.in_network_order, type):
            features = list(of_kind)
            blocks.append(
                features[0].encode_together(features, cells[:, [p for each in features for p in places[id(each)]]])
            )
        return torch.cat(blocks, 1)

    def examples(self, count: int) -> torch.Tensor:
        """Made-up input for `encode`, with one empty row."""
        cells = torch.cat([feature.examples(count) for feature in self.features], 1)
        cells[0] = torch.nan
        return cells

    def given(self, data: Dataset, positions: Any) -> pd.DataFrame:
        """The columns that are read, as the data has them."""
        table, rows = self._table(data, positions)
        return pd.DataFrame({name: cells for each in self.features for name, cells in each.given(table, rows).items()})

    def restore(self, outputs: torch.Tensor) -> pd.DataFrame:
        """(n, D) from a decoder to the table's own columns and units."""
        ordered = self.in_network_order
        blocks = outputs.cpu().double().split([feature.width for feature in ordered], 1)
        columns: dict[str, np.ndarray] = {}
        for feature, block in zip(ordered, blocks, strict=True):
            columns |= feature.restore(block.numpy())
        return pd.DataFrame({name: columns[name] for name in self.columns})

    def describe(self) -> dict[str, Any]:
        read = {name: feature.describe() for feature in self.features for name in feature.columns}
        left_out = {name: f"left out: {reason}" for name, reason in self.left_out.items()}
        return {"takes": f"rows of {counted(len(read), 'column')}", "columns": read | left_out}

    def differences(self, data: Dataset) -> list[str]:
        """How `data` is unlike what the model saw."""
        if isinstance(data.items, ExpressionItems):
            table, rows = self._table(genes.surveyed(data), slice(None))
            return genes.lacking_genes(data.items, self.columns) + self._differences(table, rows)
        return self._differences(*self._table(data, slice(None)))

    def new_categories(self, data: Dataset) -> dict[str, list[str]]:
        """By column, those of later `data` that are common enough to be stored, the commonest first."""
        found = {}
        for feature in self.features:
            if isinstance(feature, OneOf):
                counts = pd.Series(feature.unseen(*self._table(data, slice(None))), dtype=object).value_counts()
                found[feature.name] = counts.index[counts >= fewest_rows(len(data))].tolist()
        return {name: categories for name, categories in found.items() if categories}

    def _differences(self, table: Table, rows: np.ndarray) -> list[str]:
        return [f"'{each.name}' {found}" for each in self.features if (found := each.difference(table, rows))]

    def _table(self, data: Dataset, positions: Any) -> tuple[Table, np.ndarray]:
        """Its columns by name, and where `positions` stand in them."""
        names = self.columns
        if isinstance(data.items, TableItems):
            return data.items.named(names, data.name), data.rows[positions]
        if data.sheet:  # its rows name files, which this model does not read
            return data.sheet.table.named(names, data.name), data.sheet_rows[positions]
        if isinstance(data.items, ExpressionItems):
            has_counts = any(feature.kind == "count" for feature in self.features)
            genes.check_values(data.items, "raw counts" if has_counts else self.expression, data.name)
            table = data.items.table(data.rows[positions], names, data.name)
            return table.columns, np.arange(len(table))
        if data.items.shape != (len(names),):
            raise wrong_shape(data, (len(names),), f", or a table with the columns {some_of(names)}")
        values = data.read(positions, data.items.shape)
        return TableItems.of_rows(values, data.name, names).columns, np.arange(len(values))


def _sort_key(name: str) -> str:
    """A saved network's inputs are in this order, so it must not change when `column_key` does."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold())
