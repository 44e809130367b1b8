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
from typing import Any
from xml.etree.ElementTree import ParseError

import numpy as np
import pandas as pd

from latentune.data.readers.archives import check_expansion
from latentune.data.readers.cells import column_key, decimal_mark, looks_numeric, number
from latentune.errors import LatentuneError, require_extra, some_of
from latentune.progress import notice

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
DELIMITERS = ",;\t|"
MOST_COLUMNS = 100_000
ROWS_SURVEYED = 200
# A spreadsheet would run text that starts so; an apostrophe in front keeps it text. Text that already has
# such apostrophes gets one more, so that reading can always take one off.
FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?$)[=+\-@\t\r]")

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    """Cells under their headings. `lines` numbers the rows as a spreadsheet would."""

    columns: dict[str, Sequence[str]]
    lines: np.ndarray

    def __getitem__(self, name: str) -> Sequence[str]:
        return next(cells for heading, cells in self.columns.items() if column_key(heading) == column_key(name))

    def decimal_mark(self) -> str | None:
        every = max(1, len(self.lines) * len(self.columns) // 20_000)
        return decimal_mark(cell for cells in self.columns.values() for cell in cells[::every])


def read_sheet(path: Path, required: Sequence[str] = (), expected: Sequence[str] = ()) -> Sheet:
    """The header is the first row with all the `required` names, or any `expected` one, or else the first full row.

    Anything above it is a title.
    """
    pages = read_pages(path)
    needed, hoped = ({column_key(name) for name in names} for names in (required, expected))
    for rows in pages:
        for top, row in enumerate(rows[:ROWS_SURVEYED]):
            keys = {column_key(cell) for cell in row} - {""}
            if len(keys) > 1 and (needed <= keys if needed else hoped & keys):
                return _sheet(path, row, rows, top + 1)
    rows = max(pages, key=len, default=[])
    if required or not any(map(any, rows)):
        first = next(filter(any, rows), [])
        wanted = f" of two or more columns, with {some_of(required)}" if required else ""
        found = f"It starts with {some_of(first)}." if first else "It is empty."
        raise LatentuneError(f"{path} needs a header row{wanted}. {found}")
    # The first heading does not count, since pandas and R leave it empty.
    filled = [sum(map(bool, row[1:])) + any(row) for row in rows[:ROWS_SURVEYED]]
    top = next(line for line, count in enumerate(filled) if count >= 0.75 * max(filled))
    if _holds_measurements(rows[top]):
        notice(f"{path} seems to have no header, so its columns are called x0, x1 and so on.")
        return _sheet(path, [f"x{column}" for column in range(len(rows[top]))], rows, top)
    return _sheet(path, rows[top], rows, top + 1)


def _holds_measurements(row: list[str]) -> bool:
    """Numbers in rising or falling order are headings: wavelengths, years, or pandas' 0, 1, 2."""
    cells = [cell for cell in row if cell]
    if not all(map(looks_numeric, cells)):
        return False
    mark = decimal_mark(cells) or "."
    steps = np.diff(np.array([number(cell, mark) for cell in cells], dtype=float))
    in_order = bool((steps > 0).all() or (steps < 0).all())
    return not (in_order and (len(cells) > 7 or all(map(str.isdigit, cells))))


def _sheet(path: Path, header: list[str], rows: Rows, first: int) -> Sheet:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise LatentuneError(f"{path} has more than one column called {some_of(repeated)}. Rename one.")
    kept, lines, width = [], [], len(header)
    for line, row in enumerate(rows[first:], first + 1):
        if any(row[width:]):
            raise LatentuneError(
                f"{path}, row {line}: more cells than the header has. Put quotes round text with a separator."
            )
        if any(row) and row != header:
            kept.append(row[:width] + [""] * (width - len(row)))
            lines.append(line)
    columns = zip(header, zip(*kept, strict=True) if kept else [()] * width, strict=True)
    return Sheet({name: cells for name, cells in columns if name}, np.array(lines, dtype=int))


def read_pages(path: Path) -> list[Rows]:
    """One for each worksheet, with the cells stripped."""
    if not path.is_file():
        raise LatentuneError(f"There is no file {path}. Give a table: {', '.join(TABLE_SUFFIXES)}.")
    try:
        if path.suffix.lower() == ".parquet":
            frame = read_parquet(path)
            return [_as_text([list(frame.columns), *frame.astype(object).to_numpy().tolist()])]
        if path.suffix.lower() == ".xlsx":
            require_extra("openpyxl", "excel")
            check_expansion(path)
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
            pages = [_as_text(frame.to_numpy().tolist()) for frame in sheets.values()]
        else:
            pages = [_split(path, _decode(path.read_bytes()))]
    except LatentuneError:
        raise
    except (ValueError, KeyError, OSError, zipfile.BadZipFile, ParseError, csv.Error) as error:
        raise LatentuneError(f"Cannot read the table {path} ({error}). Save it again as CSV.") from error
    return [[[_plain(cell) for cell in row] for row in rows] for rows in pages]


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


def _plain(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell


def _split(path: Path, text: str) -> Rows:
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
        path, 1 + max((line.count(delimiter) for line in text.split("\n", 20)[:20]), default=0) * ("\n" in text)
    )
    split = list(rows(delimiter))
    if text.count('"') % 2 and split[-1] and "\n" in split[-1][-1].strip():
        raise LatentuneError(f"{path}, row {len(split)}: a quote is opened and never closed. Close it.")
    return [[], *split[1:]] if text.startswith("sep=") else split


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
        return raw.decode("cp1252")
