"""The user's own columns, cells and order, with our columns at the right."""

import csv
import re
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset, TableItems
from latentune.data.tables.cells import OUR_PREFIX, as_text
from latentune.data.tables.pages import OnPage, Original
from latentune.files import PathLike, atomically
from latentune.io.readers.delimited import Delimited
from latentune.io.writers.layout import Layout, laid_out
from latentune.io.writers.single_cell import is_h5ad, obs_table, write_h5ad
from latentune.io.writers.tables import check_table_output, escaped, keep_as_csv, past_excel, write_table

#: With no leading zero, and no more digits than Excel keeps.
PLAIN_NUMBER = re.compile(r"-?(?!0\d)\d[\d.,]{0,14}")
OURS = ("label", "confidence", "status", "runner_up", "novelty")


def full_frame(data: Dataset, assessed: pd.DataFrame) -> pd.DataFrame:
    """A row for each item. `assessed` is what `Labeller.assess` gives for `data`."""
    own = _original(data)
    if isinstance(own, OnPage):
        return _frame_of(laid_out(own, _lines(data), _given(data), _ours(assessed)))
    given = _given(data).set_axis(own.index)
    labels = own.get(given.name, pd.Series("", own.index))
    if (is_missing := (given != "") & (labels.map(as_text).str.strip() == "")).any():
        own = own.assign(**{str(given.name): labels.astype(object).mask(is_missing, given)})
    return own.assign(**{name: column.to_numpy() for name, column in _ours(assessed).items()})


def write_full(data: Dataset, assessed: pd.DataFrame, path: PathLike, force: bool = False) -> None:
    """A sheet keeps its title and footer too, and a workbook its formats, formulas and other worksheets."""
    if is_h5ad(path):
        write_h5ad(data, _ours(assessed), path, force)
        return
    check_table_output(path, force)
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        from latentune.io.writers import workbooks  # it needs the `excel` extra
    original = _original(data)
    page = original.page if isinstance(original, OnPage) else None
    if isinstance(original, OnPage):
        taken = workbooks.columns_taken(original.page) if suffix == ".xlsx" else 0
        layout = laid_out(original, _lines(data), _given(data), _ours(assessed), taken)
    else:
        frame = _with_index(full_frame(data, assessed))
        if suffix == ".parquet":
            write_table(frame, path, force)
            return
        layout = Layout.of_frame(frame)
    if suffix in (".csv", ".tsv"):
        _write_delimited(layout, path, page if isinstance(page, Delimited) else None)
        return
    if isinstance(page, Delimited):
        _make_numbers(layout, data)
    if suffix == ".parquet":
        write_table(_in_one_type_each(_frame_of(layout)), path, force)
    elif excess := past_excel(layout.rows):
        keep_as_csv(path, excess, lambda spare: write_full(data, assessed, spare))
    else:
        workbooks.write_workbook(layout, path, page)


def _frame_of(layout: Layout) -> pd.DataFrame:
    return pd.DataFrame([layout.rows[row] for row in layout.item_rows], columns=layout.names).infer_objects()


def _original(data: Dataset) -> Original:
    """The user's page, or else a frame with a row for each item of `data`."""
    original = data.items.original if isinstance(data.items, TableItems) else None
    if original is None and data.metadata is not None:
        return obs_table(data.metadata)
    if original is None:
        return pd.DataFrame({"id": data.ids, "label": data.label_names})
    return original if isinstance(original, OnPage) else original.iloc[data.rows]


def _given(data: Dataset) -> pd.Series:
    """The given labels, under their column's name. They are written out, so that a run on the result has them."""
    return pd.Series(data.label_names, name=getattr(data.items, "label_column", None) or "label", dtype=object)


def _lines(data: Dataset) -> np.ndarray:
    assert isinstance(data.items, TableItems)
    return next(iter(data.items.columns.values())).lines[data.rows]


def _make_numbers(layout: Layout, data: Dataset) -> None:
    """A text file's measurements become what they were read as, with as many decimals as they were typed with."""
    assert isinstance(data.items, TableItems)
    for column in data.items.columns.values():
        if column.name not in layout.names or not column.mostly_numbers:
            continue
        place = layout.names.index(column.name)
        for row, value in zip(layout.item_rows, column.numbers[data.rows], strict=True):
            text = layout.rows[row][place].strip()
            if PLAIN_NUMBER.fullmatch(text) and np.isfinite(value):
                digits = Decimal(re.sub(r"[.,]", "", text))
                decimals = round(np.log10(float(digits) / value)) if value else len(text.lstrip("-")[2:])
                layout.rows[row][place] = digits.scaleb(-decimals)


def _ours(assessed: pd.DataFrame) -> pd.DataFrame:
    return assessed[list(OURS)].astype({"confidence": float, "novelty": float}).round(4).add_prefix(OUR_PREFIX)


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


def _write_delimited(layout: Layout, path: PathLike, source: Delimited | None) -> None:
    """Cells of a text file go back as they came. Any other text is kept from running as a formula."""
    delimiter = "\t" if Path(path).suffix.lower() == ".tsv" else ","
    if source and delimiter == "," and source.delimiter != "\t":
        delimiter = source.delimiter
    has_decimal_commas = source and source.mark == ","

    def written(cell: Any, row: int, place: int) -> object:
        if source and not layout.is_new(row, place):
            return cell
        if isinstance(cell, str):
            return escaped(cell)
        return as_text(cell).replace(".", ",") if has_decimal_commas else as_text(cell)

    # Without a byte order mark, Excel would read UTF-8 as the encoding that the user saved in.
    encoding = "utf-8-sig" if source and source.needs_mark else "utf-8"
    with atomically(path) as staged, staged.open("w", encoding=encoding, errors="replace", newline="") as file:
        writer = csv.writer(file, delimiter=delimiter, lineterminator=source.line_end if source else "\n")
        writer.writerows(
            [written(cell, row, place) for place, cell in enumerate(cells)] for row, cells in enumerate(layout.rows)
        )
