"""CSV, TSV, Excel and Parquet files as rows of text, read as people save them."""

import codecs
import csv
import io
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError

import pandas as pd

from latentune.data.readers.archives import check_expansion
from latentune.errors import LatentuneError, require_extra
from latentune.events import notice

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
DELIMITERS = ",;\t|"
MOST_COLUMNS = 100_000
ROWS_SURVEYED = 200
# A spreadsheet would run text that starts so; an apostrophe in front keeps it text. Text that already has
# such apostrophes gets one more, so that reading can always take one off.
FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?$)([=+\-@\t\r]|#[A-Z/0]+[!?]?$)")

Rows = list[list[str]]


class Page(NamedTuple):
    rows: Rows
    name: str = ""
    usual_mark: str | None = "."  # semicolons go with either decimal mark, and tabs usually with a point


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
