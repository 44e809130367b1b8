"""CSV, TSV, Excel and Parquet files as cells of text, read as people save them."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from latentune.data.readers.archives import check_expansion
from latentune.data.readers.cells import MISSING, column_key, decimal_mark, looks_numeric, number
from latentune.errors import LatentuneError, require_extra, some_of
from latentune.progress import notice

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
DELIMITERS = ",;\t|"
MOST_COLUMNS = 100_000
ROWS_SURVEYED = 200
SUMMARIES = {"total", "grand total", "sum", "mean", "average"}
# A spreadsheet would run text that starts so; an apostrophe in front keeps it text. Text that already has
# such apostrophes gets one more, so that reading can always take one off.
FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?$)([=+\-@\t\r]|#[A-Z/0]+[!?]?$)")

Rows = list[list[str]]


class Page(NamedTuple):
    rows: Rows
    name: str = ""
    usual_mark: str | None = "."  # semicolons go with either decimal mark, and tabs usually with a point


@dataclass(frozen=True)
class Sheet:
    """Cells under their headings. `lines` numbers the rows as a spreadsheet would."""

    columns: dict[str, Sequence[str]]
    lines: np.ndarray
    usual_mark: str | None

    def __getitem__(self, name: str) -> Sequence[str]:
        return next(cells for heading, cells in self.columns.items() if column_key(heading) == column_key(name))

    def decimal_mark(self) -> str | None:
        every = max(1, len(self.lines) * len(self.columns) // 20_000)
        return decimal_mark(cell for cells in self.columns.values() for cell in cells[::every]) or self.usual_mark


def read_sheet(path: Path, required: Sequence[str] = (), expected: Sequence[str] = ()) -> Sheet:
    """The header is the first row with all the `required` names, or else the first full row. Above it is a title.

    Of several worksheets, one whose header has an `expected` name is preferred, and then the longest.
    """
    pages = [page for page in read_pages(path) if any(map(any, page.rows))]
    needed, hoped = ({column_key(name) for name in names} for names in (required, expected))
    found = [(page, top) for page in pages if (top := _header_row(page.rows, needed, hoped)) is not None]
    if not found:
        wanted = f" of two or more columns, with {some_of(required)}" if required else ""
        cause = f"It starts with {some_of(next(filter(any, pages[0].rows)))}." if pages else "It is empty."
        raise LatentuneError(f"{path} needs a header row{wanted}. {cause}")
    page, top = max(found, key=lambda each: (bool(hoped & _keys(each[0].rows[each[1]])), len(each[0].rows)))
    if len(pages) > 1:
        notice(f"Reading only the worksheet '{page.name}' of {path}.")
    header = page.rows[top]
    if not required and not hoped & _keys(header) and _holds_measurements(header):
        notice(f"{path} seems to have no header, so its columns are called x0, x1 and so on.")
        return _sheet(path, [f"x{column}" for column in range(len(header))], page, top)
    below = [row for row in page.rows[top + 1 : top + ROWS_SURVEYED] if any(row)]
    if not required and below and all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below):
        header = ["", *header]  # R leaves out the heading of its row names
    return _sheet(path, header, page, top + 1)


def _keys(row: list[str]) -> set[str]:
    return {column_key(cell) for cell in row if cell}


def _header_row(rows: Rows, needed: set[str], hoped: set[str]) -> int | None:
    rows = rows[:ROWS_SURVEYED]
    if needed:
        return next((top for top, row in enumerate(rows) if needed <= _keys(row) and len(_keys(row)) > 1), None)
    # An empty first heading counts, since pandas and R leave it so.
    filled = [sum(map(bool, row[1:])) + any(row) for row in rows]
    widest_yet = [top for top in range(len(rows)) if filled[top] > max([1, *filled[:top]])]
    if named := [top for top in widest_yet if hoped & _keys(rows[top]) and not looks_numeric(rows[top][0])]:
        return max(named, key=lambda top: (len(hoped & _keys(rows[top])), filled[top] > max(filled) / 2))
    return next(top for top, count in enumerate(filled) if count >= min(0.75 * max(filled), max(2, max(filled) - 1)))


def _holds_measurements(row: list[str]) -> bool:
    """Numbers in rising or falling order are headings: wavelengths, years, or pandas' 0, 1, 2."""
    cells = [cell for cell in row if looks_numeric(cell)]
    words = [cell for cell in row if cell.casefold() not in MISSING and not looks_numeric(cell)]
    if len(cells) <= len(words):
        return False
    mark = decimal_mark(cells) or "."
    steps = np.diff(np.array([number(cell, mark) for cell in cells], dtype=float))
    in_order = bool((steps > 0).all() or (steps < 0).all())
    return not (in_order and (len(cells) > 7 or all(map(str.isdigit, cells))))


