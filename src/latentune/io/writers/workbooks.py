"""A finished labelling as a workbook, with a frozen header, filters and marked statuses."""

import io
import re
import zipfile
from copy import copy
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.utils.datetime import to_excel

from latentune.data.tables.cells import OUR_PREFIX
from latentune.data.tables.pages import Page
from latentune.files import PathLike, atomically
from latentune.io.writers.layout import Layout
from latentune.messages import in_chunks, notice

COLOURS = {"suspect": "F8CBAD", "novel": "D9D2E9", "unsure": "FFF2CC"}
WIDTH = 24
EXCEL_DIGITS = 15

_FORMULA_CELL = re.compile(r'<c r="([A-Z]+\d+)"([^>]*)>(<f[^>]*/>|<f[^>]*>[^<]*</f>)<v ?(?:/>|></v>)')


def write_workbook(layout: Layout, path: PathLike, page: Page | None) -> None:
    """Writes `layout` into a copy of the workbook that `page` came from, or else into a new one."""
    source = page.workbook if page else b""
    book = openpyxl.load_workbook(io.BytesIO(source), rich_text=True) if source else openpyxl.Workbook()
    sheet = book[page.name] if page and source else book.active
    if source:
        _mention_losses(source)
        _make_room(sheet, layout)
    first = layout.header_row if source else 0
    for chunk in in_chunks(len(layout.rows) - first, 500, "Writing"):
        for number in range(first + chunk.start, first + chunk.stop):
            for place, value in enumerate(layout.rows[number]):
                if layout.is_new(number, place) if source else (value != ""):
                    _put(sheet.cell(number + 1, place + 1), value)
    _make_handy(sheet, layout, is_copy=bool(source))
    with atomically(path) as staged:
        book.save(staged)
        if source:
            _restore_results(staged, book, source)


def columns_taken(page: Page) -> int:
    """The number of columns up to the last that holds a formula, which may look empty."""
    if not page.workbook:
        return 0
    book = openpyxl.load_workbook(io.BytesIO(page.workbook), read_only=True)
    book[page.name].reset_dimensions()
    return max((cell.column for row in book[page.name].rows for cell in row if cell.data_type == "f"), default=0)


def _mention_losses(source: bytes) -> None:
    with zipfile.ZipFile(io.BytesIO(source)) as archive:
        parts = (archive.read(name) for name in archive.namelist() if re.match("xl/(drawings|worksheets)/", name))
        has_extras = any(b"<xdr:sp " in part or b"sparklineGroup" in part for part in parts)
        if has_extras or "xl/vbaProject.bin" in archive.namelist():
            notice("The copy of the workbook lacks its shapes, text boxes, sparklines and macros.")


def _make_room(sheet: Any, layout: Layout) -> None:
    """Our columns must be neither merged nor hidden."""
    ours = {place + 1 for place in layout.our_places}
    for merged in list(sheet.merged_cells.ranges):
        if merged.max_row > layout.header_row and ours.intersection(range(merged.min_col, merged.max_col + 1)):
            sheet.unmerge_cells(merged.coord)
    for letter, columns in list(sheet.column_dimensions.items()):
        if columns.min and columns.min in ours:
            del sheet.column_dimensions[letter]
        elif columns.min and columns.min < min(ours) <= columns.max:
            columns.max = min(ours) - 1


def _put(cell: Any, value: Any) -> None:
    """Text stays text, and a decimal shows as it was typed."""
    value = value.item() if isinstance(value, np.generic) else value
    is_too_long = isinstance(value, int) and abs(value) >= 10**EXCEL_DIGITS
    fits_excel = isinstance(value, KNOWN_TYPES) and not is_too_long and not getattr(value, "tzinfo", None)
    if isinstance(value, str | bytes) or not fits_excel:
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", str(value)) or None
        cell.data_type = "s" if cell.value else "n"
        return
    cell.value = value
    if isinstance(value, Decimal) and (decimals := str(value).partition(".")[2]).endswith("0"):
        cell.number_format = f"0.{'0' * len(decimals)}"


def _make_handy(sheet: Any, layout: Layout, is_copy: bool) -> None:
    top = layout.header_row + 1
    bottom = int(layout.item_rows.max()) + 1
    for place in layout.our_places if is_copy else range(len(layout.names)):
        heading = sheet.cell(top, place + 1)
        heading.font = copy(sheet.cell(top, 1).font) if is_copy else Font(bold=True)
        if place in layout.our_places:
            sheet.column_dimensions[get_column_letter(place + 1)].width = WIDTH
    sheet.freeze_panes = sheet.freeze_panes or f"A{top + 1}"
    if not sheet.tables:  # Excel takes a filter that overlaps a table for damage
        sheet.auto_filter.ref = f"A{top}:{get_column_letter(len(layout.names))}{bottom}"
    status = get_column_letter(layout.names.index(f"{OUR_PREFIX}status") + 1)
    for name, colour in COLOURS.items():
        rule = CellIsRule("equal", [f'"{name}"'], fill=PatternFill(fill_type="solid", bgColor=colour))
        sheet.conditional_formatting.add(f"{status}{top + 1}:{status}{bottom}", rule)


def _restore_results(path: Path, book: Any, source: bytes) -> None:
    """openpyxl keeps a formula and drops its result, so until Excel had saved it again the cell would read as empty."""
    results = cache(lambda: openpyxl.load_workbook(io.BytesIO(source), data_only=True))

    def with_result(title: str, found: re.Match[str]) -> str:
        value = results()[title][found[1]].value
        value = "" if value is None else value
        kind = {str: "str", bool: "b"}.get(type(value), "n")
        if not isinstance(value, str | int | float):
            value = to_excel(value)
        stored = escape(str(int(value) if isinstance(value, bool) else value))
        return f'<c r="{found[1]}"{found[2]} t="{kind}">{found[3]}<v>{stored}</v>'

    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    for sheet in book.worksheets:
        member = sheet.path.lstrip("/")
        parts[member] = _FORMULA_CELL.sub(partial(with_result, sheet.title), parts[member].decode()).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
