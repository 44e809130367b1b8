"""How labels were come by: drawn at random for a check, or chosen by active learning."""

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.codes import sets_in
from latentune.data.dataset import respelt
from latentune.data.tables.table import find_name
from latentune.files import as_path
from latentune.io.readers import annotations
from latentune.io.readers.arrays import label_texts
from latentune.io.readers.sheets import Sheet
from latentune.io.readers.table_files import TEXT_SUFFIXES, read_sheet, suffix_of
from latentune.io.readers.ticks import has_ticks
from latentune.messages import LatentuneError, counted, notice, some_of

#: The reason that `suggest` gives for the items of a check.
AT_RANDOM = "drawn at random"
DRAW_ONE = "Check the items that `suggest --check` draws."
FILL_IN = "Type the true label of every item into a column called 'label', also where the guess is right."


class Answers(NamedTuple):
    """The `names` (N,) that a check gives, the positions of its rows in their `order`, and our own picks (N,)."""

    names: np.ndarray
    order: np.ndarray
    is_chosen: np.ndarray


def encoding_beside(path: Path, encoding: str | None) -> str | None:
    """For a table that goes with the data. latentune writes those in UTF-8, whatever the data's `encoding`."""
    if not encoding or suffix_of(path) not in TEXT_SUFFIXES or not path.is_file():
        return encoding
    text = path.read_bytes().decode("utf-8", "replace")
    return encoding if "\N{REPLACEMENT CHARACTER}" in text or "\0" in text else "utf-8"


def notes_path(labels: Path) -> Path:
    """Where `review` keeps what its file of `labels` has no room for."""
    return labels.with_name(f"{labels.name}.review.json")


def holds_our_guesses(path: Path, encoding: str | None) -> bool:
    return list(read_sheet(path, encoding=encoding_beside(path, encoding)).columns) in annotations.GUESSES


def were_chosen(sheet: Sheet, path: Path, data: Dataset, ids: Sequence[str]) -> np.ndarray:
    """(N,): by the `sheet` at `path` or by its notes, `suggest` or `review` picked the item, and not at random."""
    is_chosen = np.zeros(len(data), bool)
    if {"guess", "reason"} <= set(sheet.columns):
        is_chosen |= ~np.isin(annotations.column_in(sheet, path, data, ids, ["reason"]), ["", AT_RANDOM])
    return is_chosen | noted(path, data, "chosen")


def noted(path: Path, data: Dataset, name: str) -> np.ndarray:
    """(N,): `review`'s notes on the labels at `path` list the item under that `name`."""
    return np.isin(data.ids, in_notes(path, name))


def in_notes(path: Path, name: str) -> np.ndarray:
    """The texts that `review`'s notes on the labels at `path` list under that `name`."""
    try:
        listed = json.loads(notes_path(path).read_bytes()).get(name, []) if notes_path(path).is_file() else []
        return np.array(listed, str)
    except (ValueError, AttributeError):
        raise LatentuneError(f"{notes_path(path)} is damaged. Delete it: the labels are in {path}.") from None


def with_checks(
    data: Dataset,
    checked: Any,
    ids: Sequence[str],
    labels: Sequence[str],
    unlabelled: Collection[str],
    encoding: str | None,
) -> Dataset:
    """`checked` is a table's path, a frame, or labels by id. Its items lose any label that would train a head."""
    if isinstance(checked, str | os.PathLike):
        source = str(checked)
        names, order, is_chosen = _in_file(as_path(checked), data, ids, labels, encoding)
    else:
        source = "`checked`"
        names, order, is_chosen = _in_memory(checked, data)
    # Read beside the labels, so that two spellings of a class are merged as they are there.
    is_named = names != ""
    both = data.with_labels(np.where(is_named, respelt(names, data.classes), data.label_names))
    both = annotations.without_placeholders(both, unlabelled)
    is_checked = is_named & (both.labels >= 0)
    if not is_checked.any():
        raise LatentuneError(f"{source} has no labels. {FILL_IN}")
    # A few may have been picked again by chance, after they were drawn.
    if data.is_chosen is not None and data.is_chosen[is_checked].mean() > 0.5:
        is_chosen |= data.is_chosen
    if len(picked := data.ids[is_checked & is_chosen]):
        raise LatentuneError(
            f"{source} is not a random sample: latentune chose {counted(len(picked), 'item')} of it for being "
            f"informative, such as {some_of(picked, 3)}. Give those as --labels. {DRAW_ONE}"
        )
    _check_against_labels(data, both.label_names, is_checked, source)
    given = data.with_labels(np.where(is_checked, "", both.label_names))
    truth = np.where(is_checked, both.label_names, "").astype(object)
    return replace(given, checked=truth, is_skipped=_skipped(order, is_checked, given.labels < 0))


