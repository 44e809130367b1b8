"""A `y` with several codes an item: an indicator matrix, or a list of lists or sets."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import MultiLabelBinarizer

from latentune.data import Dataset
from latentune.data.codes import NO_CODE, code_key, joined
from latentune.data.tables.cells import visible
from latentune.messages import LatentuneError


class CodeSets(NamedTuple):
    """The K `codes`, which of them each labelled item has (n, K), and a mask (N,) of the items that are `known`."""

    codes: np.ndarray
    members: np.ndarray
    known: np.ndarray

    @property
    def names(self) -> list[str]:
        """For a labeller, which reads them beside texts. Codes that it would take for one are numbered instead."""
        names = [visible(str(code)) for code in self.codes]
        are_distinct = len({NO_CODE, "", *map(code_key, names)}) == len(names) + 2
        return names if are_distinct else list(map(str, range(len(names))))

    def as_labels_of(self, data: Dataset) -> Dataset:
        names, labels = np.array(self.names, object), np.full(len(data), "", object)
        labels[self.known] = [joined(names[own]) for own in self.members]
        return replace(data.with_labels(labels), codes=tuple(names))


def code_sets_in(y: Any, codes: np.ndarray | None = None) -> CodeSets | None:
    """None if it has one label an item. Once there are fitted `codes`, lists are read by those."""
    y = y.toarray() if sparse.issparse(y) else y
    rows = list(y) if isinstance(y, list | tuple | pd.Series) else np.asarray(y)
    is_set = np.array([pd.api.types.is_list_like(row) for row in rows] if np.iterable(rows) else [], bool)
    sizes = {len(row) for row, own in zip(rows, is_set, strict=True) if own} if is_set.any() else set()
    if not sizes or (sizes == {1} and is_set.all() and codes is None):
        return None
    if len(sizes) == 1 and is_set.all() and not any(isinstance(row, set | frozenset) for row in rows):
        table = pd.DataFrame(rows)
        if (table.isin([0, 1, -1]) | table.isna()).all(axis=None) or not isinstance(rows, list):
            return _in_matrix(table, np.asarray(y.columns if isinstance(y, pd.DataFrame) else table.columns))
    if any(not own and not (pd.isna(row) or row in (-1, "")) for row, own in zip(rows, is_set, strict=True)):
        raise LatentuneError("y mixes lists with single labels. Give each item a list, or None if it is unlabelled.")
    binarizer = MultiLabelBinarizer(classes=codes)
    members = binarizer.fit_transform([row for row, own in zip(rows, is_set, strict=True) if own])
    return CodeSets(binarizer.classes_, members.astype(bool), is_set)


def _in_matrix(table: pd.DataFrame, codes: np.ndarray) -> CodeSets:
    known = table.isin([0, 1]).all(axis=1).to_numpy()
    if not (known | (table.isna() | (table == -1)).all(axis=1)).all():
        raise LatentuneError("Each row of a matrix y must hold only 0 and 1, or for an unlabelled item only -1 or NaN.")
    return CodeSets(codes, table[known].to_numpy(bool), known)
