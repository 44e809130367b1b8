"""Rows of a table or an array, in their own units and as text."""

import math
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from latentune.preprocessing.columns import Text
from latentune.vae.model import Model

LONGEST_TEXT = 120


def shortened(text: object, limit: int = LONGEST_TEXT) -> str:
    """Without its middle, since names differ at their ends; and without what no font or SVG can hold."""
    text = "".join(each if each.isprintable() or each.isspace() else "\N{REPLACEMENT CHARACTER}" for each in str(text))
    text = " ".join(text.split())
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-(limit // 2 - 1) :]}"


def percent(share: float) -> str:
    """Only certainty itself is written as 100%."""
    return ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def cell(value: Any, deviation: float = math.inf) -> str:
    """To three digits, or to as many more as tell apart the values of a column with that `deviation`."""
    if not isinstance(value, float | np.floating):
        return shortened(value, 40) or "–"
    number = float(value)
    if not math.isfinite(number):
        return "–"
    if number.is_integer() and abs(number) < 1e12:
        return f"{number:,.0f}" if abs(number) >= 10_000 else f"{number:.0f}"
    magnitude = math.floor(math.log10(abs(number)))
    last = min(magnitude, math.floor(math.log10(min(deviation * 3, abs(number))))) - 2
    return f"{number:.{max(-last, 0)}f}" if last > -9 and magnitude < 12 else f"{number:.{magnitude - last}e}"


def as_texts(rows: pd.DataFrame, deviation: pd.Series) -> pd.DataFrame:
    return rows.apply(lambda column: column.map(partial(cell, deviation=deviation.get(column.name, math.inf))))


def deviations(rows: pd.DataFrame) -> pd.Series:
    """Of the numeric columns. A constant one's is infinite, so that nothing stands out in it."""
    return rows.select_dtypes("number").std(ddof=0).where(lambda spread: spread > 0, np.inf)


def prose_columns(model: Model) -> list[str]:
    """Those that hold free text, which is shown as it is and not as a value."""
    return [each.name for each in getattr(model.config.preprocessing, "features", ()) if isinstance(each, Text)]


def standing_out(rows: pd.DataFrame, among: pd.DataFrame, count: int) -> list[list[tuple[str, str]]]:
    """For each of `rows`, the names and values of the cells that are farthest from what is usual `among` others."""
    spreads = deviations(among)
    oddness = ((rows[spreads.index] - among[spreads.index].mean()) / spreads).abs()
    oddness = oddness.reindex(columns=rows.columns, fill_value=1.0).fillna(-1)
    places = np.argsort(-oddness.to_numpy(), 1)[:, :count]
    spread_of = spreads.reindex(rows.columns, fill_value=np.inf).to_numpy()
    return [
        [(shortened(rows.columns[place], 40), cell(row[place], spread_of[place])) for place in own]
        for own, row in zip(places, rows.to_numpy(object), strict=True)
    ]
