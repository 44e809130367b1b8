"""Tables and data frames as data sets: a row an item."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from latentune.data.columns import Column, TableItems, find_name
from latentune.data.dataset import Dataset
from latentune.data.readers.arrays import label_texts
from latentune.data.readers.pages import check_width, read_parquet
from latentune.data.readers.sheets import read_sheet
from latentune.errors import LatentuneError, some_of
from latentune.events import notice


@dataclass(frozen=True)
class Roles:
    """The columns that are not measurements. `id`, `label` and `sequence` are found by those names unless given."""

    id: str | None = None
    label: str | None = None
    sequence: str | None = None
    group: str | None = None
    drop: tuple[str, ...] = ()
    by_usual_names: bool = True


def read_table(path: Path, roles: Roles) -> Dataset:
    if path.suffix.lower() == ".parquet":
        return read_frame(read_parquet(path), roles, str(path))
    sheet = read_sheet(path, expected=(roles.id or "id", roles.label or "label"))
    mark = sheet.decimal_mark()

    def column(name: str) -> Column:
        return Column.of_text(name, str(path), sheet.lines, sheet.columns[name], mark)

    return _dataset(str(path), list(sheet.columns), sheet.lines, sheet.columns.__getitem__, column, roles)


def read_frame(frame: pd.DataFrame, roles: Roles, place: str = "the data frame") -> Dataset:
    check_width(place, frame.shape[1])
    if isinstance(frame.index.name, str) and find_name(roles.id or "id", [frame.index.name]):
        frame = frame.reset_index(drop=frame.index.name in frame)
    frame, lines = frame.set_axis([str(name).strip() for name in frame], axis=1), np.arange(len(frame))
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()]
        raise LatentuneError(f"{place} has more than one column called {some_of(repeated)}. Rename one.")

    def texts(name: str) -> list[str]:
        values = frame[name].to_numpy(object, na_value=None)
        # In a table only an empty cell is unlabelled, so -1 stays.
        cells = label_texts(["-1" if pd.notna(v) is True and v == -1 else v for v in values], len(frame), name)
        return [cell.strip() for cell in cells.tolist()]

    def column(name: str) -> Column:
        if frame[name].dtype.kind in "iuf":
            return Column(name, place, lines, frame[name].to_numpy(float, na_value=np.nan))
        cells = ["" if pd.isna(cell) is True else str(cell).strip() for cell in frame[name]]
        return Column.of_text(name, place, lines, cells, ".")

    return _dataset(place, list(frame), lines, texts, column, roles)


def _dataset(
    place: str,
    names: list[str],
    lines: np.ndarray,
    texts: Callable[[str], Sequence[str]],
    column: Callable[[str], Column],
    roles: Roles,
) -> Dataset:
    def named(role: str, wanted: str | None) -> str | None:
        found = find_name(wanted or role, names) if wanted or (role != "group" and roles.by_usual_names) else None
        if wanted and not found:
            raise LatentuneError(f"--{role}-column: {place} has no column '{wanted}'. It has {some_of(names, 12)}.")
        return found

    if not len(lines):
        raise LatentuneError(f"{place} has no rows under its header. Give at least one item.")
    special = {role: named(role, getattr(roles, role)) for role in ("id", "label", "sequence", "group")}
    left_out = {*special.values(), *(named("drop", name) for name in roles.drop)}
    if not (columns := [column(name) for name in names if name not in left_out]):
        raise LatentuneError(f"{place} has only the columns {some_of(names)}, so nothing describes its items.")
    ids, labels, sequence, groups = (np.array(texts(name), dtype=str) if name else None for name in special.values())
    if ids is not None:
        _check_ids(place, special["id"], ids, lines)
    data = Dataset.of(place, TableItems(columns), ids, sequence=sequence, groups=groups)
    if labels is None:
        return data
    data = data.with_labels(labels)
    spellings = pd.Index([name.casefold() for name in data.classes])
    if alike := np.array(data.classes)[spellings.duplicated(keep=False)].tolist():
        notice(f"{place}: the labels {some_of(alike)} differ only in case, and are kept apart.")
    return data


def _check_ids(place: str, name: str | None, ids: np.ndarray, lines: np.ndarray) -> None:
    wrong = pd.Index(ids).duplicated() | (ids == "")
    if wrong.any():
        row = wrong.argmax()
        cause = f"the id '{ids[row]}' is also in row {lines[(ids == ids[row]).argmax()]}" if ids[row] else "no id"
        raise LatentuneError(
            f"{place}, row {lines[row]}, column '{name}': {cause}. Give each row an id of its own, or rename the "
            "column to have the rows numbered."
        )
