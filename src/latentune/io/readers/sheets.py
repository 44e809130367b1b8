"""The table on a page: finding its header among the first rows, and the rows that are data under it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress, takewhile, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd

from latentune.data.tables.cells import (
    MISSING,
    Mark,
    as_text,
    column_key,
    decimal_mark,
    is_filled,
    is_ours,
    looks_numeric,
    number,
    tidied,
    trimmed,
)
from latentune.data.tables.pages import ROWS_SURVEYED, Header, OnPage, Original, Page, Rows
from latentune.data.tables.parser import quantity
from latentune.data.tables.table import Column
from latentune.messages import LatentuneError, notice, some_of

ROWS_COMPARED = 20
SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg)\W*( ?\(.*\)| ?±.*)?", re.IGNORECASE)
#: These may be ids or categories, so they count only beside one of the above.
MINOR_SUMMARY = re.compile(
    r"(n|count|min(imum)?|max(imum)?|median|sd|se|sem|cv|rsd|iqr|var(iance)?|range|st(d|dev|andard)|\d+ ?%)(\W.*)?",
    re.IGNORECASE,
)
LONGEST_FOOTER = 15
CELLS_FOR_THE_MARK = 5000


def keys_of(row: list[str]) -> set[str]:
    return {column_key(cell) for cell in row if cell}


def header_row(rows: Rows, needed: list[set[str]], hoped: set[str]) -> int | None:
    """The first row with a name from each set in `needed`, or else the first full row. Rows above it are a title."""
    if needed:
        found = (top for top, keys in enumerate(map(keys_of, rows)) if len(keys) > 1 and all(keys & n for n in needed))
        return next(found, None)
    # An empty first heading counts, since pandas and R leave it so.
    filled = [sum(map(bool, row[1:])) + any(row) for row in rows]
    widest_yet = [top for top in range(len(rows)) if filled[top] > max([1, *filled[:top]])]
    if named := [top for top in widest_yet if hoped & keys_of(rows[top]) and not looks_numeric(rows[top][0])]:
        return max(named, key=lambda top: (len(hoped & keys_of(rows[top])), filled[top] > max(filled) / 2))
    return next(top for top, count in enumerate(filled) if count >= min(0.75 * max(filled), max(2, max(filled) - 1)))


def header_at(path: Path, rows: Rows, top: int, hoped: set[str], may_name_rows: bool) -> Header:
    """The header in row `top`, together with any second row of headings or row of units."""
    header = Header(rows[top], top, top + 1)
    if not hoped & keys_of(header.names) and _holds_measurements(header.names):
        notice(f"{path} seems to have no header, so its columns are called x0, x1 and so on.")
        return Header([f"x{column}" for column in range(len(header.names))], None, top)
    below = [row for row in rows[top + 1 :] if any(row)]
    is_one_short = all(len(row) == len(header.names) + 1 for row in below)
    if may_name_rows and is_one_short and any(row[-1] for row in below):
        header = Header(["", *header.names], top, top + 1)  # R leaves out the heading of its row names
    if _repeated(header.names) or _has_gaps_over_headings(rows[top:]):
        header = _of_two_rows(path, rows, top, hoped) or header
    if repeated := _repeated(header.names):
        raise LatentuneError(f"{path} has more than one column called {some_of(repeated)}. Rename one.")
    if _holds_units(rows[header.first :]):
        units = some_of(_words(rows[header.first]))
        notice(f"{path}, row {header.first + 1}: leaving out what seem to be units: {units}.")
        return header._replace(first=header.first + 1)
    return header


def _repeated(names: list[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if name and count > 1]


def _words(row: list[str]) -> list[str]:
    return [cell for cell in row if is_filled(cell) and not _is_measured(cell)]


def _is_measured(cell: str) -> bool:
    return bool(quantity(cell, ".") or quantity(cell, ","))


def _of_two_rows(path: Path, rows: Rows, top: int, hoped: set[str]) -> Header | None:
    """Joins two rows of headings, if that makes repeated ones distinct. An upper heading spans the gap after it."""
    for upper in (top - 1, top):
        if upper < 0 or upper + 2 >= len(rows) or any(map(looks_numeric, rows[upper + 1])):
            continue
        spanning: Iterator[str] = accumulate(rows[upper], lambda before, cell: cell or before)
        pairs = zip_longest(rows[upper], spanning, rows[upper + 1], fillvalue="")
        names = [_joined(over if under else own, under, hoped) for own, over, under in pairs]
        if not _repeated(names) and (upper < top or any(_over_numbers(rows[upper + 1 :]))):
            notice(f"{path}: joining the headings in rows {upper + 1} and {upper + 2}, as in '{names[-1]}'.")
            return Header(names, upper + 1, upper + 2)
    return None


def _over_numbers(rows: Rows) -> list[bool]:
    """For each cell of the first row, whether it is a word with only numbers below it."""
    found = []
    for cell, *below in zip_longest(*rows[:ROWS_COMPARED], fillvalue=""):
        filled = list(filter(is_filled, below))
        found.append(bool(_words([cell]) and filled) and all(map(_is_measured, filled)))
    return found


def _has_gaps_over_headings(rows: Rows) -> bool:
    """Whether the first row has empty cells over headings, as `Cells,,Nuclei,` has over `Area,Mean,Area,Mean`."""
    return any(
        is_heading and not cell for cell, is_heading in zip(rows[0][1:], _over_numbers(rows[1:])[1:], strict=False)
    )


def _joined(over: str, under: str, hoped: set[str]) -> str:
    special = [name for name in (under, over) if column_key(name) in hoped or is_ours(name)]
    return special[0] if special else " ".join(dict.fromkeys(filter(None, (over, under))))


def _holds_units(rows: Rows) -> bool:
    """Whether the first row holds units: it has no number, and has words over columns of numbers."""
    if len(rows) < 3 or any(map(looks_numeric, rows[0])):
        return False
    columns = zip_longest(*rows[:ROWS_COMPARED], fillvalue="")
    if any(is_filled(cell) and cell in below for cell, *below in columns):
        return False
    units = list(compress(rows[0], _over_numbers(rows)))
    others = [cell for cell in _words(rows[0]) if cell not in units and cell[0] not in "(["]
    # An item whose measurements failed has an id, and says the same in each.
    has_a_name = rows[0][:1] == others[:1] and bool(others) and not others[0].casefold().startswith("unit")
    return len(set(units)) > 1 if has_a_name else bool(units) and not (others and len(units) < 2 and rows[0][0])


def _holds_measurements(row: list[str]) -> bool:
    """Whether a row is data. Numbers in order are taken for headings: wavelengths, years, or pandas' 0, 1, 2."""
    cells = [cell for cell in row if looks_numeric(cell)]
    words = [cell for cell in row if cell.casefold() not in MISSING and not looks_numeric(cell)]
    if len(cells) <= len(words):
        return False
    mark = decimal_mark(cells) or "."
    steps = np.diff(np.array([number(cell, mark) for cell in cells], dtype=float))
    in_order = bool((steps > 0).all() or (steps < 0).all())
    return not (in_order and (len(cells) > 7 or all(map(str.isdigit, cells))))


