"""What the cells of a label column mean, and which sets of classes can be learned."""

import ast
import json
import re
from collections.abc import Collection, Sequence

import numpy as np

from latentune.data.dataset import Dataset
from latentune.data.measurements import is_minus_one_measured, verdict_for
from latentune.data.tables.cells import as_text, looks_numeric, number, visible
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
_SEPARATORS = re.compile(r" ?[;|#,] ?")


def label_in(cell: str) -> str:
    """Annotation tools write a label as a list of one, and no label as an empty list."""
    listed = _listed(cell)
    return visible(cell if listed is None or len(listed) > 1 else "".join(listed))


def labels_in(cells: Sequence[str] | np.ndarray, place: str) -> np.ndarray:
    """The labels (N,) that a table's `cells` give to N items. Empty text is no label."""
    codes, distinct = pd.factorize(np.asarray(cells, dtype=object))
    names = np.array([label_in(cell) if cell[:1] in "[{" else cell for cell in distinct], dtype=object)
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


def _listed(cell: str) -> list[str] | None:
    found = _LIST.fullmatch(cell)
    return list(map(_unquoted, re.findall(_ITEM, found[1]))) if found else None


def _unquoted(item: str) -> str:
    try:
        return as_text(json.loads(item) if item[0] == '"' else ast.literal_eval(item))
    except (ValueError, SyntaxError):
        return item.strip("'\"")


def listing_several(classes: Collection[str]) -> list[str]:
    """Those that are a list of labels, or that join other classes by a separator, as `billing;login` does."""
    known = set(classes)

    def joins_others(name: str) -> bool:
        parts = _SEPARATORS.split(name)
        return len(parts) > 1 and known.issuperset(parts) and not looks_numeric(name)

    are_intervals = any(re.fullmatch(r"\(.*,.*\]|\[.*,.*\)", name) for name in classes)  # of which one may be [0, 10]
    if are_intervals:
        return []
    return [name for name in classes if _listed(name) or _NESTED.fullmatch(name) or joins_others(name)]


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
    if several := listing_several(data.classes):
        positions = np.flatnonzero(pd.Index(data.label_names, dtype=object).isin(several))
        raise LatentuneError(
            f"{data.name} has {counted(len(positions), 'item')} with several labels, and an item can have only one. "
            f"The first is '{data.ids[positions[0]]}', with {data.classes[data.labels[positions[0]]][:80]!r}. Keep one "
            "label for each, or give the combination a name of its own, such as 'a+b'."
        )
