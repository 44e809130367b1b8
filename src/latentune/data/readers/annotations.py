"""Small tables that say something about a data set's items: their labels, factors or pairs."""

from pathlib import Path

import numpy as np

from latentune.data.columns import Column
from latentune.data.dataset import Dataset
from latentune.data.readers.cells import category_key, column_key
from latentune.data.readers.pages import read_pages
from latentune.data.readers.sheets import read_sheet
from latentune.errors import LatentuneError, some_of
from latentune.events import notice


def read_labels(path: Path, data: Dataset, column: str = "label") -> list[str]:
    """One for each item of `data`, empty where the table gives none."""
    sheet = read_sheet(path, required=("id", column))
    names = [""] * len(data)
    for position, label, line in zip(
        data.positions_of(sheet["id"], str(path)), sheet[column], sheet.lines, strict=True
    ):
        if label and names[position] not in ("", label):
            raise LatentuneError(
                f"{path}, row {line}: '{data.ids[position]}' is labelled both '{names[position]}' and "
                f"'{label}'. Keep one."
            )
        names[position] = label or names[position]
    return names


def read_factor_labels(path: Path, data: Dataset) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The labelled items' positions (n,), and each factor as numbers (n, 1) or one-hot categories (n, c).

    A row is NaN where the factor is not known.
    """
    sheet = read_sheet(path, required=("id",))
    mark = sheet.decimal_mark()
    return data.positions_of(sheet["id"], str(path)), {
        name: _factor(Column.of_text(name, str(path), sheet.lines, cells, mark))
        for name, cells in sheet.columns.items()
        if column_key(name) != "id"
    }


def _factor(column: Column) -> np.ndarray:
    known = column.texts() != ""
    categories, codes = np.unique([category_key(cell) for cell in column.texts(known)], return_inverse=True)
    if column.mostly_numbers or len(categories) == len(codes):
        return column.checked_numbers()[:, None]
    one_hot = np.full((len(known), len(categories)), np.nan)
    one_hot[known] = np.eye(len(categories))[codes]
    return one_hot


def read_pair_ids(path: Path, data: Dataset) -> np.ndarray:
    """The ids (n, 2) in the two columns that hold the data's. A header and a title may stand above."""
    rows = max((page.rows for page in read_pages(path)), key=len)
    filled = [(line, row) for line, row in enumerate(rows, 1) if any(row)]
    while filled and sum(map(bool, filled[0][1])) < 2:
        del filled[0]
    if not filled:
        raise LatentuneError(f"{path} holds no usable pair. It needs two columns of ids.")
    cells, top = list({cell for _, row in filled for cell in row}), filled[0][1]
    known = set(np.array(cells)[data.find(cells) >= 0].tolist())
    # pandas saves its row numbers under an empty heading.
    columns = [column for column, cell in enumerate(top) if cell]
    named = [column for column in columns if column_key(top[column]) in ("first", "second")]
    if len(named) == 2:
        columns = sorted(named, key=lambda column: column_key(top[column]))
    elif len(columns) > 2:
        columns = [c for c in columns if any(row[c : c + 1] and row[c] in known for _, row in filled[1:])]
    if len(columns) != 2:
        raise LatentuneError(f"{path}: cannot tell which two columns hold the ids. Call them 'first' and 'second'.")
    pairs = [(line, [row[column] if column < len(row) else "" for column in columns]) for line, row in filled]
    if not top[0] or not known & set(pairs[0][1]):
        notice(f"Pairing the columns {some_of(pairs[0][1])} of {path}.")
        pairs = [(line, pair) for line, pair in pairs[1:] if pair != pairs[0][1] or pair[0] in known]
    for line, pair in pairs:
        for cell in pair:
            if cell not in known:
                cause = f"{data.name} has no id '{cell}'" if cell else "an id is missing"
                raise LatentuneError(f"{path}, row {line}: {cause}. The data's ids look like '{data.ids[0]}'.")
    return np.array([pair for _, pair in pairs], dtype=str)
