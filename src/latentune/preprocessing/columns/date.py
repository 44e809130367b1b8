"""Dates, perhaps with a time of day."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data import Column
from latentune.data.scaling import FARTHEST, centre_and_scale
from latentune.data.tables.cells import is_filled
from latentune.data.tables.parser import Order, days_in
from latentune.deferred import pd, torch
from latentune.messages import LatentuneError, notice
from latentune.preprocessing.columns.base import MANY, Feature, Table, standardised

DAY, WEEK, YEAR = 1.0, 7.0, 365.2425
#: A cycle is read only where the data goes round it this often. In less, the date itself says as much.
FEWEST_TURNS = 2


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

    @staticmethod
    def fit(column: Column, rows: np.ndarray) -> Date:
        separators = "".join(sorted(column.dates.separators))
        order = column.dates.orders[0] if separators else None
        if order:
            notice(f"Reading '{column.name}' as dates with the {order} first.")
        days = _days(column, rows, order, separators)
        days = days[~np.isnan(days)]
        centre, scale = map(float, centre_and_scale(days))
        possible = (DAY, WEEK, YEAR) if len(np.unique(days % 1)) > 2 else (YEAR,)
        cycles = tuple(cycle for cycle in possible if np.ptp(days) > FEWEST_TURNS * cycle)
        return Date(name=column.name, centre=centre, scale=scale, cycles=cycles, order=order, separators=separators)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        return _days(table[self.name], rows, self.order, self.separators)[:, None]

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


def _days(column: Column, rows: np.ndarray, usual: Order | None, separators: str) -> np.ndarray:
    codes, distinct = pd.factorize(column.texts(rows))
    if usual and separators and column.dates.separators <= set(separators):
        order = usual if usual in column.dates.fitting else None
    elif len(orders := column.dates.orders) > 1:
        order = None if separators else usual
    else:
        order = orders[0] if orders else None
    days = days_in(distinct, order or "day")
    if not order:
        # 25/12/2024 reads the same in both orders. Where not even its year is sure, no cell does.
        is_in_doubt = ~np.isnan(days) & ((days != days_in(distinct, "month")) | (not column.dates.orders))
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
