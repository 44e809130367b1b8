"""Named columns of numbers and categories, with missing cells."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from pydantic import PositiveFloat
from torch import Tensor

from latentune.data.columns import Column, TableItems
from latentune.data.dataset import Dataset
from latentune.data.items import Shape
from latentune.data.preprocessing.stored import Stored, wrong_shape
from latentune.data.preprocessing.vectors import FARTHEST, centre_and_scale
from latentune.data.readers.cells import category_key, column_key, looks_numeric
from latentune.errors import LatentuneError, some_of
from latentune.events import notice

MOST_CATEGORIES = 200
#: Distinct whole numbers are serial numbers when this share of them follow on from another.
IN_RUNS = 0.8
ID_NAMES = re.compile(r"(?i:(.*[\s_.-])?(id|index|row)|unnamed: \d+)|.*[a-z](ID|Id)")


class Feature(Stored):
    """A column as the model reads it: a number, or one of `categories`."""

    name: str
    centre: float = 0.0
    scale: PositiveFloat = 1.0
    categories: tuple[str, ...] = ()

    @property
    def kind(self) -> int:
        """0 is numeric, 1 binary and 2 categorical."""
        return min(max(len(self.categories) - 1, 0), 2)

    @property
    def width(self) -> int:
        return len(self.categories) if self.kind == 2 else 1

    def cells(self, column: Column, rows: np.ndarray) -> np.ndarray:
        """(n,) numbers or places among the categories. NaN is a missing cell, or a category never seen."""
        if not self.categories:
            return column.checked_numbers()[rows]
        known = {category_key(name): place for place, name in enumerate(self.categories)}
        codes, distinct = pd.factorize(column.texts(rows))
        return np.array([known.get(category_key(cell), np.nan) for cell in distinct], dtype=float)[codes]

    def encode(self, cells: Tensor) -> Tensor:
        """(n, 1) places among the categories to (n, width). What is none of them stays missing."""
        one_hot = (cells == torch.arange(len(self.categories))).to(cells.dtype)
        values = one_hot if self.kind == 2 else one_hot[:, 1:] - one_hot[:, :1]
        return torch.where(one_hot.sum(1, keepdim=True) > 0, values, torch.nan)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """(n, width) to (n,)."""
        if not self.categories:
            return values[:, 0] * self.scale + self.centre
        return np.array(self.categories)[values.argmax(1) if self.kind == 2 else (values[:, 0] > 0.5) * 1]


class TablePreprocessing(Stored):
    """A network reads the numeric columns, then the binary ones as -1 or 1, then the categorical ones as one-hot."""

    kind: Literal["table"] = "table"
    features: tuple[Feature, ...]

    @staticmethod
    def fit(data: Dataset) -> TablePreprocessing:
        assert isinstance(data.items, TableItems)
        features, left_out = [], defaultdict(list)
        for column in data.items.columns.values():
            feature = _feature(column, data.rows)
            if isinstance(feature, str):
                left_out[feature].append(column.name)
            else:
                features.append(feature)
        for reason, names in left_out.items():
            hint = " If such a column names the rows, --id-column puts it in the output." * (reason == "like ids")
            notice(f"Leaving out {some_of(names, 10)}: {reason}.{hint}")
        if not features:
            raise LatentuneError(f"No column of {data.name} describes its items: all are constant or like ids.")
        return TablePreprocessing(features=tuple(features))

    @property
    def in_network_order(self) -> list[Feature]:
        """Sorted by name, so that the order of a file's columns never changes a result."""
        return sorted(self.features, key=lambda feature: (feature.kind, column_key(feature.name), feature.name))

    @property
    def input_shape(self) -> Shape:
        return (sum(feature.width for feature in self.features),)

    def prepare(self, data: Dataset, positions: Any) -> Tensor:
        """(n, D), with NaN for what is missing."""
        columns, rows = self._columns(data, positions)
        cells = np.column_stack([feature.cells(columns[feature.name], rows) for feature in self.features])
        return self.encode(torch.from_numpy(cells)).float()

    def encode(self, cells: Tensor) -> Tensor:
        """From (n, C), as each of the features gives its `cells`, to (n, D)."""
        places = {feature.name: place for place, feature in enumerate(self.features)}
        ordered = self.in_network_order
        numeric = [feature for feature in ordered if not feature.categories]
        numbers = cells[:, [places[feature.name] for feature in numeric]]
        numbers = numbers - torch.tensor([feature.centre for feature in numeric], dtype=cells.dtype)
        numbers = numbers / torch.tensor([feature.scale for feature in numeric], dtype=cells.dtype)
        numbers = torch.where(numbers.isnan(), torch.nan, numbers.clamp(-FARTHEST, FARTHEST))
        others = [feature.encode(cells[:, places[feature.name], None]) for feature in ordered if feature.categories]
        return torch.cat([numbers, *others], 1)

    def examples(self, count: int) -> Tensor:
        """Made-up input for `encode`, with one empty row."""
        centre, scale = torch.tensor([(feature.centre, feature.scale) for feature in self.features]).T
        cells = torch.rand(count, len(self.features)) * scale + centre
        cells = torch.where(torch.tensor([bool(feature.categories) for feature in self.features]), cells.round(), cells)
        cells[0] = torch.nan
        return cells

    @property
    def sources(self) -> list[str]:
        """The name of the column that each input comes from."""
        return [feature.name for feature in self.in_network_order for _ in range(feature.width)]

    def given(self, data: Dataset, positions: Any) -> pd.DataFrame:
        """The columns that are read, as the data has them."""
        columns, rows = self._columns(data, positions)
        own = [(feature, columns[feature.name]) for feature in self.features]
        return pd.DataFrame({f.name: column.texts(rows) if f.categories else column.numbers[rows] for f, column in own})

    def _columns(self, data: Dataset, positions: Any) -> tuple[dict[str, Column], np.ndarray]:
        """By name, and where `positions` stand in them."""
        names, rows = [feature.name for feature in self.features], data.rows[positions]
        if not isinstance(data.items, TableItems):
            if data.items.shape != (len(names),):
                raise wrong_shape(data, (len(names),), f", or a table with the columns {some_of(names)}")
            values = data.read(positions, data.items.shape).astype(float).T
            return {n: Column(n, data.name, rows, v) for n, v in zip(names, values, strict=True)}, np.arange(len(rows))
        return data.items.named(names, data.name), rows

    def restore(self, outputs: Tensor) -> pd.DataFrame:
        """(n, D) from a decoder to the table's own columns and units."""
        ordered = self.in_network_order
        blocks = outputs.cpu().double().split([feature.width for feature in ordered], 1)
        columns = {feature.name: feature.decode(block.numpy()) for feature, block in zip(ordered, blocks, strict=True)}
        return pd.DataFrame({feature.name: columns[feature.name] for feature in self.features})


