"""One of two names, or of a few."""

from __future__ import annotations

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from latentune.data.tables.cells import TRUTHS, category_key, looks_numeric, spelling_key
from latentune.deferred import pd, torch
from latentune.messages import some_of
from latentune.preprocessing.columns.base import Feature, Law, Table


class OneOf(Feature):
    """A cell is its place among the `categories`. Any other counts as missing, be it new or too rare to store."""

    categories: tuple[str, ...] = Field(min_length=2)

    def _key(self, cell: str) -> object:
        return category_key(cell.replace(",", ".") if looks_numeric(cell) else cell)  # by either decimal mark

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        codes, distinct = pd.factorize(table[self.name].texts_as_written(rows))
        # The closer match comes first, in case two of the categories differ only in their spelling.
        spelt = {spelling_key(name): place for place, name in enumerate(self.categories)}
        meant = {self._key(name): place for place, name in enumerate(self.categories)}
        places = [spelt.get(spelling_key(cell), meant.get(self._key(cell), np.nan)) for cell in distinct]
        return np.array(places, dtype=float)[codes, None]

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        one_hot = (cells == torch.arange(len(self.categories))).to(cells.dtype)
        return torch.where(one_hot.sum(1, keepdim=True) > 0, one_hot, torch.nan)

    def examples(self, count: int) -> torch.Tensor:
        return torch.randint(len(self.categories), (count, 1)).float()

    def unseen(self, table: Table, rows: np.ndarray) -> np.ndarray:
        """The filled cells that are none of the categories."""
        texts = table[self.name].texts(rows)
        return texts[np.isnan(self.cells(table, rows)[:, 0]) & (texts != "")]

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        unseen = self.unseen(table, rows)
        if not len(unseen) or 2 * len(unseen) < np.count_nonzero(table[self.name].texts(rows) != ""):
            return None
        return (
            f"mostly holds {some_of(dict.fromkeys(unseen), 3)}, which count as missing: the model knows only "
            f"{some_of(self.categories, 3)}"
        )


class Category(OneOf):
    kind: Literal["category"] = "category"

    likelihood: ClassVar[Law] = "categorical"

    @property
    def width(self) -> int:
        return len(self.categories)

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {self.name: np.array(self.categories, dtype=object)[outputs.argmax(1)]}

    def describe(self) -> str:
        return f"category, of {some_of(self.categories, 3)}"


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
        one_hot = super().encode(cells)
        return one_hot[:, 1:] - one_hot[:, :1]

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        first, second = self.categories
        return {self.name: np.where(outputs[:, 0] > 0.5, second, first)}

    def describe(self) -> str:
        return f"binary, {self.categories[0]!r} or {self.categories[1]!r}"
