"""What the cells of a label column mean, and which sets of classes can be learned."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from latentune.data.dataset import Dataset
from latentune.data.measurements import is_minus_one_measured, verdict_for
from latentune.data.tables.cells import as_text, number, visible
from latentune.deferred import pd
from latentune.messages import LatentuneError, counted, notice, some_of

MOST_CLASSES = 2000
#: Episodes draw a few classes at a time, so they take any number that have this many examples on average.
EXAMPLES_PAST_THE_LIMIT = 5

#: As JSON, Python and NumPy write a list of names or of numbers, and as Label Studio wraps one.
_ITEM = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|-?\d+(?:\.\d*)?(?![\d.]))"""
_LIST = re.compile(rf'(?:\{{"choices": ?)?\[\s*((?:{_ITEM}[,\s]*)*)\]\}}?')
#: Marked spans of a text, or whole annotations.
_NESTED = re.compile(r"\[\s*[\[{].*[\]}]\s*\]", re.DOTALL)


def label_text(value: Any) -> str:
    """Of any type, with a list or a set of any library's as JSON."""
    if isinstance(value, set | frozenset):
        value = sorted(value, key=str)
    value = value.tolist() if isinstance(value, np.ndarray) else value
    return json.dumps(value, ensure_ascii=False, default=as_text) if isinstance(value, list | tuple) else as_text(value)


def label_in(cell: str) -> str:
    """Annotation tools write a label as a list of one, and no label as an empty list."""
    listed = listed_in(cell)
    return visible(cell if listed is None or len(listed) > 1 else "".join(listed))


def unwrapped(cells: Sequence[str]) -> list[str]:
    """Each as `label_in` gives it, unless some list has several. The lists then stay, and an empty one is a label."""
    are_sets = any(len(listed_in(cell) or ()) > 1 for cell in cells)
    return [label_in(cell) if cell[:1] in "[{" and not are_sets else cell for cell in cells]


def labels_in(cells: Sequence[str] | np.ndarray, place: str) -> np.ndarray:
    """The labels (N,) that a table's `cells` give to N items. Empty text is no label."""
    codes, distinct = pd.factorize(np.asarray(cells, dtype=object))
    names = np.array(unwrapped(distinct.tolist()), dtype=object)
    is_minus_one = np.array([name[:1] in ("-", "\N{MINUS SIGN}") and number(name, ",") == -1 for name in names], bool)
    count = int(is_minus_one[codes].sum())
    # Where empty cells outnumber it, those are how this table says that there is no label.
    if count > np.sum(names[codes] == "") and _means_none(names[codes], is_minus_one[codes]):
        notice(f"{place}: reading -1 as no label, in {counted(count, 'row')}. If it is a class, give it another name.")
        names[is_minus_one] = ""
    return names[codes]


def _means_none(labels: np.ndarray, is_minus_one: np.ndarray) -> bool:
    """Whether -1 stands for no label among these `labels` (N,)."""
    if (is_measured := is_minus_one_measured(labels, is_minus_one)) is not None:
        return not is_measured
    names = set(labels) - {""}
    if is_a_scale(names):
        return False
    values = {number(name, ",") for name in names}
    # Beside 0 and 1 it may be a sentiment, and beside words a code of its own.
    return is_minus_one.mean() > 0.5 or (None not in values and values != {-1, 0, 1})


def is_a_scale(names: Collection[str]) -> bool:
    """Whether -1 is surely a class among the `names`: they are only -1 and 1, or others are negative too."""
    values = {number(name, ",") for name in names}
    return values == {-1, 1} or any(value is not None and value < 0 and value != -1 for value in values)


def listed_in(cell: str) -> list[str] | None:
    """None if it is no list."""
    found = _LIST.fullmatch(cell)
    return list(map(_unquoted, re.findall(_ITEM, found[1]))) if found else None


def _unquoted(item: str) -> str:
    try:
        return as_text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item.strip("'\"")


def are_intervals(classes: Collection[str]) -> bool:
    """Of which one may be [0, 10], and yet no list."""
    return any(re.fullmatch(r"\(.*,.*\]|\[.*,.*\)", name) for name in classes)


def check_flat(data: Dataset) -> None:
    """Refuses marked spans, and whole annotations."""
    for place in (place for place, name in enumerate(data.classes) if _NESTED.fullmatch(name)):
        raise LatentuneError(
            f"{data.name}: the label of '{data.ids[data.labels == place][0]}' is {data.classes[place][:80]!r}, which "
            "holds lists or objects. Give each item a class, or a list of codes."
        )


def refuse_measurements(data: Dataset, use: str) -> None:
    """For a `use` of labels that only classes have."""
    if verdict_for(data) == "measurements":
        raise LatentuneError(
            f"{data.name}: labels such as {some_of(data.classes, 3)} are measurements, and {use} needs classes. To "
            "predict a number, use `label`. If they are classes, start each with a letter."
        )


def check_classes(data: Dataset, in_episodes: bool = False) -> None:
    """Refuses labels that cannot be learned as one class an item. Whatever uses no labels need not ask."""
    count = len(data.classes)
    if count > MOST_CLASSES and not (in_episodes and len(data.labelled) >= EXAMPLES_PAST_THE_LIMIT * count):
        raise LatentuneError(
            f"{data.name} has {count:,} different labels, such as {data.classes[0][:40]!r}, and the limit is "
            f"{MOST_CLASSES:,} classes. If they are ids or measurements, name the column of classes with "
            "--label-column. Otherwise merge the classes, or leave some out."
        )
    check_flat(data)
