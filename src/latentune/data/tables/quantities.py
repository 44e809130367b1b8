"""Numbers with something said of them: 45%, 30.9 kg, <0.01, 2:29."""

import re
from typing import NamedTuple

from latentune.data.tables.cells import in_plain_characters, number

HOURS, SECONDS, CLOCK = "h:mm", "h:mm:ss", "h:mm AM"
#: The forms of a time, each with an example.
TIMES = {HOURS: "2:29", SECONDS: "1:02:11", CLOCK: "1:30 PM"}
PERCENT = "%"
CURRENCIES = frozenset("$€£¥₹")

_TIME = re.compile(r"(?:(\d+) days?,? )?(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?")
_MEASURED = re.compile(r"([<>≤≥]=?)?\s*([^a-zA-Z]*?\d(?:[eE][+-]?\d+)?%?)\s*((?:°|[^\W\d_])[\w°/·^]{0,11})?")
_UNDETECTED = re.compile(r"< ?L?L?O[DQ]|< ?M?DL|B[DQ]L|BL[DQ]", re.IGNORECASE)
_PRICE = re.compile(r"([A-Z]{3}) (-?[\d.,]*[.,]\d\d)")


class Quantity(NamedTuple):
    """Its `form` is how it is written: its unit, its currency's sign, or one of the `TIMES`. A plain one has none."""

    value: float
    form: str = ""
    is_limit: bool = False

    @property
    def unit(self) -> str:
        return HOURS if self.form in TIMES else "" if self.form in CURRENCIES else self.form


def quantity(cell: str, mark: str | None) -> Quantity | None:
    """A percentage is a fraction, as in a workbook. A value under a limit is half of it, and one over is the limit."""
    cell = in_plain_characters(cell)
    if (value := number(cell, mark)) is not None:
        return Quantity(value / 100, PERCENT) if cell.endswith("%") else Quantity(value, _currency(cell))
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
    return Quantity(value, (measured[3] or "").casefold(), bool(relation))


def digits_of(cell: str) -> str:
    """Without a limit's sign or a unit."""
    measured = _MEASURED.fullmatch(in_plain_characters(cell))
    return measured[2] if measured else cell


def _currency(cell: str) -> str:
    return min(CURRENCIES.intersection(cell), default="")
