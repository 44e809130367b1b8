"""From a file of any kind of table, Excel's and LibreOffice's workbooks among them, to a `Sheet`."""

import csv
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from latentune.data.tables.cells import column_key
from latentune.data.tables.pages import Grid, Page, Rows
from latentune.io.readers.archives import check_expansion
from latentune.io.readers.delimited import Delimited, read_text
from latentune.io.readers.frames import parse_json, read_parquet, sheet_of_frame
from latentune.io.readers.headers import header_at, header_row, keys_of
from latentune.io.readers.sheets import Sheet, sheet_on
from latentune.messages import LatentuneError, notice, some_of

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".tab", *JSON_SUFFIXES)
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
READ_SUFFIXES = (*TEXT_SUFFIXES, *WORKBOOK_SUFFIXES, ".parquet")
#: A worksheet is held as a rectangle, at about 50 bytes a cell however empty.
MOST_EMPTY_CELLS = 10_000_000

_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')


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
    """Reads JSON or Parquet. Returns None for the other formats, whose header has to be searched for."""
    with _reading(path):
        if suffix_of(path) in JSON_SUFFIXES:
            return parse_json(path, read_text(path, encoding).content.decode())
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
    path: Path,
    required: Sequence[Sequence[str]] = (),
    expected: Sequence[str] = (),
    encoding: str | None = None,
    label: str | None = None,
) -> Sheet:
    """Reads a table whose header has a name from each of `required`. Those and `expected` columns stay text.

    Of several worksheets, one with labels under the heading `label` is preferred, then one whose header has an
    `expected` name, and then the longest.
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

    def merit(page: Page, top: int) -> tuple[int, ...]:
        keys = keys_of(page.head[top])
        is_usable = bool(required or keys - special)  # ids and labels alone describe no items
        has_labels = label is not None and _has_labels(page.head[top:], column_key(label), special)
        return is_usable, has_labels, bool(keys & special), page.length

    page, top = max(found, key=lambda each: merit(*each))
    if len(pages) > 1:
        notice(f"Reading only the worksheet '{page.name}' of {path}.")
    return sheet_on(path, page, header_at(path, page.head, top, special, may_name_rows=not required), special)


def _has_labels(rows: Rows, key: str, special: set[str]) -> bool:
    """Whether there are labels under the heading `key`. A codebook, which lists each once and has no ids, has none."""
    keys = list(map(column_key, rows[0]))
    if key not in keys:
        return False
    place = keys.index(key)
    cells = [row[place] for row in rows[1:] if place < len(row) and any(row)]
    return any(cells) and (len(set(cells)) < len(cells) or len(special.intersection(keys)) > 1)


def read_workbook(path: Path) -> list[Page]:
    """The workbook's visible worksheets."""
    if zipfile.is_zipfile(path):
        check_expansion(path)
        _check_reach(path)
    content = path.read_bytes() if path.suffix.lower() in (".xlsx", ".xlsm") else b""
    try:
        with CalamineWorkbook.from_path(path) as book:
            shown = [sheet for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            names = [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
            return [_grid(book.get_sheet_by_name(name), content) for name in names]
    except CalamineError as error:
        raise LatentuneError(f"Cannot read the workbook {path} ({error}). Save it again, or as CSV.") from error


def _grid(sheet: CalamineSheet, workbook: bytes) -> Grid:
    rows = sheet.to_python(skip_empty_area=False)
    # Only downwards: across columns, a merged cell is a title, a heading or a remark.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return Grid(rows, sheet.name, workbook)


def _check_reach(path: Path) -> None:
    """Refuses a worksheet with a cell so far out that the empty ones before it would fill the memory."""
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member.filename):
                continue
            allowed = MOST_EMPTY_CELLS + member.file_size // 10
            with archive.open(member) as content:
                declared = _DIMENSION.findall(content.read(4096))
            # What it declares counts cells that have only a format, and those cost nothing.
            if _area(declared) > allowed and _area(filled := _FILLED_CELL.findall(archive.read(member))) > allowed:
                farthest = b"".join(max(filled, key=lambda cell: _area([cell]))).decode()
                raise LatentuneError(
                    f"{path} has something in cell {farthest}, beyond the limit of {MOST_EMPTY_CELLS:,} empty cells. "
                    "Delete the rows and columns outside the table, or save it as CSV."
                )


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    """The area of the rectangle from A1 that holds the `cells`, each a column's letters and a row's number."""
    letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in cells), default=0)
