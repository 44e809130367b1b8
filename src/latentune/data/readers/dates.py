"""Cells as dates."""

import re
from typing import Literal

import numpy as np
import pandas as pd

from latentune.data.readers.cells import in_plain_characters

#: Which comes first in 01/02/2024.
Order = Literal["day", "month"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:(?:T|,? )\d\d?:\d\d.*)?"
_IN_EITHER_ORDER = re.compile(rf"(\d\d?)([/.-])(\d\d?)\2(?:\d\d)?\d\d{_TIME}")
_IN_ONE_ORDER = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|(?:19|20)\d\d-[01]\d|(?:\w+, )?(?:\d\d?(?:st|nd|rd|th)?[ -])?{_MONTH}[ -]"
    rf"(?:\d\d?(?:st|nd|rd|th)?,? )?(?:\d\d)?\d\d){_TIME}",
    re.IGNORECASE,
)
EPOCH = pd.Timestamp("1970-01-01", tz="UTC")


def looks_like_a_date(cell: str) -> bool:
    cell = in_plain_characters(cell)
    return bool(_IN_ONE_ORDER.fullmatch(cell) or _IN_EITHER_ORDER.fullmatch(cell))


def possible_orders(cells: np.ndarray) -> list[Order]:
    """Those in which all of the `cells` can be dates. Where the order matters to none, only one is given."""
    found = [match for cell in cells if (match := _IN_EITHER_ORDER.fullmatch(in_plain_characters(cell)))]
    orders: list[Order] = []
    if all(int(match[3]) <= 12 for match in found):
        orders.append("day")
    if all(int(match[1]) <= 12 for match in found):
        orders.append("month")
    # Where dates are written with points, the day comes first.
    return orders if any(match[2] != "." and match[1] != match[3] for match in found) else orders[:1]


def is_in_either_order(cell: str) -> bool:
    return bool(_IN_EITHER_ORDER.fullmatch(in_plain_characters(cell)))


def days_in(cells: np.ndarray, order: Order) -> np.ndarray:
    """Since 1970: (n,), with NaN for what is no date."""
    texts = pd.Series([in_plain_characters(cell) if looks_like_a_date(cell) else None for cell in cells], dtype=object)
    days = np.full(len(texts), np.nan)
    is_open = texts.map(is_in_either_order, na_action="ignore").eq(True).to_numpy()
    for part, day_first in ((is_open, order == "day"), (~is_open, False)):
        dates = pd.to_datetime(texts[part], errors="coerce", format="mixed", dayfirst=day_first, utc=True)
        days[part] = (dates - EPOCH) / pd.Timedelta(days=1)
    return days
