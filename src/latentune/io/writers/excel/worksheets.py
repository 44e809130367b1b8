"""Our cells in a copy of the user's workbook.

They are put into the worksheet's XML. A library that loads and saves a workbook writes every cell anew, and so rounds
numbers, drops the results of formulas, and loses whatever it does not know.
"""

import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from xml.etree.ElementTree import Element, SubElement
from xml.parsers.expat import ExpatError

from openpyxl.formula.translate import Translator, TranslatorError
from openpyxl.utils import column_index_from_string, get_column_letter
from openpyxl.worksheet.cell_range import CellRange

from latentune.io.writers.excel.packages import Package, child
from latentune.io.writers.excel.views import make_handy
from latentune.io.writers.excel.workbooks import as_stored
from latentune.io.writers.layout import Layout
from latentune.io.writers.tables import EXCEL_COLUMNS
from latentune.messages import LatentuneError, counted, in_chunks, some_of

BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")


@contextmanager
def copying(name: str) -> Iterator[None]:
    try:
        yield
    except LatentuneError:
        raise
    except (zipfile.BadZipFile, ExpatError, TranslatorError, KeyError, ValueError) as error:
        raise LatentuneError(
            f"Cannot copy the workbook {name} ({error}). Save it again, or end the output's name in .csv."
        ) from error


