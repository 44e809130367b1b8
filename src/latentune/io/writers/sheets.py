"""The user's own columns, cells and order, with our columns at the right."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from decimal import Decimal
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from latentune import machine
from latentune.data import Column, Dataset
from latentune.data.codes import joined, joining_in, sets_in
from latentune.data.tables.cells import OUR_PREFIX, as_text, number
from latentune.data.tables.pages import OnPage, Original
from latentune.files import PathLike, atomically
from latentune.io.readers.delimited import Delimited
from latentune.io.writers.corrections import check_no_corrections, with_check_digits
from latentune.io.writers.delimited import as_delimited
from latentune.io.writers.layout import Labels, Layout, laid_out
from latentune.io.writers.single_cell import check_h5ad, is_h5ad, obs_table, write_h5ad
from latentune.io.writers.tables import (
    PastExcelError,
    as_parquet,
    as_workbook,
    check_fits_excel,
    check_table_output,
    keep_as_csv,
)
from latentune.io.writers.ticks import as_ticks
from latentune.messages import counted, notice, some_of

#: With no leading zero, and no more digits than Excel keeps.
PLAIN_NUMBER = re.compile(r"-?(?!0\d)\d[\d.,]{0,14}")
#: Our columns that not every run adds.
OF_ONE_TARGET = re.compile(rf"{OUR_PREFIX}(confidence|runner_up|low|high|predicted|p_.+)")


class Rendered(NamedTuple):
    content: bytes
    #: What the file lacks of the user's.
    losses: Sequence[str] = ()


def check_hand_in(data: Dataset, path: PathLike | None, full: bool, classes: Sequence[str] = ()) -> None:
    """Fails now, and not after the work, if the result cannot be written: the real writer runs on made-up answers.

    `classes` are those that may be predicted, beside the data's own.
    """
    if full:
        check_corrections(data)
    if not (path and machine.is_first()):
        return
    if is_h5ad(path):
        check_h5ad(data, path)
        return
    names = np.array([*data.classes, *classes] or [""], dtype=object)
    columns = {"label": np.resize(names, len(data)), "runner_up": np.resize(names[::-1], len(data))}
    if full:
        made_up = pd.DataFrame({**columns, "confidence": 0.5, "status": "sure", "novelty": 0.5})
        _rendered(data, made_up, path, _labels(data))
    elif Path(path).suffix.lower() == ".xlsx":
        check_fits_excel([["id", "label"], *zip(data.ids[data.labels < 0], columns["label"], strict=False)], path)


def check_corrections(data: Dataset) -> None:
    """Refuses an earlier output in which labels were typed over ours, since those are never read."""
    if f"{OUR_PREFIX}label" in _headings(data):
        check_no_corrections(_as_typed(data), _labels(data), data.name)


def labels_changed(data: Dataset) -> int:
    """How many of the labels in the user's own table are others in the full table."""
    return int(_labels(data).is_overruled.sum())


def full_frame(data: Dataset, assessed: pd.DataFrame) -> pd.DataFrame:
    """A row for each item or skipped row. `assessed` is what `Labeller.assess` gives for `data`."""
    check_corrections(data)
    return _frame(data, assessed, _labels(data))


