"""How labels were come by: drawn at random for a check, or chosen by active learning."""

import json
import os
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.files import as_path
from latentune.io.readers import annotations
from latentune.io.readers.arrays import label_texts
from latentune.io.readers.table_files import read_sheet
from latentune.messages import LatentuneError, counted, notice, some_of

#: The reason that `suggest` gives for the items of a check.
AT_RANDOM = "drawn at random"
DRAW_ONE = "Check the items that `suggest --check` draws."


def notes_path(labels: Path) -> Path:
    """Where `review` keeps what its file of `labels` has no room for."""
    return labels.with_name(f"{labels.name}.review.json")


def holds_our_guesses(path: Path, encoding: str | None) -> bool:
    return list(read_sheet(path, encoding=encoding).columns) == annotations.GUESSES


def were_chosen(path: Path, data: Dataset, ids: Sequence[str], encoding: str | None) -> np.ndarray:
    """(N,): by the table at `path` or by its notes, `suggest` or `review` picked the item, and not at random."""
    is_chosen = np.zeros(len(data), bool)
    if {"guess", "reason"} <= set(read_sheet(path, required=(ids,), encoding=encoding).columns):
        is_chosen |= ~np.isin(annotations.read_column(path, data, ids, ["reason"], encoding), ["", AT_RANDOM])
    if notes_path(path).is_file():
        try:
            is_chosen |= np.isin(data.ids, json.loads(notes_path(path).read_bytes())["chosen"])
        except (ValueError, KeyError, TypeError):
            raise LatentuneError(f"{notes_path(path)} is damaged. Delete it: the labels are in {path}.") from None
    return is_chosen


def with_checks(
    data: Dataset,
    checked: Any,
    ids: Sequence[str],
    labels: Sequence[str],
    unlabelled: Collection[str],
    encoding: str | None,
) -> Dataset:
    """`checked` is a table's path, a frame, or labels by id. Its items lose any label that would train a head."""
    is_chosen = np.zeros(len(data), bool) if data.is_chosen is None else data.is_chosen
    if isinstance(checked, str | os.PathLike):
        source = str(path := as_path(checked))
        names = _in_file(path, data, ids, labels, encoding)
        is_chosen = is_chosen | were_chosen(path, data, ids, encoding)
    else:
        source = "`checked`"
        names = _in_memory(checked, data)
        if isinstance(checked, pd.DataFrame) and {"guess", "reason"} <= set(checked):
            is_chosen = is_chosen | np.isin(data.ids, checked["id"][checked["reason"] != AT_RANDOM].astype(str))
    # Read beside the labels, so that two spellings of a class are merged as they are there.
    is_named = names != ""
    both = annotations.without_placeholders(data.with_labels(np.where(is_named, names, data.label_names)), unlabelled)
    is_checked = is_named & (both.labels >= 0)
    if not is_checked.any():
        raise LatentuneError(f"{source} has no labels. Type each item's true class into a column called 'label'.")
    if len(picked := data.ids[is_checked & is_chosen]):
        raise LatentuneError(
            f"{source} is not a random sample: latentune chose {counted(len(picked), 'item')} of it for being "
            f"informative, such as {some_of(picked, 3)}. Give those as --labels. {DRAW_ONE}"
        )
    is_twice = is_checked & (data.labels >= 0)
    if data.items.are_files:  # a folder may name a batch, and not a class
        is_twice &= np.isin(data.label_names, both.label_names[is_checked])
    for at in np.flatnonzero(is_twice & (both.label_names != data.label_names))[:1]:
        raise LatentuneError(
            f"'{data.ids[at]}' is labelled '{data.label_names[at]}', but '{names[at]}' in {source}. Make them agree."
        )
    if is_twice.any():
        notice(
            f"Not training on {counted(int(is_twice.sum()), 'label')} that {source} has too, so that it can be scored."
        )
    if set(both.classes) - set(data.classes):
        annotations.mention_doubtful(both)
    given = data.with_labels(np.where(is_checked, "", both.label_names))
    return replace(given, checked=np.where(is_checked, both.label_names, "").astype(object))


def _in_file(path: Path, data: Dataset, ids: Sequence[str], labels: Sequence[str], encoding: str | None) -> np.ndarray:
    if holds_our_guesses(path, encoding):
        raise LatentuneError(
            f"{path} looks like latentune's own guesses, which cannot check themselves. If you have checked each of "
            "its rows, and drew them at random, delete its column 'confidence'."
        )
    names = np.array(annotations.read_labels(path, data, ids, labels, encoding), object)
    answered = int((names != "").sum())
    if answered and (skipped := len(read_sheet(path, required=(ids,), encoding=encoding).lines) - answered) > 0:
        notice(f"{path} has {counted(skipped, 'row')} with no label. Skipping the hard ones would flatter the result.")
    return names


def _in_memory(checked: Any, data: Dataset) -> np.ndarray:
    if isinstance(checked, pd.DataFrame) and {"id", "label"} <= set(checked):
        checked = checked.set_index("id")["label"]
    if isinstance(checked, pd.DataFrame) or not hasattr(checked, "items"):
        raise LatentuneError("`checked` must be labels by id, or a table with the columns 'id' and 'label'.")
    by_id = dict(checked.items())
    names = np.full(len(data), "", object)
    positions = data.positions_of([str(name) for name in by_id], "`checked`")
    names[positions] = label_texts(list(by_id.values()), len(by_id), "`checked`")
    return names
