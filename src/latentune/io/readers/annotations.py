"""What is said of a data set's items: small tables of their labels, factors or pairs.

Some labels do not mean what they seem to: placeholders for none, and folders that are not classes.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from latentune.data import Column, Dataset
from latentune.data.codes import joining_in, means_no_code
from latentune.data.labels import is_a_scale, label_in, labels_in, unwrapped
from latentune.data.measurements import verdict_for
from latentune.data.tables.cells import as_text, category_key, column_key, is_filled, trimmed, visible
from latentune.data.tables.table import find_name
from latentune.io.readers.files import has_item_suffix
from latentune.io.readers.sheets import Sheet
from latentune.io.readers.table_files import read_pages, read_sheet
from latentune.io.readers.ticks import Ticks, how_to_name, ticked_in
from latentune.messages import LatentuneError, notice, some_of
from latentune.options import ClassFolder

SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
LABEL_NAMES = re.compile(r".*(class|label|target|category|species|diagnosis|outcome|type|kind)s?|y")
#: The columns of our own short tables.
GUESSES = (["id", "label", "confidence"], ["id", "label", "low", "high"])
NO_LABEL = {"unlabelled", "unlabeled", "tbd", "todo", "??", "???", "[]"}


def id_headings(data: Dataset, id_column: str | None) -> list[str]:
    """Those under which another table may name the items of `data`."""
    return [name for name in (id_column, "id", data.sheet and data.sheet.file_column) if name]


def read_labels(
    path: Path, data: Dataset, ids: Sequence[str], labels: Sequence[str], encoding: str | None
) -> tuple[Dataset, Sheet]:
    """`data` under the labels of a table, and that table. `ids` and `labels` are headings. Tick columns will do too."""
    sheet = None
    with suppress(LatentuneError):  # the next reading then says all that the table lacks
        sheet = read_sheet(path, (ids,), labels, encoding, labels[0])
    if sheet and (found := ticked_in(sheet, str(path), data, ids, labels)):
        return replace(
            data.with_labels(_placed(found.labels.tolist(), sheet, data, ids, path)), codes=found.codes
        ), sheet
    labels = ["label"] if isinstance(labels, Ticks) else labels
    if not (sheet and find_name(labels[0], list(sheet.columns))):
        sheet = read_sheet(path, required=(ids, labels), encoding=encoding, label=labels[0])
    cells = column_in(sheet, path, data, ids, labels)
    return replace(data.with_labels(labels_in(cells, str(path))), codes=()), sheet


def read_column(
    path: Path, data: Dataset, ids: Sequence[str], labels: Sequence[str], encoding: str | None
) -> list[str]:
    sheet = read_sheet(path, required=(ids, labels), encoding=encoding, label=labels[0])
    return column_in(sheet, path, data, ids, labels)


def column_in(sheet: Sheet, path: Path, data: Dataset, ids: Sequence[str], labels: Sequence[str]) -> list[str]:
    """A text for each item of `data`, empty if the table gives none. Here -1 is a name like any other."""
    if list(sheet.columns) in GUESSES:
        notice(f"{path} looks like latentune's own guesses. As labels they count as true, and inflate the estimate.")
    return _placed(unwrapped(_texts(sheet, labels)), sheet, data, ids, path)


def _placed(cells: Sequence[str], sheet: Sheet, data: Dataset, ids: Sequence[str], path: Path) -> list[str]:
    """The `cells` of the sheet's rows, in the order of the items."""
    names = [""] * len(data)
    positions = positions_in(sheet, data, ids, path)
    for position, label, line in zip(positions, map(visible, cells), sheet.lines, strict=True):
        if label and names[position] not in ("", label):
            raise LatentuneError(
                f"{path}, row {line}: '{data.ids[position]}' is labelled both '{names[position]}' and "
                f"'{label}'. Keep one, or if both apply, join them in one cell with ';'."
            )
        names[position] = label or names[position]
    return names


def positions_in(sheet: Sheet, data: Dataset, ids: Sequence[str], path: Path) -> np.ndarray:
    """Of the items that the rows of the table at `path` name, under one of the headings `ids`."""
    return data.positions_of(_completed(_texts(sheet, ids), data, path), str(path))


def _texts(sheet: Sheet, headings: Sequence[str]) -> list[str]:
    return sheet.texts(next(name for name in headings if find_name(name, list(sheet.columns)))).tolist()


