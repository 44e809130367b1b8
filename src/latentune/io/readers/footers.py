"""Telling the rows that sum up a table, such as its means, from its last items."""

import re
from itertools import islice, takewhile

import numpy as np

from latentune.data import Column
from latentune.data.tables.cells import Mark, as_text, is_filled, looks_numeric, tidied
from latentune.messages import notice, some_of

SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average|avg)\W*( ?\(.*\)| ?±.*)?", re.IGNORECASE)
#: These may be ids or categories, so they count only beside one of the above.
MINOR_SUMMARY = re.compile(
    r"(n|count|min(imum)?|max(imum)?|median|sd|se|sem|cv|rsd|iqr|var(iance)?|range|st(d|dev|andard)|\d+ ?%)(\W.*)?",
    re.IGNORECASE,
)
LONGEST_FOOTER = 15
COLUMNS_CHECKED = 20


def without_footer(
    place: str, columns: list[np.ndarray], lines: np.ndarray, kept: np.ndarray, mark: Mark
) -> np.ndarray:
    """Those of the `kept` positions in the `columns` (N,) that come before any summary. `lines` (N,) number rows."""
    last = kept[max(len(kept) - LONGEST_FOOTER, 2) :]
    rows = [[text for cells in columns if (text := as_text(cells[row]).strip())] for row in last]
    start = _start_of_footer(rows)
    if start is None:
        return kept
    first, above = last[start], kept[kept < last[start]]
    stands_apart = lines[first] > lines[above[-1]] + 1 or len({row[0].casefold() for row in rows[start:]}) > 1
    within = np.append(above, first)
    filled = (
        Column("", place, lines, tidied(cells[within]), mark) for cells in columns if as_text(cells[first]).strip()
    )
    if _ends_with_an_item(list(islice(filled, COLUMNS_CHECKED)), stands_apart):
        return kept
    footer = some_of(row[0] for row in rows[start:])
    notice(f"{place}, from row {lines[first]}: leaving out {footer}, which sum up the rest.")
    return above


def _start_of_footer(rows: list[list[str]]) -> int | None:
    """Where summaries such as a mean begin among a table's last `rows`, which are given as their filled cells."""

    def is_summary(row: list[str]) -> bool:
        return bool(SUMMARY.fullmatch(row[0]) or MINOR_SUMMARY.fullmatch(row[0]))

    start = len(rows) - len(list(takewhile(lambda row: len(row) < 2 or is_summary(row), reversed(rows))))
    summaries = [place for place in range(start, len(rows)) if rows[place] and is_summary(rows[place])]
    return summaries[0] if any(SUMMARY.fullmatch(rows[place][0]) for place in summaries) else None


def _ends_with_an_item(columns: list[Column], stands_apart: bool) -> bool:
    """Whether the last row is an item, although it starts with a word such as `average`, which may be a grade."""
    *above, word = columns[0].texts()
    if word in above:
        return True
    if stands_apart or len(columns) < 2:
        return False
    words = [column.texts() for column in columns[1:] if not column.mostly_numbers]
    if any(is_filled(texts[-1]) and not looks_numeric(texts[-1]) and texts[-1] in texts[:-1] for texts in words):
        return True  # it has a label or a category, as items do
    is_category = 2 * len(set(above)) <= len(above) and not columns[0].mostly_numbers
    sums_up = [_sums_up(column) for column in columns[1:] if column.mostly_numbers and column.texts([-1])[0]]
    return is_category and 2 * sum(sums_up) <= len(sums_up)


def _sums_up(column: Column) -> bool:
    """Whether the last cell is about the mean or the total of those above it, or is a text such as 5.0 ± 2.3."""
    value, above = column.numbers[-1], column.numbers[:-1]
    above = above[~np.isnan(above)]
    if np.isnan(value) or not len(above):
        return True
    decimals = len(f"{value:.15g}".partition(".")[2])
    tolerance = max(above.std() / 20, 0.5 / 10**decimals if decimals else 0)
    is_total = abs(value - above.sum()) <= tolerance or abs(value) > 3 * abs(above).max()
    return bool(is_total or abs(value - above.mean()) <= tolerance)