def _check_against_labels(data: Dataset, names: np.ndarray, is_checked: np.ndarray, source: str) -> None:
    is_twice = is_checked & (data.labels >= 0)
    if data.is_from_folders:  # a folder may name a batch, and not a class
        is_twice &= np.isin(data.label_names, names[is_checked])
    differing = np.flatnonzero(is_twice & (names != data.label_names))
    for at in (at for at in differing if len(set(sets_in([names[at], data.label_names[at]]))) > 1):
        raise LatentuneError(
            f"'{data.ids[at]}' is labelled '{data.label_names[at]}', but '{names[at]}' in {source}. Make them agree."
        )
    if twice := int(is_twice.sum()):
        notice(f"{source} also has {counted(twice, 'label')} of the data's. Those only score, and do not train.")


def _skipped(order: np.ndarray, is_checked: np.ndarray, is_unlabelled: np.ndarray) -> np.ndarray:
    """(N,): listed at `order` (n,) before the last answer, and not answered. To stop early is not to skip."""
    is_skipped = np.zeros(len(is_checked), bool)
    if is_unlabelled[order].sum() < is_unlabelled.sum():  # a list of all the items is no draw
        is_skipped[order[: np.flatnonzero(is_checked[order])[-1]]] = True
    return is_skipped & is_unlabelled & ~is_checked


def _in_file(path: Path, data: Dataset, ids: Sequence[str], labels: Sequence[str], encoding: str | None) -> Answers:
    encoding = encoding_beside(path, encoding)
    sheet = read_sheet(path, required=(ids,), encoding=encoding)
    if not (any(find_name(name, list(sheet.columns)) for name in (*labels, "label")) or has_ticks(sheet, str(path))):
        raise LatentuneError(f"{path} has no column 'label'. {FILL_IN}")
    if list(sheet.columns) in annotations.GUESSES:
        raise LatentuneError(
            f"{path} looks like latentune's own guesses, which cannot check themselves. If you have checked each of "
            f"its rows, and drew them at random, delete its column '{list(sheet.columns)[-1]}'."
        )
    labelled, sheet = annotations.read_labels(path, data, ids, labels, encoding)
    names = labelled.label_names.astype(object)
    return Answers(names, annotations.positions_in(sheet, data, ids, path), were_chosen(sheet, path, data, ids))


def _in_memory(checked: Any, data: Dataset) -> Answers:
    is_chosen = np.zeros(len(data), bool)
    if isinstance(checked, pd.DataFrame) and {"id", "label"} <= set(checked):
        if {"guess", "reason"} <= set(checked):
            is_chosen = np.isin(data.ids, checked["id"][checked["reason"] != AT_RANDOM].astype(str))
        checked = checked.set_index("id")["label"]
    if isinstance(checked, pd.DataFrame) or not hasattr(checked, "items"):
        raise LatentuneError("`checked` must be labels by id, or a table with the columns 'id' and 'label'.")
    by_id = dict(checked.items())
    names = np.full(len(data), "", object)
    positions = data.positions_of([str(name) for name in by_id], "`checked`")
    names[positions] = label_texts(list(by_id.values()), len(by_id), "`checked`")
    return Answers(names, positions, is_chosen)
