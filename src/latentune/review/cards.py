"""Items as the page shows them: a picture, a text, or a row's telling values beside what is usual for a class."""

import io
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from latentune.data.columns.choice import kinds_in
from latentune.data.dataset import Dataset
from latentune.data.image_files import ImageFiles
from latentune.data.inputs import as_floats
from latentune.data.preprocessing.images import ImagePreprocessing
from latentune.data.readers.pixels import as_picture
from latentune.data.table import TableItems
from latentune.reporting.pictures import as_bytes
from latentune.reporting.rows import cell, deviations, shortened

LONGEST_TEXT = 5000
#: Rows from which the usual values are taken, of all the data and of one class.
ROWS_SURVEYED, MEMBERS_SURVEYED = 1000, 200
#: A cell is as telling as its class is distinct in that column, plus so much of how unusual the cell itself is.
ODDNESS = 0.3
LARGEST_LOSSLESS_SIDE = 128


def picture_of(data: Dataset, position: int, side: int) -> bytes:
    """As WebP, at most `side` pixels long."""
    if isinstance(data.items, ImageFiles):
        image = as_picture(data.items.planes(data.rows[position], side)).copy()  # in its own proportions
    else:
        preprocessing = ImagePreprocessing.fit(data, max(data.items.shape[:2]))
        pixels = as_bytes(preprocessing.restore(as_floats(preprocessing.prepare(data, [position]))))[0]
        image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)
    image.thumbnail((side, side))
    content = io.BytesIO()
    image.save(content, "webp", lossless=max(image.size) <= LARGEST_LOSSLESS_SIDE, quality=85, method=1)
    return content.getvalue()


def _frame(data: Dataset, positions: np.ndarray) -> pd.DataFrame:
    if not isinstance(data.items, TableItems):
        return pd.DataFrame(data.read(positions, data.items.shape).astype(float)).add_prefix("column ")
    rows = data.rows[positions]
    columns = data.items.columns.items()
    return pd.DataFrame({name: own.numbers[rows] if own.mostly_numbers else own.texts(rows) for name, own in columns})


class _Usual:
    """Of some rows: the middle and the quartiles of each column of numbers, and the commonest of any other."""

    def __init__(self, rows: pd.DataFrame) -> None:
        numbers = rows.select_dtypes("number")
        self.low, self.middle, self.high = (own for _, own in numbers.quantile([0.25, 0.5, 0.75]).iterrows())
        self.shares = {name: rows[name].value_counts(normalize=True) for name in rows.columns.drop(numbers.columns)}

    def text(self, name: str, deviation: float) -> str:
        if name in self.shares:
            return cell(self.shares[name].index[0])
        return " to ".join(dict.fromkeys(cell(end[name], deviation) for end in (self.low, self.high)))


class Rows:
    """Describes the rows of a table or an array."""

    def __init__(self, data: Dataset) -> None:
        self._data = data
        sample = _frame(data, np.random.default_rng(0).permutation(len(data))[:ROWS_SURVEYED])
        self._prose = [name for name, kind in kinds_in(data).get("columns", {}).items() if kind == "text"]
        sample = sample.drop(columns=self._prose)
        self._overall = _Usual(sample)
        self._spread = deviations(sample)
        self._ends = sample[self._spread.index].quantile([0.01, 0.99]).to_numpy()

    def describe(self, positions: np.ndarray, members: np.ndarray, count: int) -> list[dict[str, Any]]:
        """The `text` of each row and its `count` most telling `cells`, beside the usual of a class's `members`."""
        rows = _frame(self._data, positions)
        texts = ["\n\n".join(filter(None, row))[:LONGEST_TEXT] for row in rows[self._prose].to_numpy(object)]
        rows = rows.drop(columns=self._prose)
        usual = self._overall
        if len(members):
            usual = _Usual(_frame(self._data, members[:MEMBERS_SURVEYED]).drop(columns=self._prose))
        places = np.argsort(-self._telling(rows, usual), 1, kind="stable")[:, :count]
        return [
            {"text": text, "cells": [self._cell(rows.columns[place], row[place], usual) for place in own]}
            for text, row, own in zip(texts, rows.to_numpy(object), places, strict=True)
        ]

    def _telling(self, rows: pd.DataFrame, usual: _Usual) -> np.ndarray:
        """(n, columns), in deviations. A category that only this class has counts as two."""
        overall, spread = self._overall, self._spread
        distinct = ((usual.middle - overall.middle) / spread).abs()
        odd = ((rows[spread.index] - overall.middle) / spread).abs()
        categories = {
            name: 2 * shares.sub(overall.shares[name], fill_value=0).max() for name, shares in usual.shares.items()
        }
        return (distinct + ODDNESS * odd).assign(**categories)[rows.columns].fillna(-1).to_numpy(float)

    def _cell(self, name: str, value: Any, usual: _Usual) -> dict[str, Any]:
        """A number's `scale` places it, and the usual range, between the column's ends."""
        deviation = self._spread.get(name, np.inf)
        shown: dict[str, Any] = {"name": shortened(name, 40), "value": cell(value, deviation)}
        shown["usual"] = usual.text(name, deviation)
        if name in self._spread:
            first, last = self._ends[:, self._spread.index.get_loc(name)]
            scale = (np.array([value, usual.low[name], usual.high[name]]) - first) / (last - first or 1)
            if np.isfinite(scale).all():
                shown["scale"] = scale.clip(0, 1).round(3).tolist()
        return shown
