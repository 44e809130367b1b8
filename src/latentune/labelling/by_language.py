"""Texts whose class is their language. The multilingual encoder is trained to hide that, so another must read them."""

from dataclasses import replace

import numpy as np

from latentune.data import Dataset, TableItems
from latentune.messages import LatentuneError, notice
from latentune.preprocessing import defaults
from latentune.preprocessing.columns.choice import kind_of
from latentune.preprocessing.columns.text import Text
from latentune.preprocessing.languages import languages_of

MOST_COMPARED, SHUFFLES = 200, 500
#: The labels follow the languages if being of one class and being in one language correlate so well, among pairs.
FOLLOWING = 0.6
#: And if shuffled labels do as well no more often than this.
BY_CHANCE = 0.01


def with_languages_apart(data: Dataset) -> Dataset:
    """Names the English encoder for a table's text, if the labels follow its languages and the user named none."""
    items = data.items
    if not isinstance(items, TableItems) or items.hints.text_backbone:
        return data
    examples = data.subset(np.random.default_rng(0).permutation(data.labelled)[:MOST_COMPARED])
    wordy = [column for column in items.columns.values() if not column.mostly_numbers]
    columns = [column for column in wordy if kind_of(column, data.rows, items) is Text]
    try:
        if not any(follow(examples.labels, languages_of(column.texts(examples.rows))) for column in columns):
            return data
        defaults.ENGLISH.fetch()
    except LatentuneError:  # then the text is read by its n-grams, which show the language too
        return data
    notice(f"Your labels follow the texts' languages, so those are read by {defaults.ENGLISH}, which keeps them apart.")
    return replace(data, items=items.with_hints(replace(items.hints, text_backbone=defaults.ENGLISH.place), data.name))


def follow(labels: np.ndarray, languages: np.ndarray) -> bool:
    """Whether the `labels` (n,) group the items nearly as their `languages` (n,) do: Mantel's permutation test."""
    first, second = np.triu_indices(len(labels), 1)
    random = np.random.default_rng(0)
    orders = np.array([labels, *(random.permutation(labels) for _ in range(SHUFFLES))])
    in_one_class, in_one_language = orders[:, first] == orders[:, second], languages[first] == languages[second]
    if len(set(in_one_class[0])) < 2 or len(set(in_one_language)) < 2:
        return False
    shared = in_one_class[:, in_one_language].sum(1)
    is_close = np.corrcoef(in_one_class[0], in_one_language)[0, 1] >= FOLLOWING
    return bool(is_close and np.mean(shared >= shared[0]) <= BY_CHANCE)
