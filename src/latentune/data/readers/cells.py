"""Reading a table's cells as numbers, however they are spelt."""

import re
import unicodedata
from collections.abc import Collection, Iterable

MISSING = {
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "missing", "nd", "n.d."),
    *("?", ".", "-", "--", "–", "—", "#div/0!", "#value!", "#num!", "#null!", "\\n"),
}
#: Missing among numbers, but a fair name for a category.
MISSING_AMONG_NUMBERS = {"none", "unknown"}

_UNITS = re.compile(r"^[$€£]\s*|\s*[%$€£]$|(?<=\d)[\s'’](?=\d{3}(?!\d))")  # noqa: RUF001
_COMMA_DECIMAL = re.compile(
    r"[+-]?(0,\d+|\d{4,},\d+|\d*,(\d{1,2}|\d{4,})|\d{1,3}(\.\d{3})+,\d+|\d,\d+(?=[eE]))([eE].*)?"
)
_POINT_DECIMAL = re.compile(
    r"[+-]?(0\.\d+|\d{4,}\.\d+|\d*\.(\d{1,2}|\d{4,})|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})"
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ".,"}


def _bare(cell: str) -> str:
    return _UNITS.sub("", cell.replace("\N{MINUS SIGN}", "-"))


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that most of the telling cells use. None if no cell tells, as 1,234 and 1.234 do not."""
    commas = points = 0
    for cell in map(_bare, cells):
        commas += bool(_COMMA_DECIMAL.fullmatch(cell))
        points += bool(_POINT_DECIMAL.fullmatch(cell))
    return "," if commas > points else "." if points else None


def number(cell: str, mark: str | None) -> float | None:
    """None if `cell` is not a number, or might be either of two. An empty `mark` is a point that is only assumed."""
    cell = _bare(cell)
    if mark is None and _GROUPED["."].fullmatch(cell):
        return None
    if mark:
        thousands = "." if mark == "," else ","
        if _GROUPED[thousands].fullmatch(cell):
            cell = cell.replace(thousands, "")
        cell = cell.replace(mark, ".")
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        return None


def missing_spellings(cells: Collection[str]) -> set[str]:
    """Of a column's distinct `cells`, those that stand for no value."""
    missing = {cell for cell in cells if cell.casefold() in MISSING}
    others = set(cells) - missing
    if "+" in others:
        missing -= {"-", "--"}
    if others and all(re.fullmatch("[A-Z]{2}", cell) for cell in others):
        missing -= {"NA", "ND"}  # North America or North Dakota, among their like
    return missing


def looks_numeric(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def category_key(cell: str) -> str:
    """Equal for two spellings of one category."""
    value = number(cell, ".")
    return " ".join(unicodedata.normalize("NFC", cell).casefold().split()) if value is None else repr(value)


def column_key(name: str) -> str:
    """Equal for two spellings of one heading."""
    return re.sub(r"[\s_]+", "", unicodedata.normalize("NFC", name).casefold())
