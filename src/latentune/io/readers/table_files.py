"""From a file of any kind of table to a `Sheet`."""

import csv
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd

from latentune.data.tables.cells import column_key
from latentune.data.tables.pages import Grid, Page
from latentune.io.readers.delimited import Delimited, read_text
from latentune.io.readers.frames import parse_json_lines, read_parquet, sheet_of_frame
from latentune.io.readers.headers import header_at, header_row, keys_of
from latentune.io.readers.sheets import Sheet, sheet_on
from latentune.io.readers.workbooks import WORKBOOK_SUFFIXES, read_workbook
from latentune.messages import LatentuneError, notice, some_of

JSON_SUFFIXES = (".jsonl", ".ndjson")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", *JSON_SUFFIXES)
READ_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")


def suffix_of(path: Path) -> str:
    """The file's suffix, or for gzipped text, the suffix before `.gz`."""
    inner = Path(path.stem).suffix.lower()
    return inner if path.suffix.lower() == ".gz" and inner in TEXT_SUFFIXES else path.suffix.lower()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise LatentuneError(f"There is no file {path}. Give a table: {', '.join(READ_SUFFIXES)}.")
    try:
        yield
    except LatentuneError:
        raise
    except (ValueError, OSError, EOFError, zipfile.BadZipFile, zlib.error, csv.Error) as error:
        raise LatentuneError(f"Cannot read the table {path} ({error}). Save it again, or as CSV.") from error


def read_frame_file(path: Path, encoding: str | None) -> pd.DataFrame | None:
    """Reads JSON Lines or Parquet. Returns None for the other formats, whose header has to be searched for."""
    with _reading(path):
        if suffix_of(path) in JSON_SUFFIXES:
            return parse_json_lines(path, read_text(path, encoding).content.decode())
        return read_parquet(path) if suffix_of(path) == ".parquet" else None


def read_pages(path: Path, encoding: str | None = None) -> list[Page]:
    """The file's pages that are not empty: a workbook's worksheets, or else a single one."""
    frame = read_frame_file(path, encoding)
    with _reading(path):
        if frame is not None:
            pages: list[Page] = [Grid([list(frame), *frame.to_numpy(object, na_value="").tolist()])]
        elif suffix_of(path) in WORKBOOK_SUFFIXES:
            pages = read_workbook(path)
        else:
            pages = [Delimited(path, read_text(path, encoding))]
    return [page for page in pages if any(map(any, page.head))]


def read_sheet(
    path: Path, required: Sequence[Sequence[str]] = (), expected: Sequence[str] = (), encoding: str | None = None
) -> Sheet:
    """Reads a table whose header has a name from each of `required`. Those and `expected` columns stay text.

    Of several worksheets, one whose header has an `expected` name is preferred, and then the longest.
    """
    needed = [set(map(column_key, names)) for names in required]
    special = set(map(column_key, expected)).union(*needed)
    if (frame := read_frame_file(path, encoding)) is not None:
        sheet = sheet_of_frame(frame, str(path), special)
        if all(names & keys_of(list(sheet.columns)) for names in needed):
            return sheet
    pages = read_pages(path, encoding)
    found = [(page, top) for page in pages if (top := header_row(page.head, needed, special)) is not None]
    if not found:
        wanted = f" of two or more columns, with {some_of(names[0] for names in required)}" if required else ""
        cause = f"It starts with {some_of(next(filter(any, pages[0].head)))}." if pages else "It is empty."
        raise LatentuneError(f"{path} needs a header row{wanted}. {cause}")
    page, top = max(found, key=lambda each: (bool(special & keys_of(each[0].head[each[1]])), each[0].length))
    if len(pages) > 1:
        notice(f"Reading only the worksheet '{page.name}' of {path}.")
    return sheet_on(path, page, header_at(path, page.head, top, special, may_name_rows=not required), special)
