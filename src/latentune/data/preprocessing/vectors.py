"""Rows of numbers without names."""

from __future__ import annotations

from typing import Any, Literal

import numpy as np
import torch
from pydantic import PositiveFloat
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.items import Shape
from latentune.data.preprocessing.stored import Stored, wrong_shape

ROWS_FOR_SCALING = 100_000


class VectorPreprocessing(Stored):
    """Standardises each column."""

    kind: Literal["vector"] = "vector"
    centre: tuple[float, ...]
    scale: tuple[PositiveFloat, ...]

    @staticmethod
    def fit(data: Dataset) -> VectorPreprocessing:
        step = -(-len(data) // ROWS_FOR_SCALING)
        rows = data.read(slice(None, None, step), data.items.shape).astype(np.float64)
        scale = np.where(np.ptp(rows, axis=0) > 0, rows.std(0), 1.0)
        return VectorPreprocessing(centre=rows.mean(0).tolist(), scale=scale.tolist())

    @property
    def input_shape(self) -> Shape:
        return (len(self.centre),)

    def prepare(self, data: Dataset, positions: Any) -> Tensor:
        """(n, D)."""
        if data.items.shape != self.input_shape:
            raise wrong_shape(data, self.input_shape)
        rows = data.read(positions, self.input_shape)
        rows = np.where(np.isnan(rows), self.centre, rows)  # a table's empty cells
        return torch.from_numpy((rows - np.array(self.centre)) / np.array(self.scale)).float()

    def restore(self, outputs: Tensor) -> np.ndarray:
        """(n, D) from a decoder to the data's own units."""
        return outputs.numpy(force=True) * np.array(self.scale) + np.array(self.centre)
