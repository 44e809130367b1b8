"""Rows of plain numbers."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from latentune.data.columns import TableItems
from latentune.data.dataset import Dataset
from latentune.data.items import Shape
from latentune.data.preprocessing.stored import Stored, wrong_shape

ROWS_FOR_SCALING = 100_000
#: Standardised values are clipped to this, so that one wild cell cannot outweigh the rest of its row.
FARTHEST = 8.0


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation along the first axis, with outliers drawn in first. A constant's scale is 1."""
    low, high = np.quantile(values, [0.05, 0.95], axis=0, method="nearest")
    reach = np.where(high > low, 2 * (high - low), np.inf)
    values = values.clip(low - reach, high + reach)
    return values.mean(0), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1.0)


class Standardising(Stored):
    """Rows of D numbers, each less its `centre` and over its `scale`."""

    centre: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]

    @property
    def input_shape(self) -> Shape:
        return (len(self.centre),)

    def encode(self, rows: Tensor) -> Tensor:
        """(n, D) in the rows' own units to what a network reads."""
        return (rows - torch.tensor(self.centre, dtype=rows.dtype)) / torch.tensor(self.scale, dtype=rows.dtype)

    def examples(self, count: int) -> Tensor:
        """Made-up input for `encode`."""
        return torch.rand(count, len(self.centre)) * torch.tensor(self.scale) + torch.tensor(self.centre)

    def restore(self, outputs: Tensor) -> np.ndarray:
        """(n, D) from a decoder to the rows' own units."""
        return outputs.numpy(force=True) * np.array(self.scale) + np.array(self.centre)


class VectorPreprocessing(Standardising):
    """Once the model has been trained on a table, `names` finds the columns in others."""

    kind: Literal["vector"] = "vector"
    farthest: PositiveFloat | None = None
    names: tuple[str, ...] = ()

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
        if self.names and isinstance(items, TableItems):
            items = TableItems(list(items.named(self.names, data.name).values()))
        if items.shape != self.input_shape:
            raise wrong_shape(data, self.input_shape)
        return items.read(data.rows[positions], self.input_shape).astype(float)

    def prepare(self, data: Dataset, positions: Any) -> Tensor:
        """(n, D)."""
        return self.encode(torch.from_numpy(self.given(data, positions))).float()

    def encode(self, rows: Tensor) -> Tensor:
        rows = super().encode(rows).nan_to_num()  # NaN is a table's empty cell
        return rows.clamp(-self.farthest, self.farthest) if self.farthest else rows

    @property
    def sources(self) -> list[str]:
        """The name of the column that each input comes from."""
        return list(self.names) or [f"column {place}" for place in range(len(self.centre))]