@dataclass(frozen=True, eq=False)
class Sheet:
    """`columns` of cells (N,) as they were stored. `lines` (N,) numbers the rows as a spreadsheet would.

    `mark` is the decimal mark that its cells show, if any.
    """

    columns: dict[str, np.ndarray]
    lines: np.ndarray
    original: Original
    mark: Mark = None
    trim: Callable[[str], str] = trimmed

    def column(self, name: str, place: str) -> Column:
        usual_mark = self.original.page.usual_mark if isinstance(self.original, OnPage) else "."
        return Column(name, place, self.lines, tidied(self.columns[name], self.trim), self.mark, usual_mark)

    def texts(self, name: str) -> np.ndarray:
        """The cells (N,) of the column called `name`, as text. The name's case and spacing are ignored."""
        heading = name if name in self.columns else next(h for h in self.columns if column_key(h) == column_key(name))
        codes, distinct = pd.factorize(self.columns[heading])
        return np.array([*map(self.trim, map(as_text, distinct.tolist())), ""], dtype=object)[codes]


def sheet_on(path: Path, page: Page, header: Header, verbatim: Collection[str]) -> Sheet:
    """Cells under the headings whose keys are `verbatim` stay text, so that 007 is not 7."""
    names = header.names
    surveyed = list(zip_longest(*page.head[header.first :], fillvalue=""))[: len(names)]
    rows_surveyed = max(CELLS_FOR_THE_MARK // max(len(names), 1), 2)
    voters = [
        cells for name, cells in zip(names, surveyed, strict=False) if not (is_ours(name) or _may_be_choices(cells))
    ]
    shown = decimal_mark(cell for cells in voters for cell in cells[:rows_surveyed])
    mark = shown or page.usual_mark
    measured = [place for place in range(len(surveyed)) if names[place] and column_key(names[place]) not in verbatim]
    numeric = {place for place in measured if _are_plain_numbers(surveyed[place], mark)}
    if not shown and len(page.head) < ROWS_SURVEYED:  # in a few rows, 1.234 is left to a model's parser
        numeric = {place for place in numeric if "." not in "".join(surveyed[place])}
    body = page.body(header.first, numeric, mark or ".")
    columns = [column.to_numpy() for _, column in body.items()]
    columns += [np.full(len(body), "", object)] * (len(names) - len(columns))
    lines = body.index.to_numpy()
    kept: np.ndarray | slice = _data_rows(path, names, columns, lines)
    if len(lines[kept]) == len(lines):
        kept = slice(None)  # which copies nothing
    named = _named(path, names, [cells[kept] for cells in columns[: len(names)]])
    return Sheet(named, lines[kept], OnPage(page, header), shown)


def _are_plain_numbers(cells: Sequence[str], mark: str | None) -> bool:
    """Whether the cells are unambiguous numbers, so that pandas can safely parse them."""
    if mark is None or (mark == "," and _may_be_choices(cells)) or set(cells) - {""} == {"NA"}:
        return False
    return all(re.fullmatch(rf"([+-]?\d+(\{mark or '.'}\d+)?([eE][+-]?\d+)?|NA|NaN|nan)?", cell) for cell in cells[:20])


def _may_be_choices(cells: Collection[str]) -> bool:
    """Whether the cells may list ticked answers, as 1,2 does for the first and second, and so must stay text."""
    return all(re.fullmatch(r"(\d\d?(,\d\d?)*)?", cell) for cell in cells) and len(set(cells)) < len(cells) / 2


def _is_empty(cells: np.ndarray) -> np.ndarray:
    return pd.isna(cells) if cells.dtype != object else pd.isna(own := tidied(cells)) | (own == "")


def _data_rows(path: Path, names: list[str], columns: list[np.ndarray], lines: np.ndarray) -> np.ndarray:
    """The positions of the rows that hold data: all but empty rows, repeats of the header, and a summary."""
    for cells in columns[len(names) :]:
        if not (is_empty := _is_empty(cells)).all():
            raise LatentuneError(
                f"{path}, row {lines[is_empty.argmin()]}: more cells than the header has. Put quotes round text with "
                "a separator."
            )
    # Each column rules out more of the rows that may be either, and one of numbers does so quickest.
    empty = np.arange(len(lines))
    repeats = np.arange(len(lines))
    for name, cells in sorted(zip(names, columns, strict=False), key=lambda each: each[1].dtype == object):
        empty = empty[_is_empty(cells[empty])]
        if name and not is_ours(name) and (cells.dtype == object or not looks_numeric(name)):
            repeats = repeats[tidied(cells[repeats]) == name]
    kept = np.delete(np.arange(len(lines)), [*empty, *(repeats if len(repeats) < len(lines) else ())])
    last = kept[max(len(kept) - LONGEST_FOOTER, 2) :]
    rows = [[text for cells in columns[: len(names)] if (text := as_text(cells[row]).strip())] for row in last]
    start = _start_of_footer(rows)
    if start is None or rows[start][0] in columns[0][kept[kept < last[start]]]:
        return kept
    footer = some_of(row[0] for row in rows[start:])
    notice(f"{path}, from row {lines[last[start]]}: leaving out {footer}, which sum up the rest.")
    return kept[kept < last[start]]


def _start_of_footer(rows: list[list[str]]) -> int | None:
    """Where summaries such as a mean begin among a table's last `rows`, which are given as their filled cells."""

    def is_summary(row: list[str]) -> bool:
        return bool(SUMMARY.fullmatch(row[0]) or MINOR_SUMMARY.fullmatch(row[0]))

    start = len(rows) - len(list(takewhile(lambda row: len(row) < 2 or is_summary(row), reversed(rows))))
    summaries = [place for place in range(start, len(rows)) if rows[place] and is_summary(rows[place])]
    return summaries[0] if any(SUMMARY.fullmatch(rows[place][0]) for place in summaries) else None


def _named(path: Path, names: list[str], columns: list[np.ndarray]) -> dict[str, np.ndarray]:
    named = {}
    for place, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if name:
            named[name] = cells
            continue
        texts = [as_text(cell).strip() for cell in cells]
        is_index = not place and len(set(texts)) == len(texts) and all(texts)
        if is_index and "id" not in keys_of(names) and texts != list(map(str, range(len(texts)))):
            named["id"] = cells
        elif any(texts) and not is_index:
            notice(f"{path}: leaving out column {place + 1}, which has no heading.")
    return named
