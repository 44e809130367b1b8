"""What a row at the top of a table is, judged by the rows below it: an item, headings, or a description of columns."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress, islice, starmap, zip_longest
from statistics import median

import numpy as np

from latentune.data.tables.cells import column_key, decimal_mark, is_filled, is_missing, looks_numeric, number
from latentune.data.tables.pages import Rows
from latentune.data.tables.parser import looks_like_a_date, quantity

ROWS_COMPARED = 20
COLUMNS_COMPARED = 50
#: A sentence has at least so many words, and a heading seldom does unless it is a question.
FEWEST_WORDS = 4
#: SurveyMonkey's second heading of a question that has one column.
NO_SUBHEADING = ("Response", "Open-Ended Response")

#: Qualtrics' third row of headings.
_IMPORT_ID = re.compile(r"""\{["']ImportId["']""")
_DIGIT = re.compile(r"\d")
_NO_UNIT = re.compile(r"[(\[]?[-–—]+[)\]]?")


def _is_measured(cell: str) -> bool:
    return bool(quantity(cell, ".") or quantity(cell, ",") or looks_like_a_date(cell))


def _words(row: Sequence[str]) -> list[str]:
    return [cell for cell in row if is_filled(cell) and not _is_measured(cell)]


def _cells(rows: Rows, column: int) -> list[str]:
    return [row[column] if column < len(row) else "" for row in rows]


def _is_over_numbers(cell: str, below: Sequence[str]) -> bool:
    return bool(_words([cell])) and any(map(is_filled, below)) and all(map(_is_measured, filter(is_filled, below)))


def over_numbers(rows: Rows) -> list[bool]:
    """For each cell of the first row, whether it is a word with only numbers or dates below it."""
    return [_is_over_numbers(cell, below) for cell, *below in zip_longest(*rows[:ROWS_COMPARED], fillvalue="")]


def holds_numbers(rows: Rows, column: int) -> bool:
    cells = list(filter(is_filled, _cells(rows[:ROWS_COMPARED], column)))
    return 2 * sum(map(looks_numeric, cells)) > len(cells)


def is_tick_box(rows: Rows, column: int) -> bool:
    """Whether each cell below the first row repeats it or is empty."""
    heading, *below = _cells(rows, column)
    return set(below) <= {heading, ""}


def has_gaps_over_headings(rows: Rows) -> bool:
    """Whether the first row has empty cells over headings, as `Cells,,Nuclei,` has over `Area,Mean,Area,Mean`."""
    gaps = [column for column, cell in enumerate(rows[0]) if column and not cell]
    return len(rows) > 1 and any(
        _is_over_numbers(cell, below) for cell, *below in (_cells(rows[1:ROWS_COMPARED], gap) for gap in gaps)
    )


def has_subheadings(rows: Rows) -> bool:
    """Whether the second row holds the answers to the first row's questions, as in a survey's export.

    Such a row is empty in the first column, where every item has its id or its time, and fills the first row's gaps.
    """
    if len(rows) < 3 or not any(rows[0][:1]) or sum(map(bool, rows[0])) < 2 or not any(rows[1]):
        return False
    upper, lower, *below = rows
    if any(cell in NO_SUBHEADING and cell not in _cells(below, column) for column, cell in enumerate(lower)):
        return not (lower[0] and any(map(_is_measured, lower)))
    if lower[0] or any(map(looks_numeric, lower)) or not all(row[0] for row in below if any(row)):
        return False
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    gaps = [column for column, (over, under) in enumerate(pairs) if under and not over]
    # A title over a header whose first heading is empty has neither ticks, nor a second cell over nothing.
    are_ticked = any(lower[gap] in _cells(below, gap) and is_tick_box(rows[1:], gap) for gap in gaps)
    return are_ticked or (bool(gaps) and any(over and not under for over, under in pairs[1:]))


def describing(names: list[str], rows: Rows) -> int:
    """How many of the `rows` under a header hold no item, but its columns' units, full titles or codes."""
    for place, row in enumerate(rows[:2]):
        if 2 * len(list(filter(_IMPORT_ID.match, row))) > sum(map(bool, row)):
            return place + 1
    if len(rows) > 3 and all(_describes(names, [row, *rows[2:]]) for row in rows[:2]):
        return 2
    return int(_describes(names, rows))


def _describes(names: list[str], rows: Rows) -> bool:
    """Whether the first row has no number, and has words over columns of numbers, its own headings, or only dashes."""
    if len(rows) < 3 or not any(rows[0]) or any(map(looks_numeric, rows[0])):
        return False
    if all(map(_NO_UNIT.fullmatch, filter(None, rows[0]))):
        return sum(map(bool, rows[0])) > 1
    columns = zip_longest(*rows[:ROWS_COMPARED], fillvalue="")
    if any(is_filled(cell) and cell in below for cell, *below in columns):
        return False
    if any(
        " " in cell and cell != name and column_key(cell) == column_key(name)
        for name, cell in zip(names, rows[0], strict=False)
    ):
        return True  # "Response ID" under "ResponseId"
    units = list(compress(rows[0], over_numbers(rows)))
    others = [cell for cell in _words(rows[0]) if cell not in units and cell[0] not in "(["]
    # An item whose measurements failed has an id, and says the same in each.
    has_a_name = rows[0][:1] == others[:1] and bool(others) and not others[0].casefold().startswith("unit")
    return len(set(units)) > 1 if has_a_name else bool(units) and not (others and len(units) < 2 and rows[0][0])


def starts_with_an_item(rows: Rows) -> bool:
    """Whether the first row is data, so that there is no header."""
    first = rows[0]
    if _holds_measurements(first):
        return True
    others = list(filter(any, rows[1:]))
    if 2 * len(set(map(tuple, others))) > len(
        others
    ):  # where rows seldom repeat, a copy is the header of a joined file
        others = [row for row in others if any(cell and cell != own for cell, own in zip_longest(row, first))]
    if not others or min(map(len, others)) > len(first) or (not first[0] and all(row[0] for row in others)):
        return False  # as R and pandas write a header over row names
    columns = [
        (cell, list(filter(None, below)))
        for cell, *below in islice(zip_longest(first, *others, fillvalue=""), COLUMNS_COMPARED)
        if is_filled(cell)
    ]
    if any(_is_over_numbers(cell, below[:ROWS_COMPARED]) for cell, below in columns):
        return False
    if _are_in_order([cell for cell, _ in columns if looks_numeric(cell)], fewest=2):
        columns = [(cell, below) for cell, below in columns if not looks_numeric(cell)]
    if votes := sum(starmap(_vote, columns)):
        return votes > 0
    # A heading may be a sentence too, so sentences count only with nothing but codes beside them.
    rest = [(cell, below) for cell, below in columns if not _is_among_sentences(cell, below)]
    return len(rest) < len(columns) and all(_DIGIT.search(text) for cell, below in rest for text in (cell, *below))


def doubtful_heading(rows: Rows) -> str | None:
    """A heading that reads like the sentences below it, in a table where no column of numbers shows it to be one."""
    columns = list(islice(zip_longest(*rows[:ROWS_COMPARED], fillvalue=""), COLUMNS_COMPARED))
    if any(_is_over_numbers(cell, below) for cell, *below in columns):
        return None
    return next((cell for cell, *below in columns if _is_among_sentences(cell, list(filter(None, below)))), None)


def _vote(cell: str, below: list[str]) -> int:
    """1 if the `cell` is one of the categories or dates `below` it, -1 if it is none of the categories, or else 0."""
    counts = Counter(below)
    if len(counts) < 2:
        return 0
    if cell in counts or (looks_like_a_date(cell) and all(map(looks_like_a_date, below[:ROWS_COMPARED]))):
        return 1
    return -1 if min(counts.values()) > 1 else 0


def _is_among_sentences(cell: str, below: list[str]) -> bool:
    """A question over answers is not."""
    lengths = [len(text.split()) for text in below]
    if not below or median(lengths) < FEWEST_WORDS or len(cell.split()) < max(FEWEST_WORDS, min(lengths) - 2):
        return False
    return cell[-1] not in "?:" or 2 * sum(text[-1] == cell[-1] for text in below) > len(below)


def _holds_measurements(row: list[str]) -> bool:
    """Whether a row is mostly numbers. Numbers in order are taken for headings: wavelengths, years, or 0, 1, 2."""
    cells = [cell for cell in row if looks_numeric(cell)]
    words = [cell for cell in row if not is_missing(cell) and not looks_numeric(cell)]
    return len(cells) > len(words) and not _are_in_order(cells, fewest=1 if all(map(str.isdigit, cells)) else 8)


def _are_in_order(cells: list[str], fewest: int) -> bool:
    mark = decimal_mark(cells) or "."
    steps = np.diff(np.array([number(cell, mark) for cell in cells], dtype=float))
    return len(cells) >= fewest and bool((steps > 0).all() or (steps < 0).all())
