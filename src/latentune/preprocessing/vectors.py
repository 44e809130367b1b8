"""Rows of plain numbers: the user's own, or the features of another model's frozen encoder."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column, Dataset, Parser, Shape, TableItems, wrong_shape
from latentune.data.expression import ExpressionItems
from latentune.data.scaling import FARTHEST, centre_and_scale
from latentune.deferred import torch
from latentune.preprocessing.base import BasePreprocessing
from latentune.preprocessing.columns.base import MANY
from latentune.preprocessing.columns.number import ceiling_of

ROWS_FOR_SCALING = 100_000
ROWS_COMPARED = 2000


class Standardising(BasePreprocessing):
    """Rows of D numbers, each less its `centre` and over its `scale`."""

    centre: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]

    @property
    def input_shape(self) -> Shape:
        return (len(self.centre),)

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        """(n, D) in the rows' own units to what a network reads."""
        return (rows - torch.tensor(self.centre, dtype=rows.dtype)) / torch.tensor(self.scale, dtype=rows.dtype)

    def examples(self, count: int) -> torch.Tensor:
        """Made-up input for `encode`."""
        return torch.rand(count, len(self.centre)) * torch.tensor(self.scale) + torch.tensor(self.centre)

    def restore(self, outputs: torch.Tensor) -> np.ndarray:
        """(n, D) from a decoder to the rows' own units."""
        return outputs.numpy(force=True) * np.array(self.scale) + np.array(self.centre)


class VectorPreprocessing(Standardising):
    """Once the model has been trained on a table, `names` finds the columns in others, and `parsers` read them."""

    kind: Literal["vector"] = "vector"
    farthest: PositiveFloat | None = None
    names: tuple[str, ...] = ()
    parsers: tuple[Parser, ...] = ()

    @staticmethod
    def fit(data: Dataset) -> VectorPreprocessing:
        step = math.ceil(len(data) / ROWS_FOR_SCALING)
        centre, scale = centre_and_scale(data.read(slice(None, None, step), data.items.shape).astype(np.float64))
        return VectorPreprocessing(centre=centre.tolist(), scale=scale.tolist(), farthest=FARTHEST)

    def named_after(self, data: Dataset) -> VectorPreprocessing:
        if self.names or not isinstance(data.items, TableItems) or data.items.shape != self.input_shape:
            return self
        read = map(Column.read_by, data.items.columns.values(), self._parsers)
        parsers = self.parsers or tuple(each.parser for each in read)
        return self.model_copy(update={"names": tuple(data.items.columns), "parsers": parsers})

    @property
    def _parsers(self) -> Sequence[Parser]:
        """An array's numbers were plain. Their range is known only if the model was fitted to them."""
        ranges = ((c - 2 * s, c + 2 * s) for c, s in zip(self.centre, self.scale, strict=True))
        return self.parsers or [Parser(factors={"": 1.0}, ceiling=self.farthest and ceiling_of(*r)) for r in ranges]

    def given(self, data: Dataset, positions: Any) -> np.ndarray:
        """(n, D) in the data's own units."""
        items = data.items
        rows = data.rows[positions]
        if isinstance(items, ExpressionItems) and self.names:
            items, rows = items.table(rows, self.names, data.name), np.arange(len(rows))
        elif isinstance(items, TableItems) and self.names:
            items = TableItems(list(items.named(self.names, data.name).values()))
        if items.shape != self.input_shape:
            raise wrong_shape(data, self.input_shape)
        if not isinstance(items, TableItems):
            return items.read(rows, self.input_shape).astype(float)
        return np.column_stack(
            [each[rows] for each in map(Column.checked_numbers, items.columns.values(), self._parsers)]
        )

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D)."""
        return self.encode(torch.from_numpy(self.given(data, positions))).float()

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        rows = super().encode(rows).nan_to_num()  # NaN is a table's empty cell
        return rows.clamp(-self.farthest, self.farthest) if self.farthest else rows

    def differences(self, data: Dataset) -> list[str]:
        """How `data` is unlike what the model saw."""
        rows = self.given(data, slice(None, None, math.ceil(len(data) / ROWS_COMPARED)))
        is_far = np.mean(abs(rows - self.centre) > FARTHEST * np.array(self.scale), 0) >= MANY
        return [
            f"'{name}' lies far outside what the model saw. Check its unit" for name in np.array(self.sources)[is_far]
        ]

    @property
    def sources(self) -> list[str]:
        """The name of the column that each input comes from."""
        return list(self.names) or [f"column {place}" for place in range(len(self.centre))]


class FrozenPreprocessing(Standardising):
    """How an adapter scales its base's features. The adapter holds the base itself.

    `name` is the base's folder or OWNER/NAME@COMMIT. It is None if the base had no place, and is saved within.
    """

    kind: Literal["frozen"] = "frozen"
    name: str | None
    fingerprint: str

    @property
    def features_by(self) -> str:
        return self.name or "the model saved within it"

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        return super().encode(rows).clamp(-FARTHEST, FARTHEST)
