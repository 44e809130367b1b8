"""Cells as dates."""

import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

import numpy as np

from latentune.data.tables.cells import in_plain_characters
from latentune.deferred import pd

#: Which comes first in 01/02/2024.
Order = Literal["day", "month"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"(?:(?:T|,? )\d\d?:\d\d.*)?"
# 1.2.11 is a version.
_IN_EITHER_ORDER = re.compile(rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d$)(\d\d?)([/.-])(\d\d?)\2((?:\d\d)?\d\d){_TIME}")
_MONTH_GROUPS: dict[Order, int] = {"day": 3, "month": 1}
_MONTH_AND_YEAR = re.compile(rf"({_MONTH})[ -](\d\d)", re.IGNORECASE)
_IN_ONE_ORDER = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|(?:19|20)\d\d-[01]\d|\d\d[a-z]{{3}}\d{{4}}|"
    rf"(?:\w+, )?(?:\d\d?(?:st|nd|rd|th)?[ -])?{_MONTH}[ -]"
    rf"(?:\d\d?(?:st|nd|rd|th)?,? )?(?:\d\d)?\d\d){_TIME}",
    re.IGNORECASE,
)
#: A year of two digits that would lie past this one is of the century before.
LAST_SHORT_YEAR = 2039


class DateForms(NamedTuple):
    """What a column's cells show of how its dates are written."""

    separators: set[str]  # the / of 01/02/2024; a date that can be in only one order, as 2024-02-01, has none
    fitting: list[Order]  # those in which no cell has a month past 12
    orders: list[Order]  # those that all the cells may be in; where the order matters to none, only one is given


def looks_like_a_date(cell: str) -> bool:
    cell = in_plain_characters(cell)
    return bool(_IN_ONE_ORDER.fullmatch(cell) or _IN_EITHER_ORDER.fullmatch(cell))


def date_forms(cells: Iterable[str]) -> DateForms:
    found = [match for cell in cells if (match := _IN_EITHER_ORDER.fullmatch(in_plain_characters(cell)))]
    separators = {match[2] for match in found}
    fitting = [order for order, month in _MONTH_GROUPS.items() if all(int(match[month]) <= 12 for match in found)]
    short = [match for match in found if match[2] == "-" and len(match[4]) == 2]
    if len({match[1] for match in short}) < len({match[4] for match in short if int(match[4]) <= 31}):
        return DateForms(separators, fitting, [])  # 24-01-18 may start with its year
    # Where dates are written with points, the day comes first.
    is_open = any(match[2] != "." and match[1] != match[3] for match in found)
    return DateForms(separators, fitting, fitting if is_open else fitting[:1])


def days_in(cells: np.ndarray, order: Order) -> np.ndarray:
    """Since 1970: (n,), with NaN for what is no date."""
    texts = pd.Series([_spelt_out(cell) if looks_like_a_date(cell) else None for cell in cells], dtype=object)
    days = np.full(len(texts), np.nan)
    is_open = np.array([bool(text and _IN_EITHER_ORDER.fullmatch(text)) for text in texts], bool)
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
