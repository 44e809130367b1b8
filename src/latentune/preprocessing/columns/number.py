"""Columns on a continuous scale: measurements, and dates, perhaps with a time of day."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column, Parser
from latentune.data.scaling import FARTHEST, centre_and_scale, rounded_outward
from latentune.data.tables.cells import is_filled
from latentune.data.tables.parser import HOURS, Ahead, Order, days_in
from latentune.deferred import pd, torch
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.preprocessing.columns.base import MANY, Feature, Table, fewest_rows, standardised

DAY, WEEK, YEAR = 1.0, 7.0, 365.2425
#: A cycle is read only where the data goes round it this often. In less, the date itself says as much.
FEWEST_TURNS = 2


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


class Date(Feature):
    """A cell is days since 1970. A network reads how late it is, and where it falls in each of the `cycles`.

    The `order` holds for dates with these `separators`. Without any, it holds only where a column shows no order.
    """

    kind: Literal["date"] = "date"
    centre: float
    scale: PositiveFloat
    cycles: tuple[PositiveFloat, ...] = ()
    order: Order | None = None
    separators: str = ""
    ahead: Ahead = "west"

    @staticmethod
    def fit(column: Column, rows: np.ndarray) -> Date:
        separators = "".join(sorted(column.dates.separators))
        order = column.dates.orders[0] if separators else None
        if order:
            notice(f"Reading '{column.name}' as dates with the {order} first.")
        days = _days(column, rows, order, separators, "east")
        days = days[~np.isnan(days)]
        centre, scale = map(float, centre_and_scale(days))
        possible = (DAY, WEEK, YEAR) if len(np.unique(days % 1)) > 2 else (YEAR,)
        cycles = tuple(cycle for cycle in possible if np.ptp(days) > FEWEST_TURNS * cycle)
        return Date(
            name=column.name,
            centre=centre,
            scale=scale,
            cycles=cycles,
            order=order,
            separators=separators,
            ahead="east",
        )

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        return _days(table[self.name], rows, self.order, self.separators, self.ahead)[:, None]

    def encode(self, cells: torch.Tensor) -> torch.Tensor:
        angles = [math.tau * (cells / cycle - (cells / cycle).floor()) for cycle in self.cycles]
        waves = [wave for angle in angles for wave in (angle.sin(), angle.cos())]
        return torch.cat([standardised(cells, [self.centre], [self.scale]), *waves], 1)

    def restore(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        return {self.name: self._written(outputs[:, 0].clip(-FARTHEST, FARTHEST) * self.scale + self.centre)}

    def _written(self, days: np.ndarray) -> np.ndarray:
        unit = "m" if DAY in self.cycles or self.scale < FEWEST_TURNS * DAY / 4 else "D"
        ticks = np.round(days * 24 * 60 if unit == "m" else days).astype("int64")
        return np.char.replace(ticks.astype(f"datetime64[{unit}]").astype(str), "T", " ")

    def examples(self, count: int) -> torch.Tensor:
        return (torch.rand(count, 1) * self.scale + self.centre).round()

    def describe(self) -> str:
        order = f", {self.order} first" if self.order else ""
        return f"date, around {self._written(np.array([self.centre]))[0]}{order}"

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        days = self.cells(table, rows)[:, 0]
        days = days[~np.isnan(days)]
        if not len(days) or np.mean(abs(days - self.centre) > 4 * self.scale) < MANY:
            return None
        now, then = self._written(np.array([np.median(days), self.centre]))
        return f"lies around {now}, far from the dates that the model saw, around {then}"


def _days(column: Column, rows: np.ndarray, usual: Order | None, separators: str, ahead: Ahead) -> np.ndarray:
    codes, distinct = pd.factorize(column.texts(rows))
    if usual and separators and column.dates.separators <= set(separators):
        order = usual if usual in column.dates.fitting else None
    elif len(orders := column.dates.orders) > 1:
        order = None if separators else usual
    else:
        order = orders[0] if orders else None
    days = days_in(distinct, order or "day", ahead)
    if not order:
        # 25/12/2024 reads the same in both orders. Where not even its year is sure, no cell does.
        is_in_doubt = ~np.isnan(days) & ((days != days_in(distinct, "month", ahead)) | (not column.dates.orders))
        for row in rows[is_in_doubt[codes]][:1]:
            cause = ", since the column is not written as in the training data" if usual else ""
            raise LatentuneError(
                f"{column.at(row)}: cannot tell whether the day or the month comes first in "
                f"'{column.texts([row])[0]}'{cause}. Write the dates as 2024-01-31."
            )
    if (is_wrong := np.isnan(days) & np.array(list(map(is_filled, distinct)), bool)).any():
        row = rows[is_wrong[codes].argmax()]
        raise LatentuneError(f"{column.at(row)}: '{column.texts([row])[0]}' is not a date. Write it as 2024-01-31.")
    return days[codes]
