"""How our columns show in a copy of the user's worksheet: wide enough, filtered with hers, and with marked statuses."""

from xml.etree.ElementTree import Element, SubElement

from openpyxl.utils import absolute_coordinate, quote_sheetname
from openpyxl.worksheet.cell_range import CellRange

from latentune.io.writers.excel.packages import Package, added, child
from latentune.io.writers.excel.workbooks import COLOURS, WIDTH, area, as_stored
from latentune.io.writers.layout import Layout

#: The order of a worksheet's elements, as far as the last that we add.
ORDER = (
    *("sheetPr", "dimension", "sheetViews", "sheetFormatPr", "cols", "sheetData", "sheetCalcPr", "sheetProtection"),
    *("protectedRanges", "scenarios", "autoFilter", "sortState", "dataConsolidate", "customSheetViews", "mergeCells"),
    *("phoneticPr", "conditionalFormatting"),
)
BEFORE_CONDITIONAL_STYLES = ("numFmts", "fonts", "fills", "borders", "cellStyleXfs", "cellXfs", "cellStyles")
BEFORE_NAMES = ("sheets", "functionGroups", "externalReferences")
FILTER_NAME = "_xlnm._FilterDatabase"


def make_handy(package: Package, part: str, name: str, layout: Layout) -> None:
    """`part` is that of the worksheet called `name`."""
    sheet = package.edited(part)
    _freeze(sheet, layout.header_row + 1)
    for place in layout.our_places.values():
        _widen(_part(sheet, "cols"), place + 1)
    tables = package.linked(part, "table").values()
    for table in tables:
        _extend_table(package.edited(table), layout)
    if not tables:  # Excel takes a filter that overlaps a table for damage
        _name_filter(package.edited(package.workbook), name, _extend_filter(sheet, layout))
    for styles in package.linked(package.workbook, "styles").values():
        _mark_statuses(sheet, package.edited(styles), layout)


def _part(sheet: Element, tag: str) -> Element:
    return child(sheet, tag, ORDER[: ORDER.index(tag)])


def _freeze(sheet: Element, rows: int) -> None:
    view = child(_part(sheet, "sheetViews"), "sheetView")
    view.attrib.setdefault("workbookViewId", "0")
    if view.find("pane") is None:
        view.attrib.pop("topLeftCell", None)  # or the rows that she had scrolled to would be the frozen ones
        pane = {"ySplit": str(rows), "topLeftCell": f"A{rows + 1}", "activePane": "bottomLeft", "state": "frozen"}
        added(view, "pane").attrib.update(pane)


def _widen(columns: Element, column: int) -> None:
    """Cuts the `column` out of the span that sets its width, and that may hide it."""
    spans = [Element("col", min=str(column), max=str(column), width=str(WIDTH), customWidth="1")]
    for span in columns:
        first, last = int(span.attrib["min"]), int(span.attrib["max"])
        sides = [(first, min(last, column - 1)), (max(first, column + 1), last)]
        spans += [Element("col", span.attrib, min=str(left), max=str(right)) for left, right in sides if left <= right]
    columns[:] = sorted(spans, key=lambda span: int(span.attrib["min"]))


def _extend_table(table: Element, layout: Layout) -> None:
    """Sorting a table moves only its own columns, which would leave our labels beside the wrong rows."""
    cells = CellRange(table.attrib["ref"])
    new = [place for place in range(cells.max_col, len(layout.names)) if place in layout.written[layout.header_row]]
    is_hers = cells.min_row == layout.header_row + 1 and table.get("headerRowCount") != "0"
    if not new or not is_hers or new != list(range(cells.max_col, len(layout.names))) or table.get("tableType"):
        return
    columns = child(table, "tableColumns")
    last = max(int(column.attrib["id"]) for column in columns)
    for number, place in enumerate(new, last + 1):
        SubElement(columns, "tableColumn", id=str(number), name=as_stored(layout.names[place]))
    columns.set("count", str(len(columns)))
    for element in [table, *table.findall("autoFilter"), *table.findall("sortState")]:
        _reach(element, len(layout.names))


def _extend_filter(sheet: Element, layout: Layout) -> str:
    own = _part(sheet, "autoFilter")
    own.attrib.setdefault("ref", area(layout))
    _reach(own, len(layout.names))
    return own.attrib["ref"]


def _reach(element: Element, column: int) -> None:
    cells = CellRange(element.attrib["ref"])
    cells.expand(right=max(column - cells.max_col, 0))
    element.set("ref", cells.coord)


def _name_filter(book: Element, name: str, cells: str) -> None:
    """LibreOffice takes a filter's range from this name."""
    position = [sheet.get("name") for sheet in book.iterfind("sheets/sheet")].index(name)
    names = child(book, "definedNames", BEFORE_NAMES)
    own = names.find(f"definedName[@name='{FILTER_NAME}'][@localSheetId='{position}']")
    if own is None:
        own = SubElement(names, "definedName", name=FILTER_NAME, localSheetId=str(position), hidden="1")
    own.text = f"{quote_sheetname(name)}!{absolute_coordinate(cells)}"


def _mark_statuses(sheet: Element, styles: Element, layout: Layout) -> None:
    status = layout.our_places["status"]
    cells = area(layout, status, status, layout.header_row + 1)
    if sheet.find(f"conditionalFormatting[@sqref='{cells}']") is not None:
        return
    formats = child(styles, "dxfs", BEFORE_CONDITIONAL_STYLES)
    last = max((int(rule.get("priority", 0)) for rule in sheet.iter("cfRule")), default=0)
    rules = added(sheet, "conditionalFormatting", ORDER)
    rules.set("sqref", cells)
    for priority, (name, colour) in enumerate(COLOURS.items(), last + 1):
        rule = SubElement(rules, "cfRule", type="cellIs", operator="equal", priority=str(priority))
        rule.set("dxfId", str(len(formats)))
        SubElement(rule, "formula").text = f'"{name}"'
        fill = SubElement(SubElement(formats, "dxf"), "fill")
        SubElement(SubElement(fill, "patternFill", patternType="solid"), "bgColor", rgb=colour)
    formats.set("count", str(len(formats)))