def column_of(data: Dataset, name: str) -> np.ndarray:
    """The texts (N,) in one of the data's own columns, whether or not a model reads it."""
    if data.metadata is not None and (found := find_name(name, list(map(str, data.metadata)))):
        return np.array([as_text(cell) for cell in data.metadata[found]], object)
    columns = {**data.sheet.table.columns, **data.sheet.set_aside} if data.sheet else {}
    if found := find_name(name, list(columns)):
        return columns[found].texts(data.sheet_rows)
    known = [*columns, *(() if data.metadata is None else data.metadata)]
    has = f"It has {some_of(known, 12)}" if known else "Give a table that has it, and a row for each item, as --labels"
    raise LatentuneError(f"{data.name} has no column '{name}'. {has}.")


def column_beside(
    path: Path, data: Dataset, name: str, id_column: str | None, encoding: str | None
) -> pd.Series | None:
    """(N,) from the table of labels at `path`, if the data is no table itself and that one has such a column."""
    ids = id_headings(data, id_column)
    if data.sheet or not find_name(name, list(read_sheet(path, (ids,), (), encoding).columns)):
        return None
    return pd.Series(read_column(path, data, ids, [name], encoding), name=name)


def _completed(names: Sequence[str], data: Dataset, path: Path) -> Sequence[str]:
    """Completes file names to ids, where the table omits their folders or suffix, or puts more folders in front."""
    is_known = data.find(names) >= 0
    if is_known.all() or not (data.is_from_folders or (data.items.are_files and has_item_suffix(data.ids[0]))):
        return names
    owners = defaultdict(list)
    for own in data.ids.tolist():
        for ending in _endings(own):
            for name in {ending, ending.rpartition(".")[0]}:
                owners[name].append(own)

    def completed(name: str) -> str:
        name = unicodedata.normalize("NFC", name).replace("\\", "/")
        found = owners.get(name) or [ending for ending in _endings(name) if ending in owners.get(ending, ())][:1]
        # train.csv speaks of train/, where test/ has a file of the same name.
        found = [own for own in found if path.stem in own.split("/")[:-1]] or found
        if len(found) > 1:
            raise LatentuneError(f"{path} names '{name}', which may be any of {some_of(found)}. Add its folder.")
        return found[0] if found else name

    return [name if known else completed(name) for name, known in zip(names, is_known, strict=True)]


def _endings(name: str) -> list[str]:
    """The trailing parts of a path, the longest first: a/b/c, b/c and c."""
    parts = unicodedata.normalize("NFC", name).replace("\\", "/").split("/")
    return ["/".join(parts[start:]) for start in range(len(parts))]


