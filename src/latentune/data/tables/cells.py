"""A table's cells as numbers and categories, however they are spelt."""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from typing import Any, Literal

import numpy as np

from latentune.deferred import pd

#: A decimal mark. An empty one is a point that is only assumed, and None is unknown.
Mark = Literal[".", ",", ""] | None

MISSING = {
    *("", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "-nan", "nat", "null", "missing", "nd", "n.d."),
    *("?", ".", "-", "--", "–", "—", "#div/0!", "#value!", "#num!", "#null!", "#ref!", "#name?", "\\n"),
}
#: Missing among numbers, but a fair name for a category.
MISSING_AMONG_NUMBERS = {"none", "unknown"}
#: Of the columns that `--full` adds. They are never read, so that our guesses never pass for the user's labels.
OUR_PREFIX = "latentune_"
TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "0.0"), False),
}
# A spreadsheet would run text that starts so; an apostrophe in front keeps it text. Text that already has
# such apostrophes gets one more, so that reading can always take one off.
FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?$)([=+\-@\t\r]|#[A-Z/0]+[!?]?$)")

#: Soft hyphens, spaces of no width, and marks of direction. Joiners are not among them, since some scripts need them.
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, *range(0x202A, 0x202F), *range(0x2060, 0x206A), 0xFEFF], "")
_FULL_WIDTH = {0xFEE0 + code: chr(code) for code in range(0x21, 0x7F)}
_PLAIN_CHARACTERS = _FULL_WIDTH | _INVISIBLE | {0x2212: "-", ord("∞"): "inf"}
#: How programs built for Windows print what is infinite or not a number: 1.#INF, -1.#IND00, 1.#J, -nan(ind).
_NOT_FINITE = re.compile(r"[+-]?(1[.,]#[A-Z$]+0*([eE]\+0+)?|(?i:nan\(\w*\)))")
_SIGNS = re.compile(r"(?:^|(?<=^[+-]))[$€£¥₹]\s*|\s*[%$€£¥₹]$|(?<=\d)[\s'’](?=\d{3}(?!\d))")  # noqa: RUF001
_OWED = re.compile(r"\(([$€£¥₹].*|.*[$€£¥₹]|[\d.,]*\d[.,]\d\d)\)")
_COMMA_DECIMAL = re.compile(
    r"[+-]?(0,\d+|\d{4,},\d+|\d*,(\d{1,2}|\d{4,})|\d{1,3}(\.\d{3})+,\d+|\d,\d+(?=[eE]))([eE].*)?"
)
_POINT_DECIMAL = re.compile(
    r"[+-]?(0\.\d+|\d{4,}\.\d+|\d*\.(\d{1,2}|\d{4,})|\d{1,3}(,\d{3})+\.\d+|\d{1,3}(,\d{3}){2,})"
)
_GROUPED = {mark: re.compile(rf"[+-]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+([.,]\d+)?") for mark in ".,"}


def as_text(cell: Any) -> str:
    """A cell of any type, as a spreadsheet would show it with no format."""
    if isinstance(cell, str):
        return cell
    if isinstance(cell, bytes):
        return cell.decode(errors="replace")
    if pd.isna(cell) is True:
        return ""
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell)


def trimmed(text: str) -> str:
    """Stripped, and without the apostrophe that kept it from being a formula."""
    text = text.strip()
    return text[1:] if text[:1] == "'" and FORMULA.match(text) else text


def tidied(cells: np.ndarray, trim: Callable[[str], str] = trimmed) -> np.ndarray:
    """Cells (N,) of any types as floats if all are typed as numbers, and else as floats and trimmed text."""
    if cells.dtype.kind == "f":
        return cells
    if pd.api.types.infer_dtype(cells) in ("floating", "integer", "mixed-integer-float"):
        return cells.astype(float)
    codes, distinct = pd.factorize(cells)
    own = [float(cell) if type(cell) in (int, float) else trim(as_text(cell)) for cell in distinct]
    return np.array([*own, ""], dtype=object)[codes]


def visible(text: str) -> str:
    """Equal for texts that look the same: with accents composed, single plain spaces, and nothing invisible."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text.translate(_INVISIBLE)).strip().strip("\u200c\u200d")
    return " ".join(text.split())


def in_plain_characters(text: str) -> str:
    """Without full-width forms, invisible characters, or the typesetter's minus."""
    return text if text.isascii() else text.translate(_PLAIN_CHARACTERS)


def _bare(cell: str) -> str:
    cell = in_plain_characters(cell)
    return _SIGNS.sub("", f"-{cell[1:-1]}" if _OWED.fullmatch(cell) else cell)


def decimal_mark(cells: Iterable[object]) -> Mark:
    """The mark that most of the telling texts use. None if none tells, as 1,234 and 1.234 do not."""
    texts = [_bare(cell) for cell in cells if isinstance(cell, str)]
    commas = len(list(filter(_COMMA_DECIMAL.fullmatch, texts)))
    points = len(list(filter(_POINT_DECIMAL.fullmatch, texts)))
    return "," if commas > points else "." if points else None


def number(cell: str, mark: str | None) -> float | None:
    """None if `cell` is not a number, or might be either of two."""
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


def is_missing(cell: str) -> bool:
    return cell.casefold() in MISSING or (("#" in cell or "(" in cell) and bool(_NOT_FINITE.fullmatch(cell)))


def is_filled(cell: str) -> bool:
    """Whether it is more than a placeholder for a number."""
    return not is_missing(cell) and cell.casefold() not in MISSING_AMONG_NUMBERS


def missing_spellings(cells: Collection[str]) -> set[str]:
    """Of a column's distinct `cells`, those that stand for no value."""
    missing = set(filter(is_missing, cells))
    others = set(cells) - missing
    if "+" in others:
        missing -= {"-", "--"}
    if others and all(re.fullmatch("[A-Z]{2}", cell) for cell in others):
        missing -= {"NA", "ND"}  # North America or North Dakota, among their like
    return missing


def looks_numeric(cell: str) -> bool:
    return number(cell, ".") is not None or number(cell, ",") is not None


def spelling_key(cell: str) -> str:
    """Equal for a text in any case and spacing, and for a number however it is written."""
    value = number(cell, ".")
    return " ".join(unicodedata.normalize("NFC", cell).casefold().split()) if value is None else repr(value)


def category_key(cell: str) -> str:
    """Equal for two spellings of one category."""
    key = spelling_key(in_plain_characters(cell)).removesuffix(" 00:00:00")
    return key[:-1] if re.search(r"[^\W\d][.。]$", key) else key


def is_ours(name: str) -> bool:
    return name.casefold().startswith(OUR_PREFIX)


def column_key(name: str) -> str:
    """Equal for two spellings of one heading."""
    return visible(name).casefold().replace(" ", "").replace("_", "")
