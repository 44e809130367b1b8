"""A finished labelling as a workbook, with a frozen header, filters and marked statuses."""

import io
import re
import zipfile
from collections.abc import Collection
from copy import copy
from pathlib import Path
from typing import Any
from xml.sax.saxutils import escape

import numpy as np
import openpyxl
from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, KNOWN_TYPES
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter
from openpyxl.utils.cell import coordinate_to_tuple
from openpyxl.utils.datetime import to_excel

from latentune.data.hand_in.layout import Layout
from latentune.data.readers.cells import OUR_PREFIX
from latentune.data.readers.delimited import Delimited
from latentune.data.readers.pages import Page
from latentune.events import in_chunks
from latentune.files import PathLike, atomically

COLOURS = {"suspect": "F8CBAD", "novel": "D9D2E9", "unsure": "FFF2CC"}
WIDTH = 24
EXCEL_DIGITS = 15

_FORMULA_CELL = re.compile(r'<c r="([A-Z]+\d+)"([^>]*)>(<f[^>]*/>|<f[^>]*>[^<]*</f>)<v ?(?:/>|></v>)')


def write_workbook(layout: Layout, path: PathLike, page: Page | None, measured: Collection[str]) -> None:
    """Into a copy of the workbook that `page` is in, if any. Of a text file, the `measured` columns become numbers."""
    is_copy = bool(page and page.workbook)
    book = (
        openpyxl.load_workbook(io.BytesIO(page.workbook), rich_text=True) if page and is_copy else openpyxl.Workbook()
    )
    sheet = book[page.name] if page and is_copy else book.active
    for chunk in in_chunks(len(layout.rows), 500, "Writing"):
        for number in range(chunk.start, chunk.stop):
            row = layout.rows[number]
            for place in layout.our_places if is_copy else range(len(row)):
                if place < len(row) and (row[place] != "" or is_copy) and not (is_copy and number < layout.header_row):
                    is_number = number > layout.header_row and layout.names[place] in measured
                    mark = page.mark if is_number and isinstance(page, Delimited) else None
                    _put(sheet.cell(number + 1, place + 1), row[place], mark)
    _make_handy(sheet, layout, is_copy)
    with atomically(path) as staged:
        book.save(staged)
        if is_copy:
            _restore_results(staged, sheet.path.lstrip("/"), layout)


def _put(cell: Any, value: Any, mark: str | None) -> None:
    """Text stays text, unless it is a plain number with that decimal `mark`, which is then shown as it was typed."""
    if isinstance(cell, openpyxl.cell.MergedCell):
        return
    value = value.item() if isinstance(value, np.generic) else value
    is_too_long = isinstance(value, int) and abs(value) >= 10**EXCEL_DIGITS
    if (
        isinstance(value, KNOWN_TYPES)
        and not isinstance(value, str | bytes)
        and not is_too_long
        and not getattr(value, "tzinfo", None)
    ):
        cell.value = value
        return
    text = str(value)
    plain = mark and len(text) <= EXCEL_DIGITS and re.fullmatch(rf"-?(?:0|[1-9]\d*)(?:\{mark}(\d+))?", text)
    if plain and mark:
        cell.value = float(text.replace(mark, "."))
        if plain[1] and plain[1].endswith("0"):
            cell.number_format = f"0.{'0' * len(plain[1])}"
    else:
        cell.value = ILLEGAL_CHARACTERS_RE.sub("\N{REPLACEMENT CHARACTER}", text) or None
        cell.data_type = "s" if text else "n"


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


def _restore_results(path: Path, member: str, layout: Layout) -> None:
    """openpyxl keeps a formula and drops its result, so until Excel had saved it again the cell would read as empty."""

    def with_result(found: re.Match[str]) -> str:
        row, column = coordinate_to_tuple(found[1])
        cells = layout.rows[row - 1] if row <= len(layout.rows) else []
        value = cells[column - 1] if column <= len(cells) else ""
        kind = {str: "str", bool: "b"}.get(type(value), "n")
        if not isinstance(value, str | int | float):
            value = to_excel(value)
        stored = escape(str(int(value) if isinstance(value, bool) else value))
        return f'<c r="{found[1]}"{found[2]} t="{kind}">{found[3]}<v>{stored}</v>'

    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    parts[member] = _FORMULA_CELL.sub(with_result, parts[member].decode()).encode()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
