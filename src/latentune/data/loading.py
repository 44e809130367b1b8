"""From whatever the user has to a `Dataset`."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch

from latentune.data.arrays import label_texts, read_arrays
from latentune.data.dataset import Dataset
from latentune.data.images import IMAGE_SUFFIXES, ImageFile, dataset_of_files, list_folder, list_zip
from latentune.data.items import ArrayItems
from latentune.data.named import NAMED
from latentune.data.sheets import read_sheet
from latentune.errors import LatentuneError
from latentune.options import check_at_least

#: A `Dataset`, a path, the name of a data set, an array, a tensor or a data frame of numbers.
Data = Any

READERS: dict[str, Callable[[Path], Dataset]] = {
    ".zip": lambda path: dataset_of_files(str(path), list_zip(path)),
    ".npz": read_arrays,
    ".npy": read_arrays,
    **dict.fromkeys(IMAGE_SUFFIXES, lambda path: dataset_of_files(str(path), {path.name: ImageFile(str(path))})),
}


def load_data(source: Data, *, labels: Any = None, labelled_fraction: float | None = None, seed: int = 0) -> Dataset:
    """Reads a folder or zip of images, an .npz or .npy, a named set, an array or a tensor.

    `labels` replaces the data's own: the path of a table with columns `id` and `label`, or one label an
    item. `labelled_fraction` hides the rest of each class's labels, chosen by `seed`.
    """
    check_at_least(0, seed=seed)
    data = _read(source)
    if isinstance(labels, str | os.PathLike):
        data = data.with_labels(_labels_from_table(data, Path(labels)))
    elif labels is not None:
        data = data.with_labels(label_texts(labels, len(data), "labels"))
    return data if labelled_fraction is None else data.keep_labels(labelled_fraction, seed)


def _read(source: Data) -> Dataset:
    if isinstance(source, Dataset):
        if not len(source):
            raise LatentuneError(f"This subset of {source.name} is empty. Give at least one item.")
        return source
    if not isinstance(source, str | os.PathLike):
        return Dataset.of("the array", ArrayItems(_as_array(source), "The array"))
    path = Path(source).expanduser()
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
        raise LatentuneError(f"Cannot read {path} as data. Give a folder or .zip of images, an .npz or an .npy.")
    return READERS[path.suffix.lower()](path)


def _as_array(source: Any) -> np.ndarray:
    if isinstance(source, torch.Tensor):
        return (source.float() if source.is_floating_point() else source).numpy(force=True)
    try:
        return np.asarray(source)
    except ValueError as error:
        raise LatentuneError("The items differ in shape. Give one array, or image files.") from error


def _labels_from_table(data: Dataset, path: Path) -> list[str]:
    sheet = read_sheet(path, required=("id", "label"))
    names = [""] * len(data)
    for position, label, line in zip(
        data.positions_of(sheet.columns["id"], str(path)), sheet.columns["label"], sheet.lines, strict=True
    ):
        if label and names[position] not in ("", label):
            raise LatentuneError(
                f"{path}, row {line}: '{data.ids[position]}' is labelled both '{names[position]}' and "
                f"'{label}'. Keep one."
            )
        names[position] = label or names[position]
    return names
