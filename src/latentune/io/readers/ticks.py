"""Labels as one tick column for each code."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentune.data import Column, Dataset, TableItems
from latentune.data.codes import NO_CODE, code_key, joined, sets_in
from latentune.data.tables.cells import TRUTHS, category_key, is_ours
from latentune.data.tables.table import find_name
from latentune.io.readers.sheets import Sheet
from latentune.messages import LatentuneError, counted, listening, notice, some_of

BLANK, ZERO, TICK, ODD = range(4)
_MARKS = {key: TICK if truth else ZERO for key, truth in TRUTHS.items()}
_MARKS |= dict.fromkeys(("x", "\N{MULTIPLICATION SIGN}", *"✓✔☑☒✅√"), TICK) | {"☐": ZERO, "": BLANK}
#: A column is filled on the same rows as others if it is on under this share of the rest.
STRAY = 0.1


class Ticks(tuple[str, ...]):
    """The headings of tick columns, where others are those under which one column of labels is looked for."""


class Ticked(NamedTuple):
    """A label (R,) for each row, and all the `codes` that had a column."""

    labels: np.ndarray
    codes: tuple[str, ...]


def marks_in(column: Column) -> np.ndarray:
    """(R,). A survey tool ticks a box by writing its heading there."""
    places, texts = pd.factorize(column.texts())
    known = {category_key(column.name): TICK} | _MARKS
    return np.array([known.get(category_key(text.rstrip("\ufe0f")), ODD) for text in texts], int)[places]


def holds_ticks(column: Column) -> bool:
    """If perhaps with a mistyped cell."""
    counts = np.bincount(marks_in(column), minlength=ODD + 1)
    return bool(counts[ZERO] + counts[TICK] > 4 * counts[ODD])


def has_ticks(sheet: Sheet, place: str) -> bool:
    return sum(holds_ticks(sheet.column(name, place)) for name, cells in sheet.columns.items() if cells.ndim == 1) > 1


def ticked(columns: Sequence[Column], place: str) -> Ticked:
    """A row with neither a tick nor a zero was not looked at. Beside a column called `none`, only a tick counts."""
    marks = np.column_stack([marks_in(column) for column in columns])
    for row, at in np.argwhere(marks == ODD)[:1]:
        raise LatentuneError(
            f"{columns[at].at(row)}: '{columns[at].texts([row])[0]}' is no tick. Write 1 or x where the code applies, "
            "and else 0 or nothing. If this column is no code, name those that are with --label-column, once for each."
        )
    names = np.array([column.name for column in columns], object)
    is_code = np.array([code_key(name) != NO_CODE for name in names])
    is_read = marks.max(1) >= (ZERO if is_code.all() else TICK)
    labels = np.full(len(marks), "", object)
    labels[is_read] = [joined(names[is_code & (row == TICK)]) for row in marks[is_read]]
    said = f"{place}: reading the tick columns {some_of(names, 50)} as codes."
    if unread := int((~is_read).sum()):
        how = f"write 0, or tick a column called '{NO_CODE}'" if is_code.all() else f"tick '{names[~is_code][0]}'"
        said += f" With no tick, {counted(unread, 'row')} count as not looked at. Where no code applies, {how}."
    notice(said)
    return Ticked(labels, tuple(names[is_code]))


def ticked_in(sheet: Sheet, place: str, data: Dataset, ids: Sequence[str], labels: Sequence[str]) -> Ticked | None:
    """Of a table that goes with the `data`, if the `labels` name tick columns or it has no others."""
    names = [name for name in sheet.columns if not (is_ours(name) or find_name(name, ids))]
    are_named = isinstance(labels, Ticks) and any(find_name(name, names) for name in labels)
    if not are_named and any(any(sheet.texts(name)) for name in (*labels, "label") if find_name(name, names)):
        return None
    columns = {name: sheet.column(name, place) for name in names if sheet.columns[name].ndim == 1}
    if are_named:
        return ticked(_named(labels, columns, place), place)
    own = _columns_of(data)
    # It may be a copy of the data's own sheet, whose measurements are filled in throughout.
    measured = [name for name in columns if (found := find_name(name, list(own))) and marks_in(own[found]).all()]
    found_here = [column for name, column in columns.items() if name not in measured and holds_ticks(column)]
    return ticked(found_here, place) if len(found_here) > 1 else None


def _named(names: Sequence[str], columns: Mapping[str, Column], place: str) -> list[Column]:
    found = {name: find_name(name, list(columns)) for name in names}
    if absent := [name for name in names if not found[name]]:
        raise LatentuneError(f"--label-column: {place} has no column '{absent[0]}'. It has {some_of(columns, 12)}.")
    return [columns[name] for name in dict.fromkeys(found.values()) if name]


def _columns_of(data: Dataset) -> dict[str, Column]:
    return data.sheet.table.columns if data.sheet else {}


def with_ticks(data: Dataset, names: Sequence[str]) -> Dataset:
    """With those of its own columns as its labels."""
    if not data.sheet:
        raise LatentuneError(f"{data.name} is not a table, so it has no tick columns. Give them in a --labels table.")
    columns = _named(names, _columns_of(data), data.name)
    labels, codes = ticked(columns, data.name)
    sheet = replace(data.sheet, labels=labels, tick_columns=tuple(column.name for column in columns))
    if not _label_column_repeats(data, labels[data.sheet_rows], codes):
        sheet = replace(sheet, label_column=None)
    data = replace(data.with_labels(np.where(data.is_checked, "", labels[data.sheet_rows])), sheet=sheet, codes=codes)
    return without_columns(data, sheet.tick_columns)


def with_earlier_ticks(data: Dataset, names: Sequence[str]) -> Dataset:
    """For when other labels will take their place, and be written back into those columns, if it has them."""
    columns = _columns_of(data)
    found = [find_name(name, list(columns)) for name in names]
    if not all(name and ODD not in marks_in(columns[name]) for name in found):
        return data
    with listening(lambda _: None):  # they are not the labels of this run
        return with_ticks(data, names)


def _label_column_repeats(data: Dataset, ticks: np.ndarray, codes: Collection[str]) -> bool:
    """Whether it has a column of these `codes` too. One that differs from the `ticks` (N,) is refused."""
    sets = sets_in(data.label_names.tolist(), codes)
    if not frozenset().union(*sets) & set(codes):
        return False
    if len(rows := data.lines[(data.labels >= 0) & (np.array(list(map(joined, sets)), object) != ticks)]):
        raise LatentuneError(
            f"{data.name}: the column 'label' has other codes than the ticks in {counted(len(rows), 'row')}, from row "
            f"{rows[0]} on. To use that column, leave out --label-column. To use the ticks, delete it."
        )
    return True


def without_columns(data: Dataset, names: Collection[str]) -> Dataset:
    """So that nothing is predicted from them."""
    sheet = data.sheet
    if not (sheet and names):
        return data
    if used := [name for name in sheet.used_names if name in names]:
        raise LatentuneError(f"--use-column: '{used[0]}' holds labels, so nothing may be predicted from it.")
    if not sheet.file_column and set(names) >= set(sheet.table.columns):
        raise LatentuneError(f"{data.name} has only the tick columns {some_of(names)}, so nothing describes its items.")
    set_aside = {**sheet.set_aside, **{name: sheet.table.columns[name] for name in names}}
    items = data.items.without(names) if isinstance(data.items, TableItems) else data.items
    return replace(data, items=items, sheet=replace(sheet, table=sheet.table.without(names), set_aside=set_aside))


def ticks_among(data: Dataset, codes: Collection[str], by_rows_too: bool = False) -> list[str]:
    """Those of its own tick columns that are named after the `codes`, and any that are filled on the same rows only.

    If none is so named, `by_rows_too` takes those that were filled in for some rows only, where that is plain.
    """
    columns, keys = _columns_of(data), set(map(code_key, codes))
    named = [name for name in columns if keys and code_key(name) in keys and holds_ticks(columns[name])]
    if not (named or by_rows_too):
        return []
    marks = {name: marks_in(column) for name, column in columns.items() if holds_ticks(column)}
    partial = {name: own for name, own in marks.items() if not own.all()}
    is_filled = np.any([marks[name] for name in named], 0) if named else _filled_together(list(partial.values()))
    if is_filled is None:
        return []
    beside = [name for name, own in partial.items() if np.count_nonzero(own[~is_filled]) < STRAY * np.sum(~is_filled)]
    return [name for name in marks if name in named or name in beside or (named and code_key(name) == NO_CODE)]


def _filled_together(marks: list[np.ndarray]) -> np.ndarray | None:
    """(R,): the rows that columns with these `marks` were filled on, unless several such sets may be meant."""
    only_ticked = [own for own in marks if ZERO not in own]
    uses = Counter((own != BLANK).tobytes() for own in marks if ZERO in own)
    shared = [np.frombuffer(rows, bool) for rows, count in uses.items() if count > 1]
    if not shared:
        return np.any(only_ticked, 0) if len(only_ticked) > 1 else None
    # Measurements that are missing in the same few rows look alike.
    is_filled = min(shared, key=np.sum)
    return is_filled if is_filled.mean() <= 0.5 or (len(shared) == 1 and len(only_ticked) < 2) else None


def how_to_name(data: Dataset) -> str:
    """Advice, if its own columns may be ticks."""
    if found := ticks_among(data, (), by_rows_too=True):
        return f"If {some_of(found, 3)} tick codes, add --target multilabel, or name each with --label-column"
    names = [name for name, column in _columns_of(data).items() if holds_ticks(column)]
    is_likely = len(names) > 1 and 2 * len(names) >= len(_columns_of(data))
    return f"If columns such as {some_of(names, 3)} tick codes, name each with --label-column" if is_likely else ""
