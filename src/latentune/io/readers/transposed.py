"""Tables that have a column for each item, as those of gene expression often do."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset, TableItems
from latentune.data.tables.cells import as_text, column_key, is_filled, looks_numeric, trimmed
from latentune.data.tables.pages import OnPage, Page
from latentune.data.tables.table import find_name
from latentune.io.readers.headers import header_row
from latentune.io.readers.single_cell import made_distinct
from latentune.io.readers.table_files import read_frame_file, read_pages
from latentune.io.readers.tables import Roles, read_frame
from latentune.messages import LatentuneError, notice, some_of

#: A table of counts with so many rows to a column probably has a gene in each.
FAR_MORE = 3
ROWS_SURVEYED = 500
ADVICE = "If each column is an item, add --transpose."


def read_transposed(source: Path | pd.DataFrame, roles: Roles, encoding: str | None) -> Dataset:
    """The headings name the items, and the first column names what is measured. `roles` name rows."""
    place = str(source) if isinstance(source, Path) else "the data frame"
    frame = read_frame_file(source, encoding) if isinstance(source, Path) else source
    special = set(map(column_key, roles.names))
    blocks = _of_file(Path(place), special, encoding) if frame is None else [_of_frame(frame)]
    blocks = [block for block in blocks if len(block)]
    if not blocks or blocks[0].shape[1] == 0:
        raise LatentuneError(f"--transpose: {place} needs a column of names, and then a column for each item.")
    headings = list(blocks[0])
    dropped = [heading for name in roles.drop if (heading := find_name(name, headings))]
    blocks = [block.drop(columns=dropped) for block in blocks]
    _check_no_annotations(place, blocks[-1])
    turned = pd.concat([block.T.reset_index(drop=True) for block in blocks], axis=1)
    turned.columns = made_distinct(list(turned), place)
    # Where a row gives the ids, or the headings are the labels, the headings need not be distinct.
    corner = blocks[0].index.name
    if column_key(corner) in special:
        turned = pd.concat([pd.Series(blocks[0].columns, name=corner), turned], axis=1)
    elif not find_name(roles.id or "id", list(turned)):
        turned = pd.concat([pd.Series(blocks[0].columns, name=roles.id or "id"), turned], axis=1)
    rows_dropped = tuple(name for name in roles.drop if not find_name(name, headings))
    return read_frame(turned, replace(roles, drop=rows_dropped), place)


def _of_frame(frame: pd.DataFrame) -> pd.DataFrame:
    """With the names of its rows as its index."""
    has_names_in_a_column = frame.shape[1] and frame.index.dtype.kind in "iu" and frame.dtypes.iloc[0].kind == "O"
    if has_names_in_a_column:
        frame = frame.set_index(frame.columns[0])
    names = pd.Index([as_text(name).strip() for name in frame.index], name=as_text(frame.index.name))
    return frame.set_axis(names).set_axis([as_text(name).strip() for name in frame], axis=1)


def _of_file(path: Path, special: set[str], encoding: str | None) -> list[pd.DataFrame]:
    """The `special` rows that come first, and the rest. Apart from those, the rest can be parsed as numbers."""
    if not (pages := read_pages(path, encoding)):
        raise LatentuneError(f"{path} is empty.")
    page = max(pages, key=lambda each: each.length)
    if len(pages) > 1:
        notice(f"Reading only the worksheet '{page.name}' of {path}.")
    top = header_row(page.head, [], set()) or 0
    headings = page.head[top]
    if len(page.head[-1]) == len(headings) + 1:  # R leaves out the heading of its row names
        headings = ["", *headings]
    first = top + 1
    while first < len(page.head) - 1 and column_key("".join(page.head[first][:1])) in special:
        first += 1
    body = page.body(first, range(1, len(headings)) if _has_plain_numbers(page, first, special) else ())
    above = pd.DataFrame(page.head[top + 1 : first], range(top + 2, first + 1), dtype=object)
    return [_under(headings, block, path) for block in (above, body) if len(block)]


def _has_plain_numbers(page: Page, first: int, special: set[str]) -> bool:
    """Whether pandas may parse the rows from `first` on. It must not where 007 is a label, or 1.234 a thousand."""
    rows = [row for row in page.head[first:] if row]
    is_whole = not any("." in cell or "," in cell for row in rows for cell in row[1:])
    return (is_whole or page.usual_mark in (".", "")) and not any(column_key(row[0]) in special for row in rows)


def _under(headings: list[str], rows: pd.DataFrame, path: Path) -> pd.DataFrame:
    """The filled `rows`, by the names in their first cells, under the filled `headings`."""

    def is_empty(cells: pd.DataFrame) -> np.ndarray:
        return (cells.isna() | (cells == "")).to_numpy().all(1)

    rows = rows.reindex(columns=range(max(len(headings), rows.shape[1])))
    names = np.array([trimmed(as_text(cell)) for cell in rows[0]], dtype=object)
    places = [place for place, heading in enumerate(headings) if place and heading]
    for line in rows.index[~is_empty(rows.drop(columns=[0, *places]))][:1]:
        raise LatentuneError(f"{path}, row {line}: a cell has no heading above it. Give each item's column its id.")
    unnamed = rows[names == ""]
    for line in unnamed.index[~is_empty(unnamed[places])][:1]:
        raise LatentuneError(f"{path}, row {line} has no name in its first cell. With --transpose, each row needs one.")
    named = rows.loc[names != "", places].set_axis([headings[place] for place in places], axis=1)
    return named.set_axis(pd.Index(names[names != ""], name=headings[0]))


def _check_no_annotations(place: str, block: pd.DataFrame) -> None:
    """Refuses a column of words among those of numbers, such as the genes' symbols beside their ids."""

    def is_worded(cells: Any) -> bool:
        filled = list(filter(is_filled, map(as_text, cells)))
        return bool(filled) and not any(map(looks_numeric, filled))

    worded = [name for name, cells in zip(block, block[:50].to_numpy(object).T, strict=True) if is_worded(cells)]
    if 0 < len(worded) < block.shape[1] / 2 and len(block) > 1:
        raise LatentuneError(
            f"{place}: the columns {some_of(worded)} hold words, so they describe the rows and are not items. Add "
            f"--drop-column {worded[0]!r}, once for each."
        )