def _sheet(path: Path, header: list[str], page: Page, first: int) -> Sheet:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise LatentuneError(f"{path} has more than one column called {some_of(repeated)}. Rename one.")
    kept, lines, width = [], [], len(header)
    for line, row in enumerate(page.rows[first:], first + 1):
        if any(row[width:]):
            raise LatentuneError(
                f"{path}, row {line}: more cells than the header has. Put quotes round text with a separator."
            )
        if any(row) and row != header:
            kept.append(row[:width] + [""] * (width - len(row)))
            lines.append(line)
    if len(kept) > 2 and kept[-1][0].casefold() in SUMMARIES and all(row[0] != kept[-1][0] for row in kept[:-1]):
        notice(f"{path}, row {lines.pop()}: leaving out '{kept.pop()[0]}', which sums up the others.")
    columns: dict[str, Sequence[str]] = {}
    for place, (name, cells) in enumerate(zip(header, zip(*kept, strict=True) if kept else [()] * width, strict=True)):
        is_index = not name and not place and len(set(cells)) == len(cells)
        if name:
            columns[name] = cells
        elif is_index and "id" not in _keys(header) and list(cells) != list(map(str, range(len(cells)))):
            columns["id"] = cells
        elif any(cells) and not is_index:
            notice(f"{path}: leaving out column {place + 1}, which has no heading.")
    return Sheet(columns, np.array(lines, dtype=int), page.usual_mark)


def read_pages(path: Path) -> list[Page]:
    """One for each worksheet."""
    if not path.is_file():
        raise LatentuneError(f"There is no file {path}. Give a table: {', '.join(TABLE_SUFFIXES)}.")
    try:
        if path.suffix.lower() == ".parquet":
            frame = read_parquet(path)
            return [Page(_as_text([list(frame.columns), *frame.astype(object).to_numpy().tolist()]))]
        if path.suffix.lower() == ".xlsx":
            require_extra("openpyxl", "excel")
            check_expansion(path)
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
            return [Page(_plain(_as_text(frame.to_numpy().tolist())), name) for name, frame in sheets.items()]
        return [_split(path, _decode(path.read_bytes()))]
    except LatentuneError:
        raise
    except (ValueError, KeyError, OSError, zipfile.BadZipFile, ParseError, csv.Error) as error:
        raise LatentuneError(f"Cannot read the table {path} ({error}). Save it again as CSV.") from error


def read_parquet(path: Path) -> pd.DataFrame:
    require_extra("pyarrow", "parquet")
    try:
        return pd.read_parquet(path, dtype_backend="numpy_nullable")
    except (ValueError, OSError) as error:
        raise LatentuneError(f"Cannot read the table {path} ({error}). Save it again.") from error


def check_width(place: object, columns: int) -> None:
    if columns > MOST_COLUMNS:
        raise LatentuneError(
            f"{place} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Put each item in a row of its own."
        )


def _plain(rows: Rows) -> Rows:
    """Stripped, and without the apostrophes that kept text from being a formula."""
    return [[c[1:] if c[:1] == "'" and FORMULA.match(c) else c for c in map(str.strip, row)] for row in rows]


def _split(path: Path, text: str) -> Page:
    def rows(delimiter: str) -> Any:
        return csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)

    def evenness(delimiter: str) -> tuple[int, bool]:
        """How many rows have the usual width. A comma loses a tie, since it may be a decimal mark."""
        try:
            widths = Counter(len(row) for _, row in zip(range(ROWS_SURVEYED), rows(delimiter), strict=False))
        except csv.Error:
            widths = Counter()
        return max((count for width, count in widths.items() if width > 1), default=0), delimiter != ","

    delimiter = max(DELIMITERS, key=evenness)
    check_width(
        path, 1 + max((line.count(delimiter) for line in re.split(r"[\r\n]", text, maxsplit=20)[:20]), default=0)
    )
    split = list(rows(delimiter))
    if text.count('"') % 2 and split[-1] and "\n" in split[-1][-1].strip():
        raise LatentuneError(f"{path}, row {len(split)}: a quote is opened and never closed. Close it.")
    page = _plain([[], *split[1:]] if text.startswith("sep=") else split)
    return Page(page, usual_mark={";": None, "\t": ""}.get(delimiter, ".") if any(len(row) > 1 for row in page) else "")


def _as_text(rows: list[list[Any]]) -> Rows:
    return [["" if pd.isna(cell) is True else str(cell) for cell in row] for row in rows]


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16")
    if b"\0" in raw[:200]:
        return raw.decode("utf-16-le" if raw[1::2].count(0) > raw[::2].count(0) else "utf-16-be")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        notice("The table is not UTF-8, so it is read as Western European. Save it as UTF-8 if its text looks wrong.")
        return raw.decode("cp1252")
