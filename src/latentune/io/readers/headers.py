"""Finding a table's header among the first rows of a page."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import accumulate, zip_longest
from pathlib import Path

import pandas as pd

from latentune.data.tables.cells import column_key, is_ours, looks_numeric
from latentune.data.tables.pages import Header, Rows
from latentune.io.readers import first_rows
from latentune.messages import LatentuneError, notice, some_of

#: Headings of numbers may repeat, as genes' names do, while the repeats are under this share of all.
MOST_REPEATED = 0.25
LONGEST_TITLE = 5


def keys_of(row: list[str]) -> set[str]:
    return {column_key(cell) for cell in row if cell}


def header_row(rows: Rows, needed: list[set[str]], hoped: set[str]) -> int | None:
    """The first row with a name from each set in `needed`, or else the first full row. Rows above it are a title."""
    if needed:
        found = (top for top, keys in enumerate(map(keys_of, rows)) if len(keys) > 1 and all(keys & n for n in needed))
        return next(found, None)
    full = _first_full_row(rows, hoped)
    # Questions that span their answers leave a row far from full.
    return next((top for top in range(min(full, LONGEST_TITLE)) if first_rows.has_subheadings(rows[top:])), full)


def _first_full_row(rows: Rows, hoped: set[str]) -> int:
    # An empty first heading counts, since pandas and R leave it so.
    filled = [sum(map(bool, row[1:])) + any(row) for row in rows]
    widest_yet = [top for top in range(len(rows)) if filled[top] > max([1, *filled[:top]])]
    if named := [top for top in widest_yet if hoped & keys_of(rows[top]) and not looks_numeric(rows[top][0])]:
        return max(named, key=lambda top: (len(hoped & keys_of(rows[top])), filled[top] > max(filled) / 2))
    return next(top for top, cells in enumerate(filled) if cells >= min(0.75 * max(filled), max(2, max(filled) - 1)))


def header_at(path: Path, rows: Rows, top: int, hoped: set[str], may_name_rows: bool) -> Header:
    """The header in row `top`, together with any second row of headings, and rows of units or descriptions."""
    has_known_names = hoped & keys_of(rows[top]) or any(map(is_ours, rows[top]))
    if not has_known_names and first_rows.starts_with_an_item(rows[top:]):
        while top and first_rows.starts_with_an_item(rows[top - 1 :]) and len(rows[top - 1]) == len(rows[top]):
            top -= 1  # its empty cells made it look like a title
        notice(f"{path} seems to have no header, so its columns are called x0, x1 and so on.")
        return Header([f"x{column}" for column in range(len(rows[top]))], None, top)
    if not has_known_names and (doubtful := first_rows.doubtful_heading(rows[top:])):
        notice(f"{path}: taking {doubtful[:60]!r} for a heading. If it is an item, add a header row above it.")
    header = Header(rows[top], top, top + 1)
    if may_name_rows and _is_one_short(rows[top:]):
        header = Header(["", *header.names], top, top + 1)
    elif first_rows.has_subheadings(rows[top:]):
        header = _of_two_rows(path, rows, top, hoped)
    elif _repeated(header.names) or first_rows.has_gaps_over_headings(rows[top:]):
        upper = next((upper for upper in (top - 1, top) if _may_be_joined(rows, upper, top, hoped)), None)
        header = header if upper is None else _of_two_rows(path, rows, upper, hoped)
    body = rows[header.first :]
    names = told_apart(path, header.names, hoped, lambda column: first_rows.holds_numbers(body, column))
    if skipped := first_rows.describing(header.names, body):
        lines = f"row {header.first + 1}" if skipped == 1 else f"rows {header.first + 1} to {header.first + skipped}"
        cells = some_of(filter(None, body[0]), 3)
        notice(f"{path}, {lines}: leaving out what seem to be units or descriptions of the columns: {cells}.")
    return header._replace(names=names, first=header.first + skipped)


def told_apart(
    place: object, names: list[str], special: Collection[str], is_numeric: Callable[[int], bool]
) -> list[str]:
    """Numbers the repeats of a heading, or refuses them. `is_numeric` takes a column's position."""
    repeated = dict.fromkeys(_repeated(names))
    if not repeated:
        return names
    columns = [column for column, name in enumerate(names) if name in repeated]
    are_few = len(columns) - len(repeated) < MOST_REPEATED * len(names)
    if not are_few or any(column_key(names[column]) in special or not is_numeric(column) for column in columns):
        raise LatentuneError(f"{place} has more than one column called {some_of(repeated)}. Rename one.")
    distinct = [new if old else old for new, old in zip(numbered(names), names, strict=True)]
    renamed = some_of(new for new, old in zip(distinct, names, strict=True) if new != old)
    notice(f"{place} has more than one column called {some_of(repeated)}. All are kept, the later ones as {renamed}.")
    return distinct


def numbered(names: list[str]) -> list[str]:
    """Repeats get -1, -2 and so on, as scanpy gives them, so that they match those of a file that it has saved."""
    texts = pd.Series(names, dtype=object)
    while (repeats := texts.groupby(texts).cumcount()).any():
        texts = texts.mask(repeats > 0, texts + "-" + repeats.astype(str).astype(object))
    return texts.tolist()


def _repeated(names: list[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if name and times > 1]


def _is_one_short(rows: Rows) -> bool:
    """Whether the header lacks a first heading, as R leaves out that of its row names."""
    below = [row for row in rows[1:] if any(row)]
    if not all(len(row) == len(rows[0]) + 1 for row in below):
        return False
    return any(row[-1] for row in below) and len({row[0] for row in below}) == len(below)


def _may_be_joined(rows: Rows, upper: int, top: int, hoped: set[str]) -> bool:
    """Whether row `upper` and the next are both headings, which together are distinct. One of them is row `top`."""
    if upper < 0 or upper + 2 >= len(rows) or any(map(looks_numeric, rows[upper + 1])):
        return False
    if upper == top and not any(first_rows.over_numbers(rows[upper + 1 :])):
        return False
    return not _repeated(_joined_names(rows[upper:], hoped))


def _of_two_rows(path: Path, rows: Rows, upper: int, hoped: set[str]) -> Header:
    names = _joined_names(rows[upper:], hoped)
    example = next((name for name in reversed(names) if name not in rows[upper]), names[-1])
    notice(f"{path}: joining the headings in rows {upper + 1} and {upper + 2}, as in '{example}'.")
    return Header(names, upper + 1, upper + 2)


def _joined_names(rows: Rows, hoped: set[str]) -> list[str]:
    """From the first two rows. An upper heading spans the gap after it. A tick box is called by its answer alone."""
    upper, lower = rows[:2]
    spanning: Iterator[str] = accumulate(
        [*upper, *[""] * (len(lower) - len(upper))], lambda before, cell: cell or before
    )
    uses = Counter([*upper, *lower])
    names = []
    for column, (own, over, under) in enumerate(zip_longest(upper, spanning, lower, fillvalue="")):
        if not under or (own and under in first_rows.NO_SUBHEADING):
            names.append(own)
        elif uses[under] == 1 and first_rows.is_tick_box(rows[1:], column):
            names.append(under)
        else:
            names.append(_joined(over, under, hoped))
    return names


def _joined(over: str, under: str, hoped: set[str]) -> str:
    special = [name for name in (under, over) if column_key(name) in hoped or is_ours(name)]
    return special[0] if special else " ".join(dict.fromkeys(filter(None, (over, under))))
