"""Finding a table's header among the first rows of a page."""

from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, compress, zip_longest
from pathlib import Path

import numpy as np

from latentune.data.tables.cells import MISSING, column_key, decimal_mark, is_filled, is_ours, looks_numeric, number
from latentune.data.tables.pages import Header, Rows
from latentune.data.tables.parser import quantity
from latentune.messages import LatentuneError, notice, some_of

ROWS_COMPARED = 20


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