def read_factor_labels(path: Path, data: Dataset) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The labelled items' positions (n,), and each factor as numbers (n, 1) or one-hot categories (n, c).

    A row is NaN where the factor is not known.
    """
    sheet = read_sheet(path, required=[["id"]])
    return data.positions_of(sheet.texts("id").tolist(), str(path)), {
        name: _factor(sheet.column(name, str(path))) for name in sheet.columns if column_key(name) != "id"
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
    pages = sorted(read_pages(path), key=lambda page: page.length)
    body = pages[-1].body(0) if pages else pd.DataFrame()
    rows = [[trimmed(as_text(cell)) for cell in row] for row in body.to_numpy(object)]
    filled = [(line, row) for line, row in zip(body.index, rows, strict=True) if any(row)]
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
        columns = [c for c in columns if any(row[c] in known for _, row in filled[1:])]
    if len(columns) != 2:
        raise LatentuneError(f"{path}: cannot tell which two columns hold the ids. Call them 'first' and 'second'.")
    pairs = [(line, [row[column] for column in columns]) for line, row in filled]
    if not top[0] or not known & set(pairs[0][1]):
        notice(f"Pairing the columns {some_of(pairs[0][1])} of {path}.")
        pairs = [(line, pair) for line, pair in pairs[1:] if pair != pairs[0][1] or pair[0] in known]
    for line, pair in pairs:
        for cell in pair:
            if cell not in known:
                cause = f"{data.name} has no id '{cell}'" if cell else "an id is missing"
                raise LatentuneError(f"{path}, row {line}: {cause}. The data's ids look like '{data.ids[0]}'.")
    return np.array([pair for _, pair in pairs], dtype=str)


def _renamed(data: Dataset, name_of: Callable[[str], str]) -> Dataset:
    return data.with_labels(np.array([*map(name_of, data.classes), ""], dtype=object)[data.labels])


def without_placeholders(data: Dataset, unlabelled: Collection[str]) -> Dataset:
    """Removes the labels that are among the `unlabelled` texts, ignoring case."""
    meaning_none = {(label_in(text) or text).casefold() for text in unlabelled}
    return _renamed(data, lambda name: "" if name.casefold() in meaning_none else name) if unlabelled else data


def placeholders_among(classes: Collection[str]) -> list[str]:
    signs = {"+", "-"} if "+" in classes else set()
    usual = NO_LABEL | {"-1"} if "-1" in classes and not is_a_scale(classes) else NO_LABEL
    return [name for name in classes if name not in signs and (not is_filled(name) or name.casefold() in usual)]


def mention_doubtful(data: Dataset) -> None:
    """Gives a notice about classes that may be two spellings of one, or placeholders for none."""
    if data.codes or joining_in(data.classes):
        if found := [name for name in placeholders_among(data.classes) if not means_no_code(name)]:
            notice(f"{data.name}: reading {some_of(found, 10)} as codes. If one means no label, add --unlabelled.")
        return
    if verdict_for(data) == "measurements":
        if "-1" in data.classes and not is_a_scale(data.classes):
            notice(f"{data.name}: reading -1 as a measurement. If it means no label, add --unlabelled=-1.")
        return
    spellings = pd.Index(map(category_key, data.classes), dtype=object)
    if alike := list(compress(data.classes, spellings.duplicated(keep=False))):
        notice(
            f"{data.name}: the labels {some_of(alike)} differ only in case or spelling. As classes they are kept apart."
        )
    if found := placeholders_among(data.classes):
        notice(
            f"{data.name}: reading {some_of(found, 10)} as labels. If such a text marks the items that you have not "
            f"labelled, add --unlabelled {found[0]!r}, once for each."
        )


def by_one_folder(data: Dataset, class_folder: ClassFolder) -> Dataset:
    if not data.is_from_folders:
        raise LatentuneError(f"--class-folder is for folders of images, and {data.name} is not one. Leave it out.")
    return _renamed(data, lambda path: path.split("/")[0 if class_folder == "first" else -1])


def mention_folders(data: Dataset) -> None:
    """Says so if the folders that became classes may be splits or batches."""
    if "unsure" in data.classes or "novel" in data.classes:
        notice(f"{data.name} looks like the output of --into. Its folders count as your labels, guesses and all.")
    elif nested := [name for name in data.classes if "/" in name]:
        notice(
            f"{data.name}: each path of folders is a class, such as {some_of(nested, 2)}. If one folder alone names "
            "the class, add --class-folder first or --class-folder last."
        )
    elif splits := [name for name in data.classes if name.casefold() in SPLITS]:
        notice(
            f"{data.name}: reading the folders {some_of(splits)} as classes. If a table has the labels, give --labels."
        )


def how_to_add_labels(data: Dataset) -> str:
    sheet = data.sheet
    if data.metadata is not None:
        own = f", such as one of {some_of(data.metadata, 12)}" if len(data.metadata.columns) else ""
        return f"Name a column of obs with --label-column{own}"
    if not sheet:
        return "Put each class's examples in a folder of its own" if data.items.are_files else "Store them under 'y'"
    if sheet.label_column:
        return f"Fill in the column '{sheet.label_column}' for a few rows of each class"
    if advice := how_to_name(data):
        return f"{advice}. Else add a column called 'label'"
    if likely := [column.name for column in sheet.table.columns.values() if _may_hold_labels(column)]:
        return f"If '{likely[-1]}' has them, add --label-column '{likely[-1]}'. Else add a column called 'label'"
    return "Add a column called 'label', and fill it in for a few rows of each class"


def _may_hold_labels(column: Column) -> bool:
    """Whether its name suggests labels, or it has a few values that repeat and is otherwise empty."""
    if (column.numbers % 1 > 0).any():
        return False
    texts = column.texts()
    filled = texts[texts != ""]
    is_sparse = 2 * len(filled) < len(texts) and len(set(filled)) < len(filled)
    return len(set(filled)) > 1 and bool(is_sparse or LABEL_NAMES.fullmatch(column_key(column.name)))
