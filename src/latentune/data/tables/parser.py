"""Numbers and dates as they are written: 45%, 30.9 kg, <0.01, 2:29.

How a column writes them is decided at `fit`, stored in the model, and used on every later file.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from latentune.data.tables.cells import Mark, as_text, decimal_mark, in_plain_characters, number
from latentune.deferred import pd

HOURS, SECONDS, CLOCK = "h:mm", "h:mm:ss", "h:mm AM"
#: The forms of a time, each with an example.
TIMES = {HOURS: "2:29", SECONDS: "1:02:11", CLOCK: "1:30 PM"}
PERCENT = "%"
CURRENCIES = frozenset("$€£¥₹")
MOST_WITHOUT_UNIT = 0.35

_TIME = re.compile(r"(?:(\d+) days?,? )?(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?")
_MEASURED = re.compile(
    r"([<>≤≥]=?)?\s*([^a-zA-Z]*?\d(?:[eE][+-]?\d+)?(?:%|\s*[$€£¥₹])?)\s*((?:°|[^\W\d_])[\w°/·^]{0,11})?"
)
_UNDETECTED = re.compile(r"< ?L?L?O[DQ]|< ?M?DL|B[DQ]L|BL[DQ]", re.IGNORECASE)
#: As accounts write a negative number, and as Excel reads one: (120) or 120-.
OWED = re.compile(r"\((\d[\d.,]*%?)\)|(\d[\d.,]*)-")
_PRICE = re.compile(r"([A-Z]{3}) (-?[\d.,]*[.,]\d\d)")

Factors = dict[str, float]
#: Which comes first in 01/02/2024.
Order = Literal["day", "month"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME_OF_DAY = r"(?:(?:T|,? )\d\d?:\d\d.*)?"
# 1.2.11 is a version.
_IN_EITHER_ORDER = re.compile(rf"(?!(?:\d\.\d\d?|\d\d\.\d)\.\d\d$)(\d\d?)([/.-])(\d\d?)\2((?:\d\d)?\d\d){_TIME_OF_DAY}")
_MONTH_GROUPS: dict[Order, int] = {"day": 3, "month": 1}
_MONTH_AND_YEAR = re.compile(rf"({_MONTH})[ -](\d\d)", re.IGNORECASE)
_IN_ONE_ORDER = re.compile(
    rf"(?:\d{{4}}([/.-])\d\d?\1\d\d?|(?:19|20)\d\d-[01]\d|\d\d[a-z]{{3}}\d{{4}}|"
    rf"(?:\w+, )?(?:\d\d?(?:st|nd|rd|th)?[ -])?{_MONTH}[ -]"
    rf"(?:\d\d?(?:st|nd|rd|th)?,? )?(?:\d\d)?\d\d){_TIME_OF_DAY}",
    re.IGNORECASE,
)
_WEEKDAY = re.compile(r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.IGNORECASE)
_YEAR_LAST = re.compile(r"^(\w{3} \d\d?) (\d\d:\d\d.*) (\d{4})$")
_ZONE_NAME = re.compile(r" ?(?:\([^)]+\)|\[[\w/+-]+\])$| [A-Z]{1,4}T$| [A-Z][a-z]+/[\w/]+$")
_FROM_GMT = re.compile(r" ?(?:GMT|UTC) ?([+-])(\d\d?):?(\d\d)?$")
#: Whether GMT+1 is an hour east of Greenwich, as people mean it, or west, as POSIX and pandas have it.
Ahead = Literal["east", "west"]
#: A year of two digits that would lie past this one is of the century before.
LAST_SHORT_YEAR = 2039


class Quantity(NamedTuple):
    """Its `form` is how it is written: its unit, its currency's sign, or one of the `TIMES`. A plain one has none."""

    value: float
    form: str = ""
    is_limit: bool = False

    @property
    def has_size(self) -> bool:
        """Zero and infinity are the same on every scale."""
        return self.value != 0 and math.isfinite(self.value)

    @property
    def unit(self) -> str:
        return HOURS if self.form in TIMES else "" if self.form in CURRENCIES else self.form


def quantity(cell: str, mark: str | None) -> Quantity | None:
    """A percentage is a fraction, as in a workbook. A value under a limit is half of it, and one over is the limit."""
    cell = in_plain_characters(cell)
    if (value := number(cell, mark)) is not None:
        return Quantity(value / 100, PERCENT) if cell.endswith("%") else Quantity(value, _currency(cell))
    if owed := OWED.fullmatch(cell):
        return quantity(f"-{owed[1] or owed[2]}", mark)
    if _UNDETECTED.fullmatch(cell):
        return Quantity(0, is_limit=True)
    if priced := _PRICE.fullmatch(cell):
        cell = f"{priced[2]} {priced[1]}"
    if time := _TIME.fullmatch(cell):
        days, hours, minutes, seconds = (float(part or 0) for part in time.groups()[:4])
        if time[5]:
            hours = hours % 12 + (12 if time[5] in "Pp" else 0)
        form = CLOCK if time[5] else SECONDS if time[1] or time[4] else HOURS
        return Quantity(24 * days + hours + minutes / 60 + seconds / 3600, form)
    measured = _MEASURED.fullmatch(cell)
    if not measured or (value := number(measured[2], mark)) is None:
        return None
    relation = measured[1] or ""
    if relation.startswith(("<", "≤")) and value > 0:
        value /= 2
    if measured[2].endswith("%"):
        return Quantity(value / 100, PERCENT, bool(relation))
    return Quantity(value, (measured[3] or "").casefold() or _currency(measured[2]), bool(relation))