def write_full(data: Dataset, assessed: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    """A text file keeps its encoding and dialect, and a workbook all but its macros."""
    check_corrections(data)
    labels = _labels(data)
    if is_h5ad(path):
        # Of a subset, the column would be emptied for the other cells.
        is_changed = labels.is_overruled.any() and len(data) == len(data.items)
        hers = {labels.column: np.where(labels.is_written, labels.given, labels.own)} if is_changed else {}
        write_h5ad(data, _ours(assessed, data).assign(**hers), path, force)
        return
    check_table_output(path, force)
    try:
        rendered = _rendered(data, assessed, path, labels)
    except PastExcelError as error:
        keep_as_csv(path, error, lambda spare: write_full(data, assessed, spare))
    with atomically(path) as staged:
        staged.write_bytes(rendered.content)
    for remark in [*_remarks_on(labels, data, assessed), *rendered.losses]:
        notice(f"{path}: {remark}")


def _remarks_on(labels: Labels, data: Dataset, assessed: pd.DataFrame) -> list[str]:
    remarks = []
    unit, place = (
        ("row", "the tick columns") if data.sheet and data.sheet.tick_columns else ("cell", f"'{labels.column}'")
    )
    if len(ids := data.ids[labels.is_overruled]):
        remarks.append(f"your later labels changed {counted(len(ids), unit)} of {place}: {some_of(ids)}.")
    if added := [name for name in labels.ticks if name not in _headings(data)]:
        remarks.append(f"it has new tick columns, {some_of(added, 50)}. If you name yours to read it, name those too.")
    is_set_aside = (labels.given == "") & ~labels.is_written & pd.Index(labels.own).isin(data.classes)
    is_set_aside &= not pd.api.types.is_float_dtype(assessed["label"])  # an estimate always differs
    if len(ids := data.ids[is_set_aside & (labels.own != assessed["label"].to_numpy(object))]):
        remarks.append(
            f"the guess differs from {counted(len(ids), unit)} of {place} that this run did not use as "
            f"labels, and left unchanged: {some_of(ids)}."
        )
    return remarks


def _rendered(data: Dataset, assessed: pd.DataFrame, path: PathLike, labels: Labels) -> Rendered:
    suffix = Path(path).suffix.lower()
    sheet = data.sheet
    if not (sheet and isinstance(original := sheet.original, OnPage)):
        labels = labels if suffix == ".parquet" else _with_numbers(labels, assessed["label"], own_too=False)
        frame = _with_index(_frame(data, assessed, labels))
        if suffix == ".parquet":
            return Rendered(as_parquet(frame, path))
        layout = Layout.of_frame(frame)
        return Rendered(as_workbook(layout, path) if suffix == ".xlsx" else as_delimited(layout, path))
    page = original.page
    labels = _with_numbers(labels, assessed["label"], isinstance(page, Delimited) and suffix in (".xlsx", ".parquet"))
    # Formulas would all have to move to make room for a header.
    if suffix == ".xlsx" and page.workbook and original.header.row is not None:
        return _in_her_workbook(data, original, _ours(assessed, data), path, labels)
    layout = _laid_out(data, original, labels, _ours(assessed, data))
    source = page if isinstance(page, Delimited) else None
    if suffix in (".csv", ".tsv"):
        return Rendered(as_delimited(layout, path, source, has_decimal_commas=bool(source) and sheet.mark == ","))
    if source:
        _make_numbers(layout, sheet.table.columns.values(), _rows_shown(data))
    if suffix == ".parquet":
        return Rendered(as_parquet(_in_one_type_each(_frame_of(layout)), path))
    losses = [] if source else [f"it has the values of the worksheet '{page.name}', but no formats or formulas."]
    return Rendered(as_workbook(layout, path), losses)


def _with_numbers(labels: Labels, values: pd.Series, own_too: bool) -> Labels:
    """Where our `values` (N,) are numbers, the given labels that are plain ones are written as such."""
    if not pd.api.types.is_float_dtype(values):
        return labels
    pairs = zip(labels.given, values, strict=True)
    is_plain = np.array(
        [
            bool(PLAIN_NUMBER.fullmatch(text)) and value in (number(text, "."), number(text, ","))
            for text, value in pairs
        ]
    )
    given = np.where(is_plain, values.to_numpy(object), labels.given)
    return labels._replace(given=given, is_written=labels.is_written | (is_plain & own_too))


def _in_her_workbook(data: Dataset, original: OnPage, ours: pd.DataFrame, path: PathLike, labels: Labels) -> Rendered:
    from latentune.io.writers.excel.worksheets import Worksheet, copying  # it needs the `excel` extra

    with copying(data.name):
        sheet = Worksheet(original.page.workbook, original.page.name)
        taken = sheet.columns_taken(original.header.first, int(_lines_shown(data).max()))
        layout = _laid_out(data, original, labels, ours, taken)
        check_fits_excel(layout.rows, path)
        losses = sheet.fill_in(layout)
        return Rendered(sheet.saved(), losses)


def _frame(data: Dataset, assessed: pd.DataFrame, labels: Labels) -> pd.DataFrame:
    own = _original(data)
    if isinstance(own, OnPage):
        frame = _frame_of(_laid_out(data, own, labels, _ours(assessed, data)))
        numbers = assessed.select_dtypes("floating").add_prefix(OUR_PREFIX)
        return frame.assign(**{name: pd.to_numeric(frame[name], errors="coerce") for name in numbers})
    for name, (values, is_written) in labels.changes.items():
        if name in labels.ticks:  # which keep their type
            cells = np.where(is_written, np.where(values == "", np.array(None), values), own.get(name))
            own = own.assign(**{name: pd.Series(cells, own.index).convert_dtypes()})
        else:
            own = own.assign(**{name: np.where(is_written, values, _texts(own, name))})
    ours = {name: column.to_numpy() for name, column in _ours(assessed, data).items()}
    return _with_skipped_rows(own.assign(**ours), data)


def _rows_shown(data: Dataset) -> np.ndarray:
    """Positions in its sheet. A row whose file could not be read is no item, but it is still the user's."""
    assert data.sheet
    return np.arange(len(data.sheet.lines)) if data.sheet.file_column else data.sheet_rows


def _lines_shown(data: Dataset) -> np.ndarray:
    assert data.sheet
    return data.sheet.lines[_rows_shown(data)]


def _laid_out(data: Dataset, original: OnPage, labels: Labels, ours: pd.DataFrame, taken: int = 0) -> Layout:
    layout = laid_out(original, data.lines, labels, ours, taken)
    return replace(layout, item_rows=_lines_shown(data) + layout.item_rows[0] - data.lines[0])


def _with_skipped_rows(frame: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    sheet = data.sheet
    if not (sheet and isinstance(sheet.original, pd.DataFrame)):
        return frame
    skipped = np.setdiff1d(_rows_shown(data), data.sheet_rows)
    order = np.argsort(np.append(data.sheet_rows, skipped))
    return pd.concat([frame, sheet.original.iloc[skipped]]).iloc[order] if len(skipped) else frame


def _frame_of(layout: Layout) -> pd.DataFrame:
    rows = [layout.rows[row][: len(layout.names)] for row in layout.item_rows]
    return pd.DataFrame(rows, columns=layout.names).infer_objects()


def _original(data: Dataset) -> Original:
    """The user's page, or else a frame with a row for each item of `data`."""
    if data.sheet:
        original = data.sheet.original
        return original if isinstance(original, OnPage) else original.iloc[data.sheet_rows]
    if data.metadata is not None:
        return obs_table(data.metadata)
    return pd.DataFrame({"id": data.ids, "label": data.label_names})


def _as_typed(data: Dataset) -> pd.DataFrame:
    """The user's cells, in a row for each item."""
    own = _original(data)
    if not isinstance(own, OnPage):
        return own
    return own.page.body(own.header.first).reindex(data.lines).rename(columns=dict(enumerate(own.header.names)))


def _labels(data: Dataset) -> Labels:
    """The given labels are written out, so that a run on the result has them."""
    ticks = data.sheet.tick_columns if data.sheet else ()
    column = getattr(data.sheet or data.items, "label_column", None) or ("" if ticks else "label")
    given = data.label_names.astype(object)
    if data.sheet:
        own = data.sheet.labels[data.sheet_rows].astype(object)
    else:
        own = _texts(_original(data), column) if data.metadata is not None else np.full(len(data), "", object)
    is_said = given != "" if data.is_withdrawn is None else (given != "") | data.is_withdrawn
    is_same = given == own
    if joining_in(data.classes):  # the same codes in another order are no change
        is_same |= (own != "") & (given == np.array(list(map(joined, sets_in(own.tolist()))), object))
    labels = Labels(column, own, given, is_said & ~is_same)
    if ticks and labels.is_written.any():
        return labels._replace(ticks=as_ticks(labels, data, _as_typed(data)))
    return labels


def _texts(frame: pd.DataFrame, column: str) -> np.ndarray:
    """(N,), all empty if there is no such column."""
    return np.array(list(map(as_text, frame.get(column, [""] * len(frame)))), dtype=object)


def _make_numbers(layout: Layout, columns: Iterable[Column], rows: np.ndarray) -> None:
    """A text file's measurements become numbers, with as many decimals as they were typed with."""
    for column in columns:
        if column.name not in layout.names or not column.mostly_numbers:
            continue
        place = layout.names.index(column.name)
        for row, value in zip(layout.item_rows, column.numbers[rows], strict=True):
            text = layout.rows[row][place].strip()
            if PLAIN_NUMBER.fullmatch(text) and np.isfinite(value):
                digits = Decimal(re.sub(r"[.,]", "", text))
                typed = len(re.sub(r"^.*[.,]|^[^.,]*$", "", text))
                has_only_thousands = value and float(digits) == value
                layout.rows[row][place] = digits if has_only_thousands else digits.scaleb(-typed)


def _ours(assessed: pd.DataFrame, data: Dataset) -> pd.DataFrame:
    """Any that only an earlier run had are emptied, so that they do not pass for this one's."""
    ours = assessed.drop(columns="id", errors="ignore")
    ours = ours.assign(
        **{name: ours[name].astype(float).round(4) for name in ("confidence", "novelty") if name in ours}
    )
    ours = ours.assign(novelty=with_check_digits(ours["novelty"], ours["label"])).add_prefix(OUR_PREFIX)
    stale = [name for name in _headings(data) if OF_ONE_TARGET.fullmatch(name) and name not in ours]
    return ours.assign(**dict.fromkeys(stale, np.nan))


def _headings(data: Dataset) -> list[str]:
    own = _original(data)
    return list(map(str, own.header.names if isinstance(own, OnPage) else own))


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """Turns the frame's index into columns, if the ids came from it."""
    is_plain = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
    has_ids = frame.index.names == [None] and any(str(name).strip().casefold() == "id" for name in frame)
    if is_plain or has_ids or set(frame.index.names) & set(frame):
        return frame
    return frame.reset_index(names="id" if frame.index.names == [None] else None)


def _in_one_type_each(frame: pd.DataFrame) -> pd.DataFrame:
    """Gives each column one type and a name, as Parquet requires."""
    columns = {}
    for place, (name, cells) in enumerate(frame.items(), 1):
        typed = cells.map(lambda cell: float(cell) if isinstance(cell, Decimal) else None if cell == "" else cell)
        columns[name or f"column {place}"] = cells.map(as_text) if typed.dtype == object else typed
    return pd.DataFrame(columns)
