"""Cells as dates."""

import re
from collections.abc import Iterable
from typing import Literal

import numpy as np

from latentune.data.tables.cells import in_plain_characters
from latentune.deferred import pd

#: Which comes first in 01/02/2024.
Order = Literal["day", "month"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:(?:T|,? )\d\d?:\d\d.*)?"
# 1.2.11 is a version.
_IN_EITHER_ORDER = re.compile(rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d$)(\d\d?)([/.-])(\d\d?)\2((?:\d\d)?\d\d){_TIME}")
_MONTH_AND_YEAR = re.compile(rf"({_MONTH})[ -](\d\d)", re.IGNORECASE)
_IN_ONE_ORDER = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|(?:19|20)\d\d-[01]\d|\d\d[a-z]{{3}}\d{{4}}|"
    rf"(?:\w+, )?(?:\d\d?(?:st|nd|rd|th)?[ -])?{_MONTH}[ -]"
    rf"(?:\d\d?(?:st|nd|rd|th)?,? )?(?:\d\d)?\d\d){_TIME}",
    re.IGNORECASE,
)
#: A year of two digits that would lie past this one is of the century before.
LAST_SHORT_YEAR = 2039


def looks_like_a_date(cell: str) -> bool:
    cell = in_plain_characters(cell)
    return bool(_IN_ONE_ORDER.fullmatch(cell) or _IN_EITHER_ORDER.fullmatch(cell))


def possible_orders(cells: Iterable[str]) -> list[Order]:
    """Those in which all of the `cells` can be dates. Where the order matters to none, only one is given."""
    found = [match for cell in cells if (match := _IN_EITHER_ORDER.fullmatch(in_plain_characters(cell)))]
    short = [match for match in found if match[2] == "-" and len(match[4]) == 2]
    if len({match[1] for match in short}) < len({match[4] for match in short if int(match[4]) <= 31}):
        return []  # 24-01-18 may start with its year
    orders: list[Order] = []
    if all(int(match[3]) <= 12 for match in found):
        orders.append("day")
    if all(int(match[1]) <= 12 for match in found):
        orders.append("month")
    # Where dates are written with points, the day comes first.
    return orders if any(match[2] != "." and match[1] != match[3] for match in found) else orders[:1]


def separator_of(cell: str) -> str:
    """The / of 01/02/2024. A date that can be in only one order, as 2024-02-01, has none."""
    match = _IN_EITHER_ORDER.fullmatch(in_plain_characters(cell))
    return match[2] if match else ""


def fits(cell: str, order: Order) -> bool:
    """Whether its month, in that order, is at most 12."""
    match = _IN_EITHER_ORDER.fullmatch(in_plain_characters(cell))
    return not match or int(match[3 if order == "day" else 1]) <= 12


def days_in(cells: np.ndarray, order: Order) -> np.ndarray:
    """Since 1970: (n,), with NaN for what is no date."""
    texts = pd.Series([_spelt_out(cell) if looks_like_a_date(cell) else None for cell in cells], dtype=object)
    days = np.full(len(texts), np.nan)
    is_open = np.array([bool(text and separator_of(text)) for text in texts], bool)
    for part, day_first in ((is_open, order == "day"), (~is_open, False)):
        dates = pd.to_datetime(texts[part], errors="coerce", format="mixed", dayfirst=day_first, utc=True)
        is_too_late = (dates.dt.year > LAST_SHORT_YEAR) & ~texts[part].str.contains(r"\d{4}", na=False)
        dates = dates.mask(is_too_late, dates - pd.DateOffset(years=100))
        days[part] = (dates - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return days


def _spelt_out(cell: str) -> str:
    """Feb-19 is how Excel shows a month of 2019."""
    cell = in_plain_characters(cell)
    return f"1 {cell.replace('-', ' ')}" if _MONTH_AND_YEAR.fullmatch(cell) else cell