def digits_of(cell: str) -> str:
    """Without a limit's sign, a unit, or the marks of a debt."""
    if owed := OWED.fullmatch(cell):
        return owed[1] or owed[2]
    measured = _MEASURED.fullmatch(in_plain_characters(cell))
    return measured[2] if measured else cell


def _currency(cell: str) -> str:
    return min(CURRENCIES.intersection(cell), default="")


@dataclass(frozen=True)
class Parser:
    """Once it has `factors`, other rows never change a cell's value. Where they contradict it, the cell is refused.

    `mark` is the decimal mark, in a file whose format suggests the `usual_mark`. `factors` bring each form that the
    column had to one scale; without them, every choice is taken from the file at hand. A form that it did not have, as
    45 in place of 45%, is given the larger of its two readings unless that passes the `ceiling`.
    """

    mark: Mark = None
    usual_mark: Mark = None
    factors: Factors | None = field(default=None, hash=False)
    ceiling: float | None = None
    percent: Literal["fraction", "as written"] = "fraction"
    typed_numbers: Literal["as typed", "as text"] = "as typed"

    def mark_in(self, shown: Mark, usual: Mark) -> Mark:
        """For a file whose cells have `shown` one, or not. None where 1,234 could be either of two numbers."""
        if self.factors is None:
            return shown or usual
        expected = self.mark if usual == self.usual_mark else None if self.mark == "," else usual
        is_contradicted = shown and expected is not None and shown != (expected or ".")
        return None if is_contradicted else shown or expected

    def reads_as_unfitted(self, chosen: Self) -> bool:
        """Whether it would give the same values as the unfitted parser gave, of a column in which that was `chosen`."""
        judges_single_cells = self.mark is None or (self.factors or {}).get(HOURS, 1) < 1
        return not judges_single_cells and replace(self, ceiling=None) == chosen

    def quantity(self, cell: str | float, mark: Mark) -> Quantity | None:
        if not isinstance(cell, str):
            value = number(as_text(cell), mark) if self.typed_numbers == "as text" else None
            return Quantity(cell if value is None else value)
        if self.percent == "as written" and (value := number(cell, mark)) is not None:
            return Quantity(value)
        is_left_to_the_cell = mark is None and self.factors is not None
        return quantity(cell, decimal_mark([digits_of(cell)]) if is_left_to_the_cell else mark)

    def factor(self, found: Quantity) -> float | None:
        """None for a form that cannot be brought to the column's scale, such as another unit."""
        known = self.factors or {}
        if self.may_be_minutes(found):
            return None
        if found.form in known:
            return known[found.form]
        if readings := self.readings(found.form):
            return readings[abs(found.value) * readings[0] > (self.ceiling or 0)]
        if found.form in TIMES or known.keys() & TIMES:
            return 1.0 if found.form in TIMES and known.keys() & TIMES else None
        is_other_currency = found.form in CURRENCIES and known.keys() & CURRENCIES
        return None if found.unit or is_other_currency else known.get("", 1.0)

    def may_be_minutes(self, found: Quantity) -> bool:
        """Excel takes 51:29 for hours and minutes, and saves it as 51:29:00."""
        is_too_long = found.form == SECONDS and (self.ceiling or 60) < found.value < 60
        return is_too_long and (self.factors or {}).get(HOURS, 1) < 1 and round(found.value * 3600) % 60 == 0

    def readings(self, form: str) -> tuple[float, float] | None:
        """The two factors that a new `form` may need, the larger first."""
        known = set(self.factors or ())
        if self.ceiling is None or form in known:
            return None
        if form == "" and PERCENT in known:
            return 1, 0.01
        if form == PERCENT and known == {""}:
            return 100, 1
        if form in (HOURS, SECONDS) and known & {HOURS, SECONDS}:
            return (1, 1 / 60) if form == HOURS else (60, 1)
        return None

    def factors_of(self, cells: Sequence[object], found: Sequence[Quantity | None], counts: Sequence[int]) -> Factors:
        """Of each form `found` in a column's distinct `cells`, which occur so often. One that is refused has none."""
        if self.factors is None:
            return _reconciled(cells, found, counts)
        votes = Counter[tuple[str, float]]()
        for each, count in zip(found, counts, strict=True):
            if each and each.has_size and (factor := self.factor(each)):
                votes[each.form, factor] += count
        return dict(vote for vote, _ in reversed(votes.most_common())) | self.factors

    def scaled(self, found: Quantity | None, factors: Factors) -> Quantity | None:
        """None where it is refused, since its form has no factor or it would have another by itself."""
        if not found or (not found.has_size and found.unit in ("", PERCENT)):
            return found
        factor = factors.get(found.form) if self.factors is None else self.factor(found)
        if factor is None or (found.has_size and factor != factors[found.form]):
            return None
        return found if factor == 1 else found._replace(value=found.value * factor)

    @property
    def example(self) -> str:
        """A made-up cell in the column's most common form."""
        form = next(iter(self.factors or ()), "")
        return {"": "1234.5", PERCENT: "45%", **TIMES}.get(form, f"12 {form}")


