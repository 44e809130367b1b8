"""A sheet's column that names each row's image or sound: telling which it is, and making items of its cells."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from latentune.data import Dataset
from latentune.data.tables.cells import is_filled
from latentune.io.readers.files import dataset_of_paths, has_item_suffix
from latentune.io.readers.finders import Finder, NoFileError
from latentune.io.readers.sheets import Sheet
from latentune.messages import LatentuneError, counted, in_chunks, notice, some_of

ROWS_SEARCHED = 1000
CELLS_SURVEYED = 200
ROWS_NAMED = 10
ROWS_AT_ONCE = 1000


class Remembered(str):
    """A column of the sheet that a model learned from. Later data may have another, or be a folder."""


def file_column_among(names: Sequence[str], sheet: Sheet, finder: Finder, place: str) -> str | None:
    """The one whose cells look like the names of images or sounds, if any of those files exists."""
    found, doubts = [], []
    for name in filter(lambda name: _looks_like_files(sheet.columns[name]), names):
        cells = list(filter(is_filled, sheet.texts(name)))
        if not any(map(finder.has, cells)):
            doubts.append(f"no file that '{name}' names is in {finder.place}, and nothing is downloaded")
        elif 2 * len(set(cells)) < len(cells):
            doubts.append(f"many rows share each file that '{name}' names")
        else:
            found.append(name)
    if len(found) > 1:
        raise LatentuneError(
            f"{place} names files in the columns {some_of(found)}. Say which holds the items with --file-column, or "
            "to read it as an ordinary table, give --drop-column for each."
        )
    if doubts and not found:
        notice(f"Reading {place} as an ordinary table, since {doubts[0]}. To read the files, give --file-column.")
    return found[0] if found else None


def _looks_like_files(cells: np.ndarray) -> bool:
    if cells.dtype != object:
        return False
    texts = (cell.strip() for cell in cells[:ROWS_SEARCHED] if isinstance(cell, str))
    surveyed = list(islice(filter(is_filled, texts), CELLS_SURVEYED))
    return 2 * sum(map(has_item_suffix, surveyed)) > len(surveyed)


def files_in(
    sheet: Sheet, column: str, ids: np.ndarray | None, finder: Finder, place: str, skip_bad: bool
) -> tuple[Dataset, np.ndarray]:
    """The files that the `column` names, and the positions (N,) of their rows. With no `ids`, the cells are the ids."""
    cells = sheet.texts(column)
    paths: dict[int, str] = {}
    causes: dict[int, str] = {}
    first_rows: dict[str, int] = {}
    for chunk in in_chunks(len(cells), ROWS_AT_ONCE, "Finding files"):
        for row in range(chunk.start, chunk.stop):
            try:
                path = finder.find(cells[row])
            except NoFileError as error:
                causes[row] = str(error)
                continue
            first = first_rows.setdefault(path, row)
            if first == row or ids is not None:
                paths[row] = path
            else:
                causes[row] = f"'{cells[row]}' is also in row {sheet.lines[first]}, and the rows have no column 'id'"
    if causes:
        _refuse_or_mention(_in_words(causes, sheet.lines, place, column), len(causes), len(paths), skip_bad)
    rows = np.array(list(paths))
    data = dataset_of_paths(list(paths.values()), (cells if ids is None else ids)[rows].tolist(), place, finder.archive)
    shared = f" Its {len(paths):,} rows share {counted(len(first_rows), 'file')}." * (len(first_rows) < len(paths))
    notice(f"{place}: each row's item is the file that '{column}' names.{shared}")
    return data, rows


def _in_words(causes: dict[int, str], lines: np.ndarray, place: str, column: str) -> str:
    first, *others = causes
    numbers = ", ".join(str(lines[row]) for row in others[:ROWS_NAMED]) + ", ..." * (len(others) > ROWS_NAMED)
    more = f" No file can be taken for {counted(len(others), 'more row')} either ({numbers})." * bool(others)
    return f"{place}, row {lines[first]}, column '{column}': {causes[first]}.{more}"


def _refuse_or_mention(cause: str, bad: int, good: int, skip_bad: bool) -> None:
    if not good:
        raise LatentuneError(f"{cause} That is every row. Put the files beside the sheet, or write their full paths.")
    if not skip_bad:
        raise LatentuneError(f"{cause} Correct the sheet, or add --skip-bad to go on without such rows.")
    notice(f"Skipping {counted(bad, 'row')}. {cause}")
