"""What every kind of column answers for."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, Literal, Self

import numpy as np

from latentune.data import Column
from latentune.data.scaling import FARTHEST
from latentune.deferred import torch
from latentune.store.contents import Stored

Table = Mapping[str, Column]
Law = Literal["normal", "bernoulli", "categorical", "negative binomial"]

#: Later data differs when this share of a column's filled cells is unlike what the model saw.
MANY = 0.25


class Feature(Stored, ABC):
    """A column as a model reads it: first as c numeric `cells`, which an exported model takes, then as w inputs."""

    name: str

    likelihood: ClassVar[Law] = "normal"

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.name,)

    @property
    def cell_width(self) -> int:
        return len(self.columns)

    @property
    def width(self) -> int:
        return self.cell_width

    @property
    def sources(self) -> list[str]:
        """The column that each input comes from."""
        return [self.name] * self.width

    @abstractmethod
    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """(n, c), with NaN for what is missing."""

    @abstractmethod
    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        """(n, c) to (n, w), in operations that ONNX has."""

    @classmethod
    def encode_together(cls, features: Sequence[Self], cells: torch.Tensor) -> torch.Tensor:
        """Of several of this kind, side by side."""
        blocks = cells.split([feature.cell_width for feature in features], 1)
        return torch.cat([feature.encode(block) for feature, block in zip(features, blocks, strict=True)], 1)

    @abstractmethod
    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """From a decoder's (n, w) to cells (n,) in the table's own terms, by column."""

    def given(self, table: Table, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The data's own cells, in the form that `restore` gives."""
        return {self.name: table[self.name].texts(rows)}

    @abstractmethod
    def examples(self, count: int) -> torch.Tensor:
        """Made-up cells (count, c)."""

    @abstractmethod
    def describe(self) -> str: ...

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        """How later data is unlike what the model saw, if it is."""
        return None


def fewest_rows(count: int) -> int:
    """Of a table with so many, how many rows must share a value before a model may store it: from 2 to 5."""
    return min(max(math.isqrt(count) // 2, 2), 5)


def standardised(values: torch.Tensor, centre: Sequence[float], scale: Sequence[float]) -> torch.Tensor:
    """(n, k), in which NaN stays NaN."""
    values = (values - torch.tensor(centre, dtype=values.dtype)) / torch.tensor(scale, dtype=values.dtype)
    return torch.where(values.isnan(), torch.nan, values.clamp(-FARTHEST, FARTHEST))
