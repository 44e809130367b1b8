"""Rows of plain numbers."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data.dataset import Dataset
from latentune.data.items import Shape
from latentune.data.tables.table import TableItems
from latentune.deferred import torch
from latentune.preprocessing.base import Stored, wrong_shape
from latentune.preprocessing.columns.base import MANY
from latentune.preprocessing.scaling import FARTHEST, centre_and_scale

ROWS_FOR_SCALING = 100_000
ROWS_COMPARED = 2000


class Standardising(Stored):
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
    """Once the model has been trained on a table, `names` finds the columns in others."""

    kind: Literal["vector"] = "vector"
    farthest: PositiveFloat | None = None
    names: tuple[str, ...] = ()
    of_format_1: bool = False

    @staticmethod
    def fit(data: Dataset) -> VectorPreprocessing:
        step = math.ceil(len(data) / ROWS_FOR_SCALING)
        centre, scale = centre_and_scale(data.read(slice(None, None, step), data.items.shape).astype(np.float64))
        return VectorPreprocessing(centre=centre.tolist(), scale=scale.tolist(), farthest=FARTHEST)

    def named_after(self, data: Dataset) -> VectorPreprocessing:
        if self.names or not isinstance(data.items, TableItems) or data.items.shape != self.input_shape:
            return self
        return self.model_copy(update={"names": tuple(data.items.columns)})

    def given(self, data: Dataset, positions: Any) -> np.ndarray:
        """(n, D) in the data's own units."""
        items = data.items
        if isinstance(items, TableItems):
            items = TableItems(
                list(items.named(self.names or list(items.columns), data.name, self.of_format_1).values())
            )
        if items.shape != self.input_shape:
            raise wrong_shape(data, self.input_shape)
        return items.read(data.rows[positions], self.input_shape).astype(float)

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