class Worksheet:
    """The worksheet called `name`. Rows and columns count from 1, as in the file."""

    def __init__(self, workbook: bytes, name: str) -> None:
        self._package = Package(workbook)
        self._book = self._package.edited(self._package.workbook)
        self._name = name
        entry = {each.get("name"): each for each in self._book.iterfind("sheets/sheet")}[name]
        [link] = (value for key, value in entry.items() if key.endswith(":id"))
        self._part = self._package.linked(self._package.workbook, "worksheet")[link]
        self._root = self._package.edited(self._part)
        self._rows = _numbered(child(self._root, "sheetData"))
        self._merged = {each: CellRange(each.attrib["ref"]) for each in self._root.iterfind("mergeCells/mergeCell")}

    def columns_taken(self, top: int, bottom: int) -> int:
        """The last column that holds anything in those rows. A formula or an error may look empty."""
        cells = (cell for number, row in self._rows.items() if top <= number <= bottom for cell in row.findall("c"))
        remarks = [
            merged.max_col
            for merged in self._merged.values()
            if merged.min_row <= bottom and merged.max_row >= top and merged.max_col < EXCEL_COLUMNS
            if len(self._cells(merged.min_row).get(merged.min_col, ()))
        ]
        return max([0, *remarks, *(_column(cell) for cell in cells if len(cell))])

    def fill_in(self, layout: Layout) -> list[str]:
        """Writes our cells, and says what the copy has lost."""
        written = self._unmerged(layout)
        self._check_arrays(written)
        replaced = self._formulas_at(written)
        if replaced:
            self._unshare(replaced)
            self._package.remove("calcChain")  # which lists the formulas, and which Excel rebuilds
        numbers = sorted(written)
        for chunk in in_chunks(len(numbers), 500, "Writing"):
            for number in numbers[chunk]:
                self._put(number, {column: layout.rows[number - 1][column - 1] for column in written[number]})
        self._style_headings(layout)
        for size in self._root.findall("dimension"):
            corner = CellRange(min_col=1, min_row=1, max_col=len(layout.names), max_row=len(layout.rows))
            size.set("ref", corner.union(CellRange(size.attrib["ref"])).coord)
        make_handy(self._package, self._part, self._name, layout)
        child(self._book, "calcPr", BEFORE_CALCULATION).set("fullCalcOnLoad", "1")  # a formula may read our cells
        losses = ["it lacks the workbook's macros."] if self._package.remove_macros() else []
        if replaced:
            cells = some_of(cell.get("r") for cell in replaced)
            losses.append(f"labels took the place of {counted(len(replaced), 'formula')}, in {cells}.")
        return losses

    def saved(self) -> bytes:
        return self._package.saved()

    def _cells(self, number: int) -> dict[int, Element]:
        return {_column(cell): cell for cell in self._rows[number].findall("c")} if number in self._rows else {}

    def _unmerged(self, layout: Layout) -> dict[int, list[int]]:
        """The columns to write in each row. A merged range among them is split, and a label in it is then repeated."""
        written = {row + 1: [place + 1 for place in places] for row, places in layout.written.items()}
        for element, merged in self._merged.items():
            rows = [row for row in range(merged.min_row, min(merged.max_row, len(layout.rows)) + 1) if row in written]
            if any(merged.min_col <= column <= merged.max_col for row in rows for column in written[row]):
                child(self._root, "mergeCells").remove(element)
                for row in rows:
                    if row > merged.min_row and layout.rows[row - 1][merged.min_col - 1] != "":
                        written[row].append(merged.min_col)
        for ranges in self._root.findall("mergeCells"):
            ranges.set("count", str(len(ranges)))
            if not len(ranges):
                self._root.remove(ranges)
        return written

    def _check_arrays(self, written: dict[int, list[int]]) -> None:
        for formula in self._root.iter("f"):
            if formula.get("t") == "array" and (cells := CellRange(formula.attrib["ref"])).size != CellRange("A1").size:
                columns = (column for row in range(cells.min_row, cells.max_row + 1) for column in written.get(row, ()))
                if any(cells.min_col <= column <= cells.max_col for column in columns):
                    raise LatentuneError(
                        f"Cannot write labels into {cells} of the worksheet '{self._name}', which one formula fills. "
                        "Paste those cells as values, or end the output's name in .csv."
                    )

    def _formulas_at(self, written: dict[int, list[int]]) -> list[Element]:
        return [
            cell
            for number, columns in written.items()
            for cell in self._rows.get(number, ())
            if cell.find("f") is not None and _column(cell) in columns
        ]

    def _unshare(self, replaced: list[Element]) -> None:
        """Only the first cell of a formula that was filled down has its text. If it goes, the others need theirs."""
        formulas = {cell.attrib["r"]: child(cell, "f") for cell in replaced}
        firsts = {f.get("si"): Translator(f"={f.text}", at) for at, f in formulas.items() if f.get("si") and f.text}
        for cell in self._root.iter("c") if firsts else ():
            for formula in cell.findall("f"):
                if first := firsts.get(formula.get("si")):
                    formula.text = first.translate_formula(cell.attrib["r"])[1:]
                    formula.attrib.clear()

    def _put(self, number: int, values: dict[int, Any]) -> None:
        """Each cell keeps its format."""
        row = self._rows[number]
        cells = self._cells(number)
        for column, value in values.items():
            style = cells[column].get("s") if column in cells else None
            cells[column] = _cell(f"{get_column_letter(column)}{number}", value, style)
        row[:] = [*(cells[column] for column in sorted(cells)), *(each for each in row if each.tag != "c")]
        row.attrib.pop("spans", None)

    def _style_headings(self, layout: Layout) -> None:
        headings = self._cells(layout.header_row + 1)
        style = headings[min(headings)].get("s", "")
        for place in layout.our_places.values() if style else ():
            headings[place + 1].attrib.setdefault("s", style)


def _numbered(data: Element) -> dict[int, Element]:
    """The rows by their numbers. A row or a cell that has no address is given the one after that before it."""
    rows = {}
    number = 0
    for row in data.findall("row"):
        number = int(row.attrib.setdefault("r", str(number + 1)))
        rows[number] = row
        before = None
        for cell in row.findall("c"):
            if "r" not in cell.attrib:
                cell.set("r", f"{get_column_letter(1 if before is None else _column(before) + 1)}{number}")
            before = cell
    return rows


def _column(cell: Element) -> int:
    return column_index_from_string(cell.attrib["r"].rstrip("0123456789"))


def _cell(address: str, value: Any, style: str | None) -> Element:
    cell = Element("c", {"r": address} | ({"s": style} if style else {}))
    if isinstance(value, bool):
        cell.set("t", "b")
        SubElement(cell, "v").text = str(int(value))
    elif isinstance(value, int | float):
        SubElement(cell, "v").text = str(value)
    elif value != "":
        cell.set("t", "inlineStr")
        SubElement(SubElement(cell, "is"), "t", {"xml:space": "preserve"}).text = as_stored(str(value))
    return cell
