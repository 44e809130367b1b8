"""Finding the table on a page: its header, and the rows that are data."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from latentune.data.readers.cells import MISSING, column_key, decimal_mark, looks_numeric, number
from latentune.data.readers.pages import ROWS_SURVEYED, Page, Rows, read_pages
from latentune.errors import LatentuneError, some_of
from latentune.events import notice

SUMMARIES = {"total", "grand total", "sum", "mean", "average"}


@dataclass(frozen=True)
class Sheet:
    """Cells under their headings. `lines` numbers the rows as a spreadsheet would."""

    columns: dict[str, Sequence[str]]
    lines: np.ndarray
    usual_mark: str | None

    def __getitem__(self, name: str) -> Sequence[str]:
        return next(cells for heading, cells in self.columns.items() if column_key(heading) == column_key(name))

    def decimal_mark(self) -> str | None:
        every = max(1, len(self.lines) * len(self.columns) // 20_000)
        return decimal_mark(cell for cells in self.columns.values() for cell in cells[::every]) or self.usual_mark


def read_sheet(path: Path, required: Sequence[str] = (), expected: Sequence[str] = ()) -> Sheet:
    """The header is the first row with all the `required` names, or else the first full row. Above it is a title.

    Of several worksheets, one whose header has an `expected` name is preferred, and then the longest.
    """
    pages = [page for page in read_pages(path) if any(map(any, page.rows))]
    needed, hoped = ({column_key(name) for name in names} for names in (required, expected))
    found = [(page, top) for page in pages if (top := _header_row(page.rows, needed, hoped)) is not None]
    if not found:
        wanted = f" of two or more columns, with {some_of(required)}" if required else ""
        cause = f"It starts with {some_of(next(filter(any, pages[0].rows)))}." if pages else "It is empty."
        raise LatentuneError(f"{path} needs a header row{wanted}. {cause}")
    page, top = max(found, key=lambda each: (bool(hoped & _keys(each[0].rows[each[1]])), len(each[0].rows)))
    if len(pages) > 1:
        notice(f"Reading only the worksheet '{page.name}' of {path}.")
    header = page.rows[top]
    if not required and not hoped & _keys(header) and _holds_measurements(header):
        notice(f"{path} seems to have no header, so its columns are called x0, x1 and so on.")
        return _sheet(path, [f"x{column}" for column in range(len(header))], page, top)
    below = [row for row in page.rows[top + 1 : top + ROWS_SURVEYED] if any(row)]
    if not required and below and all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below):
        header = ["", *header]  # R leaves out the heading of its row names
    return _sheet(path, header, page, top + 1)


def _keys(row: list[str]) -> set[str]:
    return {column_key(cell) for cell in row if cell}


def _header_row(rows: Rows, needed: set[str], hoped: set[str]) -> int | None:
    rows = rows[:ROWS_SURVEYED]
    if needed:
        return next((top for top, row in enumerate(rows) if needed <= _keys(row) and len(_keys(row)) > 1), None)
    # An empty first heading counts, since pandas and R leave it so.
    filled = [sum(map(bool, row[1:])) + any(row) for row in rows]
    widest_yet = [top for top in range(len(rows)) if filled[top] > max([1, *filled[:top]])]
    if named := [top for top in widest_yet if hoped & _keys(rows[top]) and not looks_numeric(rows[top][0])]:
        return max(named, key=lambda top: (len(hoped & _keys(rows[top])), filled[top] > max(filled) / 2))
    return next(top for top, count in enumerate(filled) if count >= min(0.75 * max(filled), max(2, max(filled) - 1)))


def _holds_measurements(row: list[str]) -> bool:
    """Numbers in rising or falling order are headings: wavelengths, years, or pandas' 0, 1, 2."""
    cells = [cell for cell in row if looks_numeric(cell)]
    words = [cell for cell in row if cell.casefold() not in MISSING and not looks_numeric(cell)]
    if len(cells) <= len(words):
        return False
    mark = decimal_mark(cells) or "."
    steps = np.diff(np.array([number(cell, mark) for cell in cells], dtype=float))
    in_order = bool((steps > 0).all() or (steps < 0).all())
    return not (in_order and (len(cells) > 7 or all(map(str.isdigit, cells))))


def _sheet(path: Path, header: list[str], page: Page, first: int) -> Sheet:
    if repeated := [name for name, count in Counter(header).items() if name and count > 1]:
        raise LatentuneError(f"{path} has more than one column called {some_of(repeated)}. Rename one.")
    kept, lines, width = [], [], len(header)
    for line, row in enumerate(page.rows[first:], first + 1):
        if any(row[width:]):
            raise LatentuneError(
                f"{path}, row {line}: more cells than the header has. Put quotes round text with a separator."
            )
        if any(row) and row != header:
            kept.append(row[:width] + [""] * (width - len(row)))
            lines.append(line)
    if len(kept) > 2 and kept[-1][0].casefold() in SUMMARIES and all(row[0] != kept[-1][0] for row in kept[:-1]):
        notice(f"{path}, row {lines.pop()}: leaving out '{kept.pop()[0]}', which sums up the others.")
    columns: dict[str, Sequence[str]] = {}
    for place, (name, cells) in enumerate(zip(header, zip(*kept, strict=True) if kept else [()] * width, strict=True)):
        is_index = not name and not place and len(set(cells)) == len(cells)
        if name:
            columns[name] = cells
        elif is_index and "id" not in _keys(header) and list(cells) != list(map(str, range(len(cells)))):
            columns["id"] = cells
        elif any(cells) and not is_index:
            notice(f"{path}: leaving out column {place + 1}, which has no heading.")
    return Sheet(columns, np.array(lines, dtype=int), page.usual_mark)