def _reconciled(cells: Sequence[object], found: Sequence[Quantity | None], counts: Sequence[int]) -> Factors:
    """By the column's own cells, in the light of one another."""
    units = Counter[str]()
    forms = Counter[tuple[str, str]]()
    for each, count in zip(found, counts, strict=True):
        if each and (each.value or each.unit not in ("", PERCENT)):
            forms[each.form, each.unit] += count
            units[each.unit] += count if each.value and not each.is_limit else 0
    factors: Factors = {}
    # 45 among 45% and 46% has only lost its sign. 0.45 among them is a workbook's own way.
    if units[PERCENT] and any(each and not each.unit and abs(each.value) > 1 for each in found):
        factors = {"": 0.01} if units[PERCENT] > units[""] else {PERCENT: 100}
    # Beside 1:02:11, 58:30 is minutes and seconds.
    if units[HOURS] and any(re.fullmatch(r"\d+:\d\d:(?!00$)[\d.]+", str(cell)) for cell in cells):
        factors[HOURS] = 1 / 60
    # Letters after only a few of the numbers, as in 8.3M or 1O, are no unit of the column's.
    has_no_unit = units[""] > MOST_WITHOUT_UNIT * units.total()
    return {
        form: factors.get(form if unit else "", 1.0)
        for (form, unit), _ in forms.most_common()
        if unit in ("", PERCENT) or not has_no_unit
    }


class DateForms(NamedTuple):
    """What a column's cells show of how its dates are written."""

    separators: set[str]  # the / of 01/02/2024; a date that can be in only one order, as 2024-02-01, has none
    fitting: list[Order]  # those in which no cell has a month past 12
    orders: list[Order]  # those that all the cells may be in; where the order matters to none, only one is given


def _plain_date(cell: str) -> str:
    """Without its weekday, or its zone's name: CST and its like stand for several zones, so the clock is read as is."""
    cell = " ".join(in_plain_characters(cell).split())
    if not any(map(str.isalpha, cell)):
        return cell
    cell = _YEAR_LAST.sub(r"\1 \3 \2", _WEEKDAY.sub("", cell)).replace(" at ", " ")
    return _ZONE_NAME.sub("", cell) if ":" in cell else cell


def looks_like_a_date(cell: str) -> bool:
    cell = _plain_date(cell)
    return bool(_IN_ONE_ORDER.fullmatch(cell) or _IN_EITHER_ORDER.fullmatch(cell))


def date_forms(cells: Iterable[str]) -> DateForms:
    found = [match for cell in cells if (match := _IN_EITHER_ORDER.fullmatch(_plain_date(cell)))]
    separators = {match[2] for match in found}
    fitting = [order for order, month in _MONTH_GROUPS.items() if all(int(match[month]) <= 12 for match in found)]
    short = [match for match in found if match[2] == "-" and len(match[4]) == 2]
    if len({match[1] for match in short}) < len({match[4] for match in short if int(match[4]) <= 31}):
        return DateForms(separators, fitting, [])  # 24-01-18 may start with its year
    # Where dates are written with points, the day comes first.
    is_open = any(match[2] != "." and match[1] != match[3] for match in found)
    return DateForms(separators, fitting, fitting if is_open else fitting[:1])


def days_in(cells: np.ndarray, order: Order, ahead: Ahead = "east") -> np.ndarray:
    """Since 1970: (n,), with NaN for what is no date."""
    texts = pd.Series([_spelt_out(cell, ahead) if looks_like_a_date(cell) else None for cell in cells], dtype=object)
    days = np.full(len(texts), np.nan)
    is_open = np.array([bool(text and _IN_EITHER_ORDER.fullmatch(text)) for text in texts], bool)
    for part, day_first in ((is_open, order == "day"), (~is_open, False)):
        dates = pd.to_datetime(texts[part], errors="coerce", format="mixed", dayfirst=day_first, utc=True)
        is_too_late = (dates.dt.year > LAST_SHORT_YEAR) & ~texts[part].str.contains(r"\d{4}", na=False)
        dates = dates.mask(is_too_late, dates - pd.DateOffset(years=100))
        days[part] = (dates - pd.Timestamp("1970-01-01", tz="UTC")) / pd.Timedelta(days=1)
    return days


def _spelt_out(cell: str, ahead: Ahead) -> str:
    """As pandas needs it. Feb-19 is how Excel shows a month of 2019."""
    cell = _plain_date(cell)
    if ahead == "east" and (zone := _FROM_GMT.search(cell)):
        return f"{cell[: zone.start()]} {zone[1]}{zone[2]:0>2}:{zone[3] or '00'}"
    return f"1 {cell.replace('-', ' ')}" if _MONTH_AND_YEAR.fullmatch(cell) else cell
