"""Tables of labels, one for each person who coded the items."""

import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.coders import by_majority
from latentune.data.dataset import respelt
from latentune.data.tables.cells import category_key, looks_numeric
from latentune.files import as_path
from latentune.io.readers import annotations, checks, transposed
from latentune.io.readers.table_files import READ_SUFFIXES, suffix_of
from latentune.messages import LatentuneError


def tables_of(labels: Any) -> list[Path]:
    """The paths that `labels` gives. A list that holds anything else has a label for each item."""
    if isinstance(labels, str | os.PathLike):
        return [as_path(labels)]
    if not (isinstance(labels, list | tuple) and all(map(_names_a_table, labels))):
        return []
    paths = list(map(as_path, labels))
    if len({path.resolve() for path in paths}) < len(paths):
        raise LatentuneError("--labels names one file twice, and it would agree with itself. Give each file once.")
    return paths


def _names_a_table(value: Any) -> bool:
    return isinstance(value, os.PathLike) or (isinstance(value, str) and suffix_of(Path(value)) in READ_SUFFIXES)


def with_labels_in(
    paths: Sequence[Path],
    data: Dataset,
    ids: Sequence[str],
    labels: Sequence[str],
    unlabelled: Collection[str],
    encoding: str | None,
) -> Dataset:
    """Of several tables, each item gets the label that most of those who coded it gave."""
    each = [_coded(path, data, ids, labels, checks.encoding_beside(path, encoding)) for path in paths]
    if len(each) == 1:
        return each[0]
    codings = np.column_stack([annotations.without_placeholders(own, unlabelled).label_names for own in each])
    codings = respelt(codings.ravel("F"), _kept_apart(codings)).reshape(codings.shape, order="F")
    data = replace(each[0], codes=tuple(dict.fromkeys(code for own in each for code in own.codes)))
    is_chosen = np.any(np.array([own.is_chosen for own in each]), 0)
    return replace(data.with_labels(by_majority(codings)), codings=codings, coders=_names(paths), is_chosen=is_chosen)


def _kept_apart(codings: np.ndarray) -> list[str]:
    """Such as 1.1 and 1.10, which are two in a codebook, if one coder uses both."""
    numbers = (pd.Series([name for name in pd.unique(own) if looks_numeric(name)], dtype=object) for own in codings.T)
    return [name for own in numbers for name in own[own.map(category_key).duplicated(keep=False)]]


def _coded(path: Path, data: Dataset, ids: Sequence[str], labels: Sequence[str], encoding: str | None) -> Dataset:
    try:
        data, sheet = annotations.read_labels(path, data, ids, labels, encoding)
    except LatentuneError as error:
        if transposed.names_the_columns(path, data, encoding):
            raise LatentuneError(f"{path} names columns of {data.name}, not its rows. {transposed.ADVICE}") from error
        raise
    is_chosen = checks.were_chosen(sheet, path, data, ids)
    data = replace(data, codes=data.codes or tuple(checks.in_notes(path, "kept_whole").tolist()))
    data = replace(data, has_decimal_commas=sheet.has_decimal_commas)
    return replace(data, is_chosen=is_chosen, codings=None, coders=(), has_class_numbers=False)


def _names(paths: Sequence[Path]) -> tuple[str, ...]:
    """The files' names, with as many of their folders as it takes to tell them apart."""
    parts = [path.resolve().parts for path in paths]
    endings = (tuple("/".join(own[-depth:]) for own in parts) for depth in range(1, max(map(len, parts)) + 1))
    return next(names for names in endings if len(set(names)) == len(names))
