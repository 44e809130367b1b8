"""Numbers with something said of them: 45%, 30.9 kg, <0.01, 2:29."""

import re
from typing import NamedTuple

from latentune.data.readers.cells import in_plain_characters, number

HOURS = "h:mm"

_TIME = re.compile(r"(?:(\d+) days?,? )?(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?(?: ?([AaPp])[Mm])?")
_MEASURED = re.compile(r"([<>≤≥]=?)?\s*([^a-zA-Z]*?\d(?:[eE][+-]?\d+)?%?)\s*((?:°|[^\W\d_])[\w°/·^]{0,11})?")


class Quantity(NamedTuple):
    value: float
    unit: str = ""
    is_limit: bool = False


def quantity(cell: str, mark: str | None) -> Quantity | None:
    """A percentage is a fraction, as in a workbook. A value under a limit is half of it, and one over is the limit."""
    cell = in_plain_characters(cell)
    if (value := _plain(cell, mark)) is not None:
        return Quantity(value)
    if time := _TIME.fullmatch(cell):
        days, hours, minutes, seconds = (float(part or 0) for part in time.groups()[:4])
        if time[5]:
            hours = hours % 12 + (12 if time[5] in "Pp" else 0)
        return Quantity(24 * days + hours + minutes / 60 + seconds / 3600, HOURS)
    measured = _MEASURED.fullmatch(cell)
    if not measured or (value := _plain(measured[2], mark)) is None:
        return None
    relation = measured[1] or ""
    if relation.startswith(("<", "≤")) and value > 0:
        value /= 2
    return Quantity(value, measured[3] or "", bool(relation))


def digits_of(cell: str) -> str:
    """Without a limit's sign or a unit."""
    measured = _MEASURED.fullmatch(in_plain_characters(cell))
    return measured[2] if measured else cell


def _plain(cell: str, mark: str | None) -> float | None:
    value = number(cell, mark)
    return value / 100 if value is not None and cell.endswith("%") else value
