"""One of two names."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np

from latentune.data.tables.cells import TRUTHS, category_key
from latentune.deferred import torch
from latentune.preprocessing.columns.base import Law
from latentune.preprocessing.columns.category import OneOf


def truth_of(cell: str) -> bool | None:
    return TRUTHS.get(category_key(cell.replace(",", ".")))


class Binary(OneOf):
    """A network reads it as -1 or 1. If the two mean no and yes, then any spelling of those will do."""

    kind: Literal["binary"] = "binary"

    likelihood: ClassVar[Law] = "bernoulli"

    def _key(self, cell: str) -> object:
        is_yes_or_no = set(map(truth_of, self.categories)) == {False, True}
        return truth_of(cell) if is_yes_or_no else super()._key(cell)

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        one_hot = self._one_hot(cells)
        return one_hot[:, 1:] - one_hot[:, :1]

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        first, second = self.categories
        return {self.name: np.where(outputs[:, 0] > 0.5, second, first)}

    def describe(self) -> str:
        return f"binary, {self.categories[0]!r} or {self.categories[1]!r}"
