"""From whatever the user has to a `Dataset`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data.dataset import Dataset
from latentune.data.items import ArrayItems
from latentune.data.named import NAMED
from latentune.data.readers.annotations import read_labels
from latentune.data.readers.arrays import label_texts, read_arrays
from latentune.data.readers.images import (
    IMAGE_SUFFIXES,
    dataset_of_files,
    list_file,
    list_folder,
    list_zip,
    without_unreadable,
)
from latentune.data.readers.pages import TABLE_SUFFIXES
from latentune.data.readers.tables import Roles, read_frame, read_table
from latentune.data.readers.videos import VIDEO_SUFFIXES
from latentune.errors import LatentuneError
from latentune.files import as_path
from latentune.options import check_at_least

#: A `Dataset`, a path, the name of a data set, an array, a tensor or a data frame.
Data = Any

READERS: dict[str, Callable[[Path], Dataset]] = {
    ".zip": lambda path: dataset_of_files(str(path), list_zip(path)),
    ".npz": read_arrays,
    ".npy": read_arrays,
    **dict.fromkeys(IMAGE_SUFFIXES | VIDEO_SUFFIXES, lambda path: dataset_of_files(str(path), list_file(path))),
}


def load_data(
    source: Data,
    *,
    labels: Any = None,
    labelled_fraction: float | None = None,
    seed: int = 0,
    id_column: str | None = None,
    label_column: str | None = None,
    sequence_column: str | None = None,
    group_column: str | None = None,
    drop_columns: Sequence[str] | str | None = None,
    skip_bad: bool = False,
) -> Dataset:
    """Reads a folder or zip of images, a table, a video, an .npz or .npy, a named set, an array or a data frame.

    `labels` replaces the data's own: the path of a table with columns `id` and `label`, or one label an
    item. `labelled_fraction` hides the rest of each class's labels, chosen by `seed`. The `*_column` arguments
    name a table's columns. `skip_bad` leaves out images that cannot be read.
    """
    check_at_least(0, seed=seed)
    dropped = (drop_columns,) if isinstance(drop_columns, str) else tuple(drop_columns or ())
    roles = Roles(id_column, label_column, sequence_column, group_column, dropped)
    has_sheet = isinstance(labels, str | os.PathLike)
    if isinstance(source, pd.DataFrame):
        data = read_frame(source, roles)
    elif _is_table(source):
        data = read_table(as_path(source), roles)
    else:
        data = _read(source)
        if group_column and has_sheet:
            data = replace(data, groups=np.array(read_labels(as_path(labels), data, group_column)))
        elif given := [role for role in ("id", "label", "sequence", "group", "drop") if getattr(roles, role)]:
            raise LatentuneError(f"--{given[0]}-column is for tables, and {data.name} is not one. Leave it out.")
    if has_sheet:
        data = data.with_labels(read_labels(as_path(labels), data))
    elif labels is not None:
        data = data.with_labels(label_texts(labels, len(data), "labels"))
    if skip_bad:
        data = without_unreadable(data)
    return data if labelled_fraction is None else data.keep_labels(labelled_fraction, seed)


def _is_table(source: Data) -> bool:
    is_path = isinstance(source, str | os.PathLike)
    return is_path and Path(source).suffix.lower() in TABLE_SUFFIXES and not as_path(source).is_dir()


def _read(source: Data) -> Dataset:
    if isinstance(source, Dataset):
        if not len(source):
            raise LatentuneError(f"This subset of {source.name} is empty. Give at least one item.")
        return source
    if not isinstance(source, str | os.PathLike):
        return Dataset.of("the array", ArrayItems(_as_array(source), "The array"))
    path = as_path(source)
    if path.is_dir():
        files = list_folder(path)
        # A folder called `digits` may be the user's images, or a model named after the data set.
        if files or source not in NAMED:
            return dataset_of_files(str(path), files)
    if isinstance(source, str) and source in NAMED:
        return NAMED[source]()
    if not path.exists():
        raise LatentuneError(f"There is no file or folder {path}. The named data sets are: {', '.join(NAMED)}.")
    if path.suffix.lower() not in READERS:
        raise LatentuneError(
            f"Cannot read {path} as data. Give a folder or .zip of images, a video, an .npz or .npy, or a table "
            f"({', '.join(TABLE_SUFFIXES)})."
        )
    return READERS[path.suffix.lower()](path)


def _as_array(source: Any) -> np.ndarray:
    if isinstance(source, torch.Tensor):
        return (source.float() if source.is_floating_point() else source).numpy(force=True)
    try:
        return np.asarray(source)
    except ValueError as error:
        raise LatentuneError("The items differ in shape. Give one array, or image files.") from error
