"""Tables and data frames as data sets: a row is an item, or names the file that is one."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import pandas as pd

from latentune.data import Column, Dataset, TableItems
from latentune.data.dataset import text_array
from latentune.data.labels import labels_in
from latentune.data.tables.cells import column_key, is_filled, is_ours, looks_numeric
from latentune.data.tables.own_sheet import OwnSheet
from latentune.data.tables.table import find_name
from latentune.io.readers.file_columns import Remembered, file_column_among, files_in
from latentune.io.readers.files import members_of, open_zip
from latentune.io.readers.finders import Finder, ZipFinder
from latentune.io.readers.frames import ids_in_index, sheet_of_frame
from latentune.io.readers.sheets import Sheet
from latentune.io.readers.table_files import READ_SUFFIXES, read_frame_file, read_sheet, suffix_of
from latentune.messages import LatentuneError, notice, some_of
from latentune.options import refuse_unused

#: The roles that a predictor remembers, beside the file column.
REMEMBERED = ("id", "label", "group")
_VECTOR = re.compile(
    r"[\[({]?\s*([-+]?\d*\.?\d+\.?(?:[eE][-+]?\d+)?(?:[,;\s]+[-+]?\d*\.?\d+\.?(?:[eE][-+]?\d+)?)+)\s*[\])}]?"
)


@dataclass(frozen=True)
class Roles:
    """The columns that are not measurements. `id`, `label` and `sequence` are found by those names unless given."""

    id: str | None = None
    label: str | None = None
    sequence: str | None = None
    group: str | None = None
    drop: tuple[str, ...] = ()
    by_usual_names: bool = True
    is_label_elsewhere: bool = False  # in a table of labels, so that this one need not have that column
    #: The column that names files. None looks for one, and False does not.
    file: str | Literal[False] | None = False
    used: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        """The headings under which these columns are looked for."""
        usual = ("id", "label", "sequence", None) if self.by_usual_names else (None,) * 4
        given = (self.id, self.label, self.sequence, self.group)
        names = [own or default for own, default in zip(given, usual, strict=True)]
        return [name for name in (*names, self.file) if name]

    def among(self, headings: Sequence[str], place: str = "") -> "Roles":
        """Without the remembered ones that the table at `place` lacks."""
        own = {role: getattr(self, role) for role in REMEMBERED}
        lacking = [role for role, name in own.items() if isinstance(name, Remembered) and not find_name(name, headings)]
        if place and "id" in lacking:
            notice(f"{place} has no column '{self.id}', which held the ids before. To name another, add --id-column.")
        return replace(self, **dict.fromkeys(lacking))  # type: ignore[arg-type]


def read_table(path: Path, roles: Roles, encoding: str | None = None, skip_bad: bool = False) -> Dataset:
    """Of a zip, the one table in it."""
    if path.suffix.lower() != ".zip":
        return _read_file(path, str(path), Finder(path), roles, encoding, skip_bad)
    if not path.is_file():
        raise LatentuneError(f"There is no file {path}.")
    archive = open_zip(path)
    members = members_of(archive)
    tables = _tables_among(members) or [name for name in members if suffix_of(Path(name)) == ".txt"]
    if len(tables) != 1:
        found = f"the tables {some_of(tables)}. Unpack it, and give one" if tables else "no table. Leave them out"
        raise LatentuneError(f"Flags that name columns need one table, but {path} holds {found}.")
    with TemporaryDirectory() as folder:
        unpacked = Path(folder, Path(tables[0]).name)
        unpacked.write_bytes(archive.read(members[tables[0]]))
        return _read_file(unpacked, f"{tables[0]} in {path}", ZipFinder(archive, tables[0]), roles, encoding, skip_bad)


def holds_one_table(archive: Path) -> bool:
    return archive.is_file() and len(_tables_among(members_of(open_zip(archive)))) == 1


def _tables_among(names: Iterable[str]) -> list[str]:
    """A .txt may be a read-me or a licence."""
    return [name for name in names if suffix_of(Path(name)) in {*READ_SUFFIXES} - {".txt"}]


def _read_file(path: Path, place: str, finder: Finder, roles: Roles, encoding: str | None, skip_bad: bool) -> Dataset:
    if (frame := read_frame_file(path, encoding)) is not None:
        return read_frame(frame, roles, place, finder, skip_bad)
    label = None if roles.is_label_elsewhere else roles.label or "label"
    sheet = read_sheet(path, expected=roles.names, encoding=encoding, label=label)
    return _dataset(place, sheet, roles.among(list(sheet.columns), place), finder, skip_bad)


def read_frame(
    frame: pd.DataFrame,
    roles: Roles,
    place: str = "the data frame",
    finder: Finder | None = None,
    skip_bad: bool = False,
) -> Dataset:
    sheet = sheet_of_frame(frame, place, set(map(column_key, roles.names)))
    roles = roles.among(list(sheet.columns), place)
    finder = finder or Finder(Path(place))  # from the working folder
    needs_ids = roles.by_usual_names and not find_name(roles.id or "id", list(sheet.columns))
    return _dataset(place, sheet, roles, finder, skip_bad, frame.index if needs_ids else None)


def _dataset(
    place: str, sheet: Sheet, roles: Roles, finder: Finder, skip_bad: bool, index: pd.Index | None = None
) -> Dataset:
    """An ordinary table with no column of ids takes them from the `index`."""
    names = [name for name in sheet.columns if not is_ours(name)]

    def named(role: str, wanted: str | None) -> str | None:
        found = find_name(wanted or role, names) if wanted or (role != "group" and roles.by_usual_names) else None
        if wanted and is_ours(wanted) and role != "drop":
            raise LatentuneError(f"--{role}-column: '{wanted}' holds latentune's own results, which are never read.")
        if wanted and not find_name(wanted, list(sheet.columns)) and not (role == "label" and roles.is_label_elsewhere):
            raise LatentuneError(f"--{role}-column: {place} has no column '{wanted}'. It has {some_of(names, 12)}.")
        return found

    if not len(sheet.lines):
        raise LatentuneError(f"{place} has no rows under its header. Give at least one item.")
    special = {role: named(role, getattr(roles, role)) for role in ("id", "label", "sequence", "group")}
    dropped = {named("drop", name) for name in roles.drop}
    if roles.file and not isinstance(roles.file, Remembered):
        file_column = named("file", roles.file)
    else:
        others = {special["label"], special["sequence"], special["group"], *dropped}
        file_column = _file_column(roles.file, [name for name in names if name not in others], sheet, finder, place)
    left_out = {*special.values(), *dropped, file_column}
    measured = [name for name in names if name not in left_out]
    if not (measured or file_column):
        raise LatentuneError(f"{place} has only the columns {some_of(names)}, so nothing describes its items.")
    used = [name for name in dict.fromkeys(named("use", wanted) for wanted in roles.used) if name]
    _check_used(used, measured, file_column, place)
    ids, labels, *marks = (sheet.texts(name) if name else None for name in special.values())
    if special["id"] == file_column:
        ids = None  # the files' reader checks them
    if ids is not None:
        _check_ids(place, special["id"], ids, sheet.lines)
    table = _items(place, sheet, measured)
    if file_column:
        data, rows = files_in(sheet, file_column, ids, finder, place, skip_bad)
    else:
        data = Dataset.of(place, table, ids if index is None else ids_in_index(index, place))
        rows = data.rows
    own_labels = np.full(len(sheet.lines), "")
    if labels is not None:
        data = replace(data.with_labels(labels_in(labels[rows], place)), has_decimal_commas=sheet.has_decimal_commas)
        own_labels = own_labels.astype(data.label_names.dtype)
        own_labels[rows] = data.label_names
    set_aside = {
        name: sheet.column(name, place) for name in names if name in left_out - {special["label"], special["id"]}
    }
    own = OwnSheet(
        sheet.original,
        sheet.lines,
        sheet.mark,
        table,
        set_aside,
        special["label"],
        own_labels,
        file_column,
        _items(place, sheet, used) if used else None,
    )
    sequence, groups = (None if texts is None else text_array(texts[rows]) for texts in marks)
    return replace(data, sequence=sequence, groups=groups, sheet=own, sheet_rows=rows)


def _file_column(
    remembered: str | Literal[False] | None, names: list[str], sheet: Sheet, finder: Finder, place: str
) -> str | None:
    """Where the user has named none."""
    if remembered is False:
        return None
    found = (remembered and find_name(remembered, names)) or file_column_among(names, sheet, finder, place)
    if remembered and not found:
        raise LatentuneError(
            f"{place} has no column '{remembered}', in which the labeller finds each row's file. It has "
            f"{some_of(names, 12)}. Add that column, or name another with --file-column."
        )
    return found


def _check_used(used: list[str], measured: list[str], file_column: str | None, place: str) -> None:
    if used and not file_column:
        refuse_unused(f"{place} names no files, so all its columns are used. See --file-column", use_columns=used)
    if taken := [name for name in used if name not in measured]:
        raise LatentuneError(
            f"--use-column: '{taken[0]}' holds the labels, ids, files, groups or sequences, or is dropped, so nothing "
            "may be predicted from it. Name another column."
        )


def _items(place: str, sheet: Sheet, names: list[str]) -> TableItems:
    """A column with a vector in each cell becomes a column for each of its numbers."""
    columns = []
    packed = []
    for name in names:
        vectors: np.ndarray | None = sheet.columns[name]
        if sheet.columns[name].ndim == 1:
            column = sheet.column(name, place)
            vectors = _vectors_in(column.cells)
            if vectors is None:
                columns.append(column)
            else:
                packed.append(column)
        if vectors is not None:
            columns += [Column(f"{name}[{axis}]", place, sheet.lines, each) for axis, each in enumerate(vectors.T)]
    return TableItems(columns, packed)


def _vectors_in(cells: np.ndarray) -> np.ndarray | None:
    """The numbers (N, k), if every filled cell lists k of them."""
    if cells.dtype != object:
        return None
    rows, vectors = [], []
    for row, cell in enumerate(cells):
        if not isinstance(cell, str) or is_filled(cell):
            if not isinstance(cell, str) or not (found := _VECTOR.fullmatch(cell)) or looks_numeric(cell):
                return None
            rows.append(row)
            vectors.append(np.array(re.split(r"[,;\s]+", found[1]), float))
    if len({len(vector) for vector in vectors}) != 1:
        return None
    # Whole numbers side by side may be ticked answers, or a telephone number.
    is_bracketed = cells[rows[0]][0] == "["
    if not (is_bracketed or any("." in cells[row] for row in rows) or (len(vectors[0]) > 3 and "," in cells[rows[0]])):
        return None
    numbers = np.full((len(cells), len(vectors[0])), np.nan)
    numbers[rows] = vectors
    return numbers


def _check_ids(place: str, name: str | None, ids: np.ndarray, lines: np.ndarray) -> None:
    if len({"", *ids}) > len(ids):
        return
    wrong = pd.Index(ids, dtype=object).duplicated() | (ids == "")
    row = wrong.argmax()
    cause = f"the id '{ids[row]}' is also in row {lines[(ids == ids[row]).argmax()]}" if ids[row] else "no id"
    raise LatentuneError(
        f"{place}, row {lines[row]}, column '{name}': {cause}. Give each row an id of its own, or rename the "
        "column to have the rows numbered."
    )
