"""The kinds of column, and deciding which each column of a table is."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from latentune.data import Column, Dataset, TableItems
from latentune.data.tables.cells import category_key, column_key, is_filled, looks_numeric
from latentune.data.tables.parser import days_in, looks_like_a_date
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.preprocessing.columns.base import Feature, fewest_rows
from latentune.preprocessing.columns.category import Binary, Category, truth_of
from latentune.preprocessing.columns.count import Counts, check_raw, look_like_counts, may_be_counts
from latentune.preprocessing.columns.number import Date, Number
from latentune.preprocessing.columns.text import Text, choose_encoder

AnyFeature = Annotated[Number | Date | Text | Binary | Category | Counts, Field(discriminator="kind")]
#: In the order that a network reads them, which keeps those with one likelihood together.
KINDS = (Number, Date, Text, Binary, Category, Counts)

MOST_CATEGORIES = 200
#: Distinct whole numbers are serial numbers when this share of them follow on from another.
IN_RUNS = 0.8
ID_NAMES = re.compile(r"(?i:(.*[\s_.-])?(id|index|row)|unnamed: \d+)|.*[a-z](ID|Id)")
MOST_ANSWERS = 20
LIKE_IDS = "like ids"
CONSTANT = "constant or empty"
NEARLY_CONSTANT = "constant or empty but for a few rows, whose values a model must not store"
#: In a smaller table, any number is one of only a few.
SMALL_TABLE = 10
#: Prose has at least so many words a cell, on average.
FEWEST_WORDS = 3
CELLS_SURVEYED = 1000

_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{2}|(?<!\S)\S*[^\W\d_]\S*")  # some scripts put no spaces between words
_CHOICES = re.compile(r"\d\d?(,(?!0\d)\d\d?)*")


def decide(items: TableItems, rows: np.ndarray) -> tuple[list[Feature], dict[str, str]]:
    """For the items at `rows`: the features, in the order of their columns, and why each other column is left out."""
    kinds = {name: kind_of(column, rows, items) for name, column in items.columns.items()}
    kept = {name: kind for name, kind in kinds.items() if not isinstance(kind, str)}
    counts = [items.columns[name] for name, kind in kept.items() if kind is Counts]
    texts = [name for name, kind in kept.items() if kind is Text]
    numbers = [items.columns[name] for name, kind in kept.items() if kind is Number]
    if items.hints.counts:
        check_raw(counts, numbers, rows)
        if numbers:
            names = some_of(column.name for column in numbers)
            notice(f"Reading {names} as plain numbers: a count is a whole number, and no sum of other columns.")
    elif look_like_counts(numbers, rows):
        notice("These columns look like raw counts. If they are, add --counts, which scales each row by its total.")
    if texts:
        encoder = choose_encoder(items.hints.text_backbone, [items.columns[name] for name in texts], rows)
        notice(f"Reading {some_of(texts)} as text, by {encoder.name}.")
    features: list[Feature] = []
    for name, kind in kept.items():
        column = items.columns[name]
        if kind is Text:
            features.append(Text.fit(column, rows, encoder, len(kept) - len(texts)))
        elif kind is Number or kind is Date:
            features.append(kind.fit(column, rows))
        elif kind is not Counts:
            features.append(_of_categories(column, rows))
    features += [Counts.fit(counts, rows)] if counts else []
    return features, {name: kind for name, kind in kinds.items() if isinstance(kind, str)}


def kinds_in(data: Dataset) -> dict[str, Any]:
    """What a new model would take each column for, if `data` is a table. Nothing is fitted or downloaded."""
    if not isinstance(items := data.items, TableItems):
        return {}

    def in_words(column: Column) -> str:
        try:
            kind = kind_of(column, data.rows, items)
        except LatentuneError as error:
            return f"unreadable: {error}"
        return f"left out: {kind}" if isinstance(kind, str) else kind.model_fields["kind"].default

    kinds = {name: in_words(column) for name, column in items.columns.items()}
    if items.hints.counts:
        counts, numbers = ([items.columns[n] for n in kinds if kinds[n] == kind] for kind in ("count", "number"))
        check_raw(counts, numbers, data.rows)
    return {"columns": kinds}


def kind_of(column: Column, rows: np.ndarray, items: TableItems) -> type[Feature] | str:
    """Or the reason to leave the column out."""
    if column.name in items.hints.text_columns:
        return _too_even(np.array(list(_spellings(column, rows).values())), len(rows)) or Text
    if column.mostly_numbers and not _lists_choices(column, rows):
        return _kind_of_numbers(column, rows, items.hints.counts)
    spellings = _spellings(column, rows)
    categories = _categories(spellings)
    if reason := _too_even(np.array(list(categories.values())), len(rows)):
        return reason
    are_dates = len(categories) > 2 and _are_dates(column, spellings)
    if are_dates and len(column.dates.orders) == 1:
        return Date
    is_varied = 2 * len(categories) > max(spellings.total(), 4)
    if not is_varied and len(categories) <= MOST_CATEGORIES:
        return _kind_of_categories(column, rows)
    if are_dates:
        return "dates in which day, month and year cannot be told apart. Write them as 2024-01-31"
    if len(column.read.units) > 1 and not column.read.is_word.any():
        return "numbers in several units. Use one"
    surveyed = list(spellings)[:CELLS_SURVEYED]
    if all(re.fullmatch(r"[-+.,;\s\d\[\]()eE]+", cell) and re.search(r"\d[,;]|\d \d", cell) for cell in surveyed):
        return "lists of numbers. Give each number a column, or all the lists one length"
    if np.mean([len(_WORD.findall(cell)) for cell in surveyed]) >= FEWEST_WORDS:
        return Text
    if len(spellings) == len(rows) and not any(re.search(r"\d\.\d| ", cell) for cell in surveyed):
        return LIKE_IDS
    return "neither numbers nor a few categories. To read them as text, give --text-column"


def _kind_of_numbers(column: Column, rows: np.ndarray, are_counts: bool) -> type[Feature] | str:
    values = column.checked_numbers()[rows]
    distinct, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    are_counts = are_counts and may_be_counts(column.name, distinct)
    # A rare count still adds to its row's total.
    if (reason := _too_even(counts, len(rows))) and (reason == CONSTANT or not are_counts):
        return reason
    if len(distinct) == len(rows) > 2 and not (distinct % 1).any():
        # Measured values that came so close together would also repeat.
        numbers_the_rows = len(rows) > 9 and np.mean(np.diff(distinct) == 1) >= (IN_RUNS if len(rows) >= 20 else 1)
        if numbers_the_rows or ID_NAMES.fullmatch(column.name):
            return LIKE_IDS
    if are_counts:
        return Counts
    return Binary if distinct.tolist() == [0, 1] and len(_common_categories(column, rows)) == 2 else Number


def _too_even(counts: np.ndarray, rows: int) -> str | None:
    """The reason to leave out a column whose distinct values occur so often, if there is one."""
    if len(counts) < 2:
        return CONSTANT
    return NEARLY_CONSTANT if rows >= SMALL_TABLE and counts.sum() - counts.max() < fewest_rows(rows) else None


def _kind_of_categories(column: Column, rows: np.ndarray) -> type[Feature] | str:
    count = len(_common_categories(column, rows))
    if count < 2:
        return "categories with so few rows each that a model must not store them"
    return Binary if count == 2 else Category


def _lists_choices(column: Column, rows: np.ndarray) -> bool:
    """Whether cells such as 1,2 tick several answers, and are not decimals."""
    if column.cells.dtype != object or len(rows) < 10:
        return False
    cells = set(column.texts(rows)) - {""}
    if not all(map(_CHOICES.fullmatch, cells)):
        return False
    lists = [list(map(int, cell.split(","))) for cell in cells]
    if any(len(each) > 2 for each in lists):
        return True
    pairs = [each for each in lists if len(each) == 2]
    seconds = {second for _, second in pairs}
    are_answers = seconds != {5} and bool(seconds & {each[0] for each in lists}) and max(seconds) <= MOST_ANSWERS
    # Where decimal commas are to be expected, it takes more: decimals would not always rise across the comma.
    if (column.table_mark or column.usual_mark) in (",", None):
        return are_answers and len(seconds) > 1 and all(first < second for first, second in pairs)
    return are_answers and all(first != second for first, second in pairs)


def _are_dates(column: Column, cells: Collection[str]) -> bool:
    """Mostly, so that a mistyped one is named in an error, and does not turn the rest into something else."""
    surveyed = np.array(list(filter(is_filled, cells))[:CELLS_SURVEYED], dtype=object)
    if np.mean(list(map(looks_like_a_date, surveyed))) < 0.9:
        return False
    return np.isnan(days_in(surveyed, (column.dates.orders or ["day"])[0])).mean() <= 0.1


def _spellings(column: Column, rows: np.ndarray) -> Counter[str]:
    """A tick box holds its own heading or nothing, and nothing is then an answer and not a missing one."""
    spellings = Counter(column.texts(rows).tolist())
    filled = [cell for cell in spellings if cell]
    is_tick_box = len(filled) == 1 and column_key(column.name).endswith(column_key(filled[0]))
    if not is_tick_box or looks_numeric(filled[0]):
        del spellings[""]
    return spellings


def _categories(spellings: Counter[str]) -> dict[str, int]:
    """Each in its most common spelling, with its number of rows."""
    key_of: Callable[[str], Any] = truth_of if all(truth_of(cell) is not None for cell in spellings) else category_key
    alike = defaultdict(list)
    for cell, _ in spellings.most_common():
        alike[key_of(cell)].append(cell)
    return {cells[0]: sum(spellings[cell] for cell in cells) for _, cells in sorted(alike.items())}


def _common_categories(column: Column, rows: np.ndarray) -> tuple[str, ...]:
    """A rarer one may be somebody's name or diagnosis."""
    categories = _categories(_spellings(column, rows))
    return tuple(name for name, count in categories.items() if count >= fewest_rows(len(rows)))


def _of_categories(column: Column, rows: np.ndarray) -> Binary | Category:
    categories = _common_categories(column, rows)
    if rare := len(_categories(_spellings(column, rows))) - len(categories):
        notice(
            f"'{column.name}' has {counted(rare, 'value')} in fewer than {fewest_rows(len(rows))} rows, read as "
            "missing, so that the model does not store them."
        )
    if _lists_choices(column, rows):
        notice(f"Reading '{column.name}' as categories, since its cells list answers: {some_of(categories)}.")
    elif 0 < sum(map(looks_numeric, categories)) < len(categories):
        notice(f"Reading '{column.name}' as categories, since it mixes numbers and text: {some_of(categories)}.")
    return (Binary if len(categories) == 2 else Category)(name=column.name, categories=categories)