def names_the_columns(sheet: Path, data: Dataset, encoding: str | None) -> bool:
    """Whether most rows of a `sheet` of labels name a heading of `data`."""
    if not isinstance(items := data.items, TableItems):
        return False
    rows = [row for page in read_pages(sheet, encoding) for row in page.head[1:] if any(row)]
    return 2 * sum(any(cell in items.columns for cell in row) for row in rows) > len(rows)


def mention_transposing(data: Dataset) -> None:
    """Gives a notice if a table with no labels seems to have a column for each item."""
    if not (isinstance(items := data.items, TableItems) and data.sheet) or data.sheet.label_column:
        return
    head = data.sheet.original.page.head if isinstance(data.sheet.original, OnPage) else []
    if any(row and column_key(row[0]) == "label" for row in head):
        notice(f"{data.name} has a row called 'label', and no such column. {ADVICE}")
    elif len(data) > FAR_MORE * len(items.columns) and _has_a_gene_a_row(items):
        notice(f"{data.name} has counts in far more rows than columns, as when each row is a gene. {ADVICE}")


def _has_a_gene_a_row(items: TableItems) -> bool:
    """Whether it holds counts whose totals differ more between rows than between columns, as those of genes do."""
    from latentune.preprocessing.columns.count import look_like_counts  # slow to import

    rows = np.arange(0, len(items), math.ceil(len(items) / ROWS_SURVEYED))
    numeric = [column for column in items.columns.values() if column.cells.dtype != object]
    if not look_like_counts(numeric, rows):
        return False
    counts = np.nan_to_num([column.numbers[rows] for column in numeric])
    of_rows, of_columns = counts.mean(0), counts.mean(1)
    return bool(of_rows.std() > of_columns.std())
