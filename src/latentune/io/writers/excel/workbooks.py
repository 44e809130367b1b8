"""A new workbook, with a frozen header, filters and marked statuses."""

import datetime
import io
import math
import re
from decimal import Decimal
from typing import Any

import numpy as np
import openpyxl
from openpyxl.cell.cell import KNOWN_TYPES, WriteOnlyCell
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font, PatternFill
from openpyxl.utils import get_column_letter

from latentune.io.writers.layout import Layout
from latentune.messages import in_chunks

COLOURS = {"suspect": "FFF8CBAD", "novel": "FFD9D2E9", "unsure": "FFFFF2CC"}
WIDTH = 24
EXCEL_DIGITS = 15
EXCEL_FIRST_YEAR = 1900

# What XML cannot hold, and text that would pass for the escape of such a character.
_TO_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def as_stored(text: str) -> str:
    """With Excel's own escapes, such as _x000B_ for a vertical tab."""
    return _TO_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def area(layout: Layout, left: int = 0, right: int | None = None, top: int | None = None) -> str:
    """A range such as A1:K61, down to the last item. By default it is the whole table, with its header."""
    right = len(layout.names) - 1 if right is None else right
    top = layout.header_row if top is None else top
    return f"{get_column_letter(left + 1)}{top + 1}:{get_column_letter(right + 1)}{layout.last_row + 1}"


def new_workbook(layout: Layout) -> bytes:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Sheet1")
    sheet.freeze_panes = f"A{layout.header_row + 2}"
    sheet.auto_filter.ref = area(layout)
    for place in layout.our_places.values():
        sheet.column_dimensions[get_column_letter(place + 1)].width = WIDTH
    if (status := layout.our_places.get("status")) is not None:
        for name, colour in COLOURS.items():
            rule = CellIsRule("equal", [f'"{name}"'], fill=PatternFill(fill_type="solid", bgColor=colour))
            sheet.conditional_formatting.add(area(layout, status, status, layout.header_row + 1), rule)
    for chunk in in_chunks(len(layout.rows), 500, "Writing"):
        for number in range(chunk.start, chunk.stop):
            cells = [_cell(sheet, value) for value in layout.rows[number]]
            for heading in cells if number == layout.header_row else ():
                heading.font = Font(bold=True)
            sheet.append(cells)
    content = io.BytesIO()
    book.save(content)
    return content.getvalue()


def _cell(sheet: Any, value: Any) -> Any:
    """Text stays text, a number keeps all its digits, and a decimal shows as it was typed."""
    value = value.item() if isinstance(value, np.generic) else value
    cell = WriteOnlyCell(sheet)
    if not _is_typed_in_excel(value):
        cell.value = as_stored(str(value)) or None
        cell.data_type = "s" if cell.value else "n"
    elif isinstance(value, float):
        cell.value = repr(value)  # openpyxl would keep only 16 digits
        cell.data_type = "n"
    else:
        cell.value = value
    if isinstance(value, Decimal) and (decimals := str(value).partition(".")[2]).endswith("0"):
        cell.number_format = f"0.{'0' * len(decimals)}"
    return cell


def _is_typed_in_excel(value: Any) -> bool:
    if isinstance(value, int):
        return abs(value) < 10**EXCEL_DIGITS
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, datetime.date) and value.year < EXCEL_FIRST_YEAR:
        return False
    return isinstance(value, KNOWN_TYPES) and not isinstance(value, str | bytes) and not getattr(value, "tzinfo", None)
