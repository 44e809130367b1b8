"""Small tables of text, such as labels and results: read as people save them, and written safely."""

import codecs
import csv
import io
import re
import zipfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from latentune.errors import LatentuneError, require_extra, some_of
from latentune.files import PathLike, atomically, check_output

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet")
DELIMITERS = ",;\t|"
# A spreadsheet would run text that starts so; an apostrophe in front keeps it text. Text that already has
# such apostrophes gets one more, so that reading can always take one off.
FORMULA = re.compile(r"'*(?![+-]\d+(\.\d+)?$)[=+\-@\t\r]")

Rows = list[list[str]]


@dataclass(frozen=True)
class Sheet:
    """Cells as text, under lower-case column names. `lines` numbers the rows as a spreadsheet would."""

    columns: dict[str, list[str]]
    lines: list[int]


def read_sheet(path: Path, required: Sequence[str]) -> Sheet:
    """The header is the first row that has all the `required` names; anything above it is a title."""
    if not path.is_file():
        raise LatentuneError(f"There is no file {path}. Give a table with the columns {some_of(required)}.")
    readings = _readings(path)
    for rows in readings:
        for top, row in enumerate(rows):
            header = [cell.strip().lower() for cell in row]
            if set(required) <= set(header) and sum(map(bool, header)) > 1:
                return _sheet(path, header, rows[top + 1 :], first_line=top + 2)
    first = max((next(filter(any, rows), []) for rows in readings), key=len, default=[])
    raise LatentuneError(
        f"{path} needs a header row of two or more columns, with {some_of(required)}. "
        + (f"It starts with {some_of(first)}." if first else "It is empty.")
    )


def _sheet(path: Path, header: list[str], rows: Rows, first_line: int) -> Sheet:
    if repeated := {name for name in header if name and header.count(name) > 1}:
        raise LatentuneError(f"{path} has more than one column called {some_of(repeated)}. Rename one.")
    sheet = Sheet({name: [] for name in header if name}, [])
    for line, row in enumerate(rows, first_line):
        cells = [cell.strip() for cell in row]
        if not any(cells) or [cell.lower() for cell in cells] == header:
            continue
        if any(cells[len(header) :]):
            raise LatentuneError(
                f"{path}, row {line}: more cells than the header has. Put quotes round text with a separator."
            )
        sheet.lines.append(line)
        for name, cell in zip(header, cells + [""] * len(header), strict=False):
            if name:
                sheet.columns[name].append(cell[1:] if cell[:1] == "'" and FORMULA.match(cell) else cell)
    return sheet


def _readings(path: Path) -> list[Rows]:
    """The ways the file might be read: one for each worksheet, or for each separator."""
    try:
        if path.suffix.lower() == ".xlsx":
            require_extra("openpyxl", "excel")
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
            return [_as_text(frame.to_numpy().tolist()) for frame in sheets.values()]
        if path.suffix.lower() == ".parquet":
            require_extra("pyarrow", "parquet")
            frame = pd.read_parquet(path, dtype_backend="numpy_nullable")
            rows = _as_text([list(frame.columns), *frame.astype(object).to_numpy().tolist()])
            # Parquet's text is stored bare, so it must not lose an apostrophe of its own when read.
            return [[list(map(_escaped, row)) for row in rows]]
        text = _decode(path.read_bytes())
    except LatentuneError:
        raise
    except (ValueError, KeyError, OSError, zipfile.BadZipFile) as error:
        raise LatentuneError(f"Cannot read the table {path} ({error}). Save it again as CSV.") from error
    readings = [_split(text, delimiter) for delimiter in DELIMITERS]
    if text.count('"') % 2:
        for rows in readings:
            if rows and rows[-1] and "\n" in rows[-1][-1].strip():
                raise LatentuneError(f"{path}, row {len(rows)}: a quote is opened and never closed. Close it.")
    return readings


def _split(text: str, delimiter: str) -> Rows:
    try:
        return list(csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []


def _as_text(rows: list[list[Any]]) -> Rows:
    return [["" if pd.isna(cell) else str(cell) for cell in row] for row in rows]


def _decode(raw: bytes) -> str:
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return raw.decode("utf-16")
    if b"\0" in raw[:200]:
        return raw.decode("utf-16-le" if raw[1::2].count(0) > raw[::2].count(0) else "utf-16-be")
    try:
        return raw.decode("utf-8-sig")
    except UnicodeDecodeError:
        return raw.decode("cp1252")


def check_table_output(path: PathLike, force: bool) -> None:
    suffix = Path(path).suffix.lower()
    if suffix not in TABLE_SUFFIXES:
        raise LatentuneError(f"Cannot write a table to {path}. End its name in {', '.join(TABLE_SUFFIXES)}.")
    if suffix == ".xlsx":
        require_extra("openpyxl", "excel")
    if suffix == ".parquet":
        require_extra("pyarrow", "parquet")
    check_output(path, force)


def _escaped(cell: str) -> str:
    return f"'{cell}" if FORMULA.match(cell) else cell


def inert(table: pd.DataFrame) -> pd.DataFrame:
    """The table with no cell that a spreadsheet would run."""
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    return table.assign(**{n: table[n].map(_escaped) for n in text})


def write_table(table: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    check_table_output(path, force)
    suffix = Path(path).suffix.lower()
    with atomically(path) as staged:
        if suffix == ".parquet":
            table.to_parquet(staged, index=False)
        elif suffix == ".xlsx":
            with staged.open("wb") as file:
                inert(table).to_excel(file, index=False, engine="openpyxl")
        else:
            inert(table).to_csv(staged, index=False, sep="\t" if suffix == ".tsv" else ",", errors="replace")
