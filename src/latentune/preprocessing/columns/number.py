"""Measurements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column, Parser
from latentune.data.scaling import centre_and_scale, rounded_outward
from latentune.data.tables.parser import HOURS
from latentune.deferred import torch
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.preprocessing.columns.base import MANY, Feature, Table, fewest_rows, standardised


class Number(Feature):
    """`seen` is roughly the range of the training data, if it is known. `unit` is any that its cells name."""

    kind: Literal["number"] = "number"
    centre: float
    scale: PositiveFloat
    seen: tuple[float, float] | None = None
    unit: str = ""
    parser: Parser = Parser()

    @staticmethod
    def fit(column: Column, rows: np.ndarray) -> Number:
        values = column.checked_numbers()[rows]
        values = values[~np.isnan(values)]
        centre, scale = map(float, centre_and_scale(values))
        unit = next(iter(column.read.units), "")
        if unit:
            notice(f"Reading '{column.name}' as {'hours and minutes' if unit == HOURS else f'numbers of {unit}'}.")
        _mention_choices(column)
        seen = _rough_range(values)
        parser = replace(column.read.parser, ceiling=ceiling_of(*seen or (centre - 3 * scale, centre + 3 * scale)))
        return Number(name=column.name, centre=centre, scale=scale, seen=seen, unit=unit, parser=parser)

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        column = table[self.name]
        # A fitted parser refuses another unit itself.
        if self.parser.factors is None and len(units := sorted({*column.read.units, self.unit} - {""})) > 1:
            raise LatentuneError(f"{column.place}, column '{column.name}' mixes the units {some_of(units)}. Use one.")
        return column.checked_numbers(self.parser)[rows, None]

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        return self.encode_together([self], cells)

    @classmethod
    def encode_together(cls, features: Sequence[Number], cells: torch.Tensor) -> torch.Tensor:
        return standardised(cells, [each.centre for each in features], [each.scale for each in features])

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {self.name: outputs[:, 0] * self.scale + self.centre}

    def given(self, table: Table, rows: np.ndarray) -> dict[str, np.ndarray]:
        return {self.name: self.cells(table, rows)[:, 0]}

    def examples(self, count: int) -> torch.Tensor:
        return torch.rand(count, 1) * self.scale + self.centre

    def describe(self) -> str:
        return f"number, around {self.centre:.4g} {self.unit}".rstrip()

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        values = self.cells(table, rows)[:, 0]
        values = values[~np.isnan(values)]
        low, high = self.seen or (self.centre - 3 * self.scale, self.centre + 3 * self.scale)
        margin = (high - low) / 2
        # Values in a larger unit shrink towards 0, which may be well within the margin.
        floor = max(low - margin, low / 5) if low > 0 else low - margin
        is_far = (values < floor) | (values > high + margin)
        has_shrunk = len(values) >= 20 and 0 < np.ptp(values) < self.scale / 20
        if not len(values) or (is_far.mean() < MANY and not has_shrunk):
            return None
        return (
            f"runs from {values.min():.4g} to {values.max():.4g}, and the model saw about {low:.4g} to {high:.4g}. "
            "Check its unit"
        )


def _rough_range(values: np.ndarray) -> tuple[float, float] | None:
    """Rounded, and without the extremes, which are single rows' values."""
    skipped = fewest_rows(len(values)) - 1
    inner = np.sort(values)[skipped:-skipped]
    if not len(inner) or inner[0] == inner[-1]:
        return None
    low, high = rounded_outward(inner[0], inner[-1], steps=2)
    # That values stay well above 0 is what shows up a larger unit.
    return max(low, 10.0 ** math.floor(math.log10(inner[0]))) if inner[0] > 0 else low, high


def ceiling_of(low: float, high: float) -> float:
    """Above the values from `low` to `high`, and if possible below the same values times 60 or 100."""
    return max(1.5 * max(-low, high), 8 * math.sqrt(max(low * high, 0)))


def _mention_choices(column: Column) -> None:
    if limits := column.read.limits:
        notice(f"'{column.name}' has {counted(limits, 'limit')}: <x is read as half of x, >x as x, and <LOD as 0.")
    if infinite := int(np.isinf(column.read.values).sum()):
        notice(f"'{column.name}' has {counted(infinite, 'infinite cell')}, read as missing.")
