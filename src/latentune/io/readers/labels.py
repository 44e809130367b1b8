"""Labels that do not mean what they seem to: placeholders for none, and folders that are not classes."""

import re
from collections.abc import Callable, Collection
from itertools import compress

import numpy as np
import pandas as pd

from latentune.data.dataset import Dataset
from latentune.data.tables.cells import category_key, column_key, is_filled
from latentune.data.tables.table import Column, TableItems
from latentune.messages import LatentuneError, notice, some_of
from latentune.options import ClassFolder

SPLITS = {"train", "training", "test", "testing", "val", "valid", "validation"}
LABEL_NAMES = re.compile(r".*(class|label|target|category|species|diagnosis|outcome|type|kind)s?|y")
NO_LABEL = {"unlabelled", "unlabeled", "tbd", "todo", "??", "???"}


def _renamed(data: Dataset, name_of: Callable[[str], str]) -> Dataset:
    return data.with_labels(np.array([*map(name_of, data.classes), ""], dtype=object)[data.labels])


def without_placeholders(data: Dataset, unlabelled: Collection[str]) -> Dataset:
    """Removes the labels that are among the `unlabelled` texts, ignoring case."""
    meaning_none = {text.strip().casefold() for text in unlabelled}
    return _renamed(data, lambda name: "" if name.casefold() in meaning_none else name) if unlabelled else data


def placeholders_among(classes: Collection[str]) -> list[str]:
    signs = {"+", "-"} if "+" in classes else set()
    return [name for name in classes if name not in signs and (not is_filled(name) or name.casefold() in NO_LABEL)]


def mention_doubtful(data: Dataset) -> None:
    """Gives a notice about classes that may be two spellings of one, or placeholders for no label."""
    spellings = pd.Index(map(category_key, data.classes), dtype=object)
    if alike := list(compress(data.classes, spellings.duplicated(keep=False))):
        notice(f"{data.name}: the labels {some_of(alike)} differ only in case or spelling, and are kept apart.")
    if found := placeholders_among(data.classes):
        notice(
            f"{data.name}: reading {some_of(found, 10)} as classes. If such a text means no label, add --unlabelled "
            f"{found[0]!r}, once for each."
        )


def by_one_folder(data: Dataset, class_folder: ClassFolder) -> Dataset:
    if not data.items.are_files:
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
    items = data.items
    if not isinstance(items, TableItems):
        return "Put each class's examples in a folder of its own" if items.are_files else "Store them under 'y'"
    if items.label_column:
        return f"Fill in the column '{items.label_column}' for a few rows of each class"
    if likely := [column.name for column in items.columns.values() if _may_hold_labels(column)]:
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
