"""Excel's and LibreOffice's workbooks."""

import re
import zipfile
from pathlib import Path

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from latentune.data.tables.pages import Grid, Page
from latentune.io.readers.archives import check_expansion
from latentune.messages import LatentuneError

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
#: A worksheet is held as a rectangle, at about 50 bytes a cell however empty.
MOST_EMPTY_CELLS = 10_000_000

_DIMENSION = re.compile(rb'<dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>(?!</c>)')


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