def _feature(column: Column, rows: np.ndarray) -> Feature | str:
    """Or the reason to leave the column out."""
    if column.mostly_numbers:
        values = column.checked_numbers()[rows]
        values = values[~np.isnan(values)]
        distinct = np.unique(values)
        if len(distinct) == len(rows) > 2 and not (values % 1).any():
            # Measured values that came so close together would also repeat.
            numbers_the_rows = len(rows) > 9 and np.mean(np.diff(distinct) == 1) >= IN_RUNS
            if numbers_the_rows or ID_NAMES.fullmatch(column.name):
                return "like ids"
        if len(distinct) > 2 or (len(distinct) == 2 and distinct.tolist() != [0, 1]):
            centre, scale = map(float, centre_and_scale(values))
            return Feature(name=column.name, centre=centre, scale=scale)
    spellings = Counter(cell for cell in column.texts(rows) if cell)
    categories = {category_key(cell): cell for cell, _ in reversed(spellings.most_common())}
    if len(categories) < 2:
        return "constant or empty"
    if len(categories) > 2 and 2 * len(categories) > spellings.total():
        return "like ids"
    if len(categories) > MOST_CATEGORIES:
        return f"more than {MOST_CATEGORIES} categories"
    if 0 < sum(map(looks_numeric, categories.values())) < len(categories):
        notice(
            f"Reading '{column.name}' as categories, since it mixes numbers and text: {some_of(categories.values())}."
        )
    return Feature(name=column.name, categories=tuple(categories[key] for key in sorted(categories)))
