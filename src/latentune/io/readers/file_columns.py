"""A sheet's column that names each row's image or sound: telling which it is, and finding the files."""

import filecmp
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from pathlib import Path

import numpy as np

from latentune.data import Dataset
from latentune.data.tables.cells import is_filled
from latentune.io.readers.files import dataset_of_paths, has_item_suffix, is_hidden
from latentune.io.readers.sheets import Sheet
from latentune.messages import LatentuneError, counted, in_chunks, notice, some_of

CELLS_SURVEYED = 200
#: A file is looked for so many folders down. The sheet may lie at the top of a whole disk.
DEEPEST = 3
ROWS_NAMED = 10
ROWS_AT_ONCE = 1000

_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)


class Remembered(str):
    """The file column of the sheet that a labeller was fitted on. Later data may have another, or be a folder."""


class NoFileError(LatentuneError):
    """Says why a cell leads to no single file."""


class Finder:
    """Finds files by their paths from `folder`, or by their names in the folders below it."""

    def __init__(self, folder: Path, sheet_name: str = "") -> None:
        self.folder = folder.absolute()
        self._sheet_name = sheet_name

    def find(self, cell: str) -> Path:
        if not cell:
            raise NoFileError("the cell is empty")
        if _URL.match(cell):
            raise NoFileError(f"'{cell}' is a web address, and nothing is downloaded")
        typed = os.path.expanduser(cell.replace("\\", "/"))  # noqa: PTH111 - Path's fails on an unknown user
        if os.path.isfile(self.folder / typed):  # noqa: PTH113 - Path's fails on too long a name
            return self.folder / typed
        found = self._by_ending.get(_key(typed.removeprefix("./")), [])
        # train.csv speaks of train/, where test/ has a file of the same name.
        found = [name for name in found if self._sheet_name in name.split("/")[:-1]] or found
        if not found:
            raise NoFileError(f"there is no file '{cell}' in {self.folder}, or in the folders there")
        first, *others = (self.folder / name for name in found)
        # Copies, such as those that --into makes, leave no doubt.
        if not all(filecmp.cmp(first, other, shallow=False) for other in others):
            raise NoFileError(f"'{cell}' may be any of {some_of(found)}, so it needs its folder in front")
        return first

    def has(self, cell: str) -> bool:
        """Whether it names a file, or several."""
        try:
            return bool(self.find(cell))
        except NoFileError:
            return _key(cell.replace("\\", "/")) in self._by_ending

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        """Relative paths, the shortest first, under each of their endings with and without its suffix."""
        paths = defaultdict(list)
        for path in sorted(self._walk(), key=lambda path: (path.count("/"), path)):
            parts = _key(path).split("/")
            for ending in ("/".join(parts[start:]) for start in range(len(parts))):
                paths[ending].append(path)
                paths[ending.rpartition(".")[0]].append(path)
        return paths

    def _walk(self) -> Iterator[str]:
        for place, folders, names in os.walk(self.folder, followlinks=True):
            above = Path(place).relative_to(self.folder).parts
            folders[:] = [name for name in folders if len(above) < DEEPEST and not is_hidden(name)]
            for name in filter(has_item_suffix, names):
                if not is_hidden(name) and Path(place, name).is_file():
                    yield "/".join([*above, name])


def _key(path: str) -> str:
    """Windows and macOS tell no cases apart, and macOS spells accents in its own way."""
    return unicodedata.normalize("NFC", path).casefold()


def file_column_among(names: Sequence[str], sheet: Sheet, finder: Finder, place: str) -> str | None:
    """The one whose cells look like the names of images or sounds, if any of those files exists."""
    found, doubts = [], []
    for name in filter(lambda name: _looks_like_files(sheet.columns[name]), names):
        cells = list(filter(is_filled, sheet.texts(name)))
        if not any(map(finder.has, cells)):
            doubts.append(f"no file that '{name}' names is in {finder.folder}, and nothing is downloaded")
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
    texts = (cell.strip() for cell in cells if isinstance(cell, str))
    surveyed = list(islice(filter(is_filled, texts), CELLS_SURVEYED))
    return 2 * sum(map(has_item_suffix, surveyed)) > len(surveyed)


def files_in(
    sheet: Sheet, column: str, ids: np.ndarray | None, finder: Finder, place: str, skip_bad: bool
) -> tuple[Dataset, np.ndarray]:
    """The files that the `column` names, and the positions (N,) of their rows. With no `ids`, the cells are the ids."""
    cells = sheet.texts(column)
    paths: dict[int, Path] = {}
    causes: dict[int, str] = {}
    first_rows: dict[Path, int] = {}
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
    data = dataset_of_paths(list(paths.values()), (cells if ids is None else ids)[rows].tolist(), place)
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
