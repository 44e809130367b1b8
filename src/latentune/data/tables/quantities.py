"""Numbers with something said of them: 45%, 30.9 kg, <0.01, 2:29."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from latentune.data.tables.cells import in_plain_characters, number

HOURS = "h:mm"
PERCENT = "%"
MOST_WITHOUT_UNIT = 0.35

_TIME = re.compile(r"(?:(\d+) days?,? )?(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?")
_MEASURED = re.compile(r"([<>≤≥]=?)?\s*([^a-zA-Z]*?\d(?:[eE][+-]?\d+)?%?)\s*((?:°|[^\W\d_])[\w°/·^]{0,11})?")
_UNDETECTED = re.compile(r"< ?L?L?O[DQ]|< ?M?DL|B[DQ]L|BL[DQ]", re.IGNORECASE)
_PRICE = re.compile(r"([A-Z]{3}) (-?[\d.,]*[.,]\d\d)")


class Quantity(NamedTuple):
    value: float
    unit: str = ""
    is_limit: bool = False


def quantity(cell: str, mark: str | None) -> Quantity | None:
    """A percentage is a fraction, as in a workbook. A value under a limit is half of it, and one over is the limit."""
    cell = in_plain_characters(cell)
    if (value := number(cell, mark)) is not None:
        return Quantity(value / 100, PERCENT) if cell.endswith("%") else Quantity(value)
    if _UNDETECTED.fullmatch(cell):
        return Quantity(0, is_limit=True)
    if priced := _PRICE.fullmatch(cell):
        cell = f"{priced[2]} {priced[1]}"
    if time := _TIME.fullmatch(cell):
        days, hours, minutes, seconds = (float(part or 0) for part in time.groups()[:4])
        if time[5]:
            hours = hours % 12 + (12 if time[5] in "Pp" else 0)
        return Quantity(24 * days + hours + minutes / 60 + seconds / 3600, HOURS)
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


def reconciled(cells: Sequence[object], found: list[Quantity | None], counts: Sequence[int]) -> list[Quantity | None]:
    """What was `found` in a column's distinct `cells`, which occur so often, in the light of one another."""
    units = Counter[str]()
    for each, count in zip(found, counts, strict=True):
        if each and each.value and not each.is_limit:
            units[each.unit] += count
    # 45 among 45% and 46% has only lost its sign. 0.45 among them is a workbook's own way.
    if units[PERCENT] and any(each and not each.unit and abs(each.value) > 1 for each in found):
        factors = {"": 0.01} if units[PERCENT] > units[""] else {PERCENT: 100}
        found = [each and each._replace(value=each.value * factors.get(each.unit, 1)) for each in found]
    # Beside 1:02:11, 58:30 is minutes and seconds.
    if units[HOURS] and any(re.fullmatch(r"\d+:\d\d:(?!00$)[\d.]+", str(cell)) for cell in cells):
        is_short = [bool(re.fullmatch(r"\d+:\d\d", str(cell))) for cell in cells]
        found = [q._replace(value=q.value / 60) if q and short else q for q, short in zip(found, is_short, strict=True)]
    # Letters after only a few of the numbers, as in 8.3M or 1O, are no unit of the column's.
    if units[""] > MOST_WITHOUT_UNIT * units.total():
        return [each if each and each.unit in ("", PERCENT) else None for each in found]
    return found
