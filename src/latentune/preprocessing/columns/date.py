"""Dates, perhaps with a time of day."""

from __future__ import annotations

import math
from typing import Literal

import numpy as np
from pydantic import PositiveFloat

from latentune.data.tables.cells import is_filled
from latentune.data.tables.dates import Order, days_in, is_in_either_order, possible_orders
from latentune.data.tables.table import Column
from latentune.deferred import pd, torch
from latentune.errors import LatentuneError
from latentune.events import notice
from latentune.preprocessing.columns.base import MANY, Feature, Table, standardised
from latentune.preprocessing.scaling import FARTHEST, centre_and_scale

DAY, WEEK, YEAR = 1.0, 7.0, 365.2425
#: A cycle is read only where the data goes round it this often. In less, the date itself says as much.
FEWEST_TURNS = 2


class Date(Feature):
    """A cell is days since 1970. A network reads how late it is, and where it falls in each of the `cycles`."""

    kind: Literal["date"] = "date"
    centre: float
    scale: PositiveFloat
    cycles: tuple[PositiveFloat, ...] = ()
    order: Order | None = None

    @staticmethod
    def fit(column: Column, rows: np.ndarray) -> Date:
        texts = pd.unique(column.texts(rows))
        order = possible_orders(texts)[0] if any(map(is_in_either_order, texts)) else None
        if order:
            notice(f"Reading '{column.name}' as dates with the {order} first.")
        days = _days(column, rows, order)
        days = days[~np.isnan(days)]
        centre, scale = map(float, centre_and_scale(days))
        possible = (DAY, WEEK, YEAR) if len(np.unique(days % 1)) > 2 else (YEAR,)
        cycles = tuple(cycle for cycle in possible if np.ptp(days) > FEWEST_TURNS * cycle)
        return Date(name=column.name, centre=centre, scale=scale, cycles=cycles, order=order)

    @property
    def width(self) -> int:
        return 1 + 2 * len(self.cycles)

    def cells(self, table: Table, rows: np.ndarray) -> np.ndarray:
        return _days(table[self.name], rows, self.order)[:, None]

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
        return f"date, around {self._written(np.array([self.centre]))[0]}" + (
            f", {self.order} first" if self.order else ""
        )

    def difference(self, table: Table, rows: np.ndarray) -> str | None:
        days = self.cells(table, rows)[:, 0]
        days = days[~np.isnan(days)]
        if not len(days) or np.mean(abs(days - self.centre) > 4 * self.scale) < MANY:
            return None
        now, then = self._written(np.array([np.median(days), self.centre]))
        return f"lies around {now}, far from the dates that the model saw, around {then}"


def _days(column: Column, rows: np.ndarray, usual: Order | None) -> np.ndarray:
    """The whole column's own order holds where it shows one, and else the `usual` one."""
    orders = column.date_orders
    if not orders or (len(orders) > 1 and not usual):
        raise LatentuneError(
            f"{column.place}, column '{column.name}': cannot tell whether the day or the month comes first. "
            "Write the dates as 2024-01-31."
        )
    codes, distinct = pd.factorize(column.texts(rows))
    days = days_in(distinct, usual if usual in orders and usual else orders[0])
    if (is_wrong := np.isnan(days) & np.array(list(map(is_filled, distinct)), bool)).any():
        row = rows[is_wrong[codes].argmax()]
        raise LatentuneError(f"{column.at(row)}: '{column.texts([row])[0]}' is not a date. Write it as 2024-01-31.")
    return days[codes]
