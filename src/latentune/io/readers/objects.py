"""Items that Python callers hold: arrays, tensors, sparse matrices, pictures, paths, and torch's data sets."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageOps

from latentune.data.dataset import Dataset
from latentune.data.images.files import ImageFile, ImageFiles, Picture
from latentune.data.items import ArrayItems, SparseItems
from latentune.deferred import sparse, torch
from latentune.files import as_path
from latentune.io.readers.arrays import label_texts
from latentune.messages import LatentuneError, Task, some_of

ITEM_KEYS = ("image", "img", "pixel_values", "x")
LABEL_KEYS = ("label", "target", "y")


def read_object(source: Any) -> Dataset:
    if isinstance(source, torch.utils.data.Dataset):
        return _of_torch(source)
    if sparse.issparse(source):
        return Dataset.of("the matrix", SparseItems(sparse.csr_array(source), "The matrix"))
    if isinstance(source, Image.Image):
        source = [source]
    if not isinstance(source, torch.Tensor | Sequence) and not hasattr(source, "__array__"):
        source = list(source) if hasattr(source, "__next__") else source
    is_list = isinstance(source, list | tuple) or getattr(source, "ndim", 0) == 1
    first = next(iter(source), None) if is_list else None
    if isinstance(first, str | os.PathLike):
        return _of_paths(list(source))
    if isinstance(first, Image.Image):
        pictures = {str(place): _picture(image) for place, image in enumerate(source)}
        return Dataset.of("the images", ImageFiles("", pictures, np.array(list(pictures))))
    return Dataset.of("the array", ArrayItems(_as_array(list(source) if is_list else source), "The array"))


def _picture(image: object) -> Picture:
    if not isinstance(image, Image.Image):
        raise LatentuneError(f"A list of images holds a {type(image).__name__}. Give only images.")
    return Picture(ImageOps.exif_transpose(image))  # a copy, which outlives the caller's file


def _of_paths(paths: list[Any]) -> Dataset:
    """The images at `paths`, in that order. Each one's id is its path as it was given."""
    files = {str(path): ImageFile(str(as_path(str(path)).absolute())) for path in paths}
    if absent := [name for name, file in files.items() if not os.path.isfile(file.path)]:  # noqa: PTH113
        raise LatentuneError(
            f"There are no files {some_of(absent, 3)}. A list of texts is read as paths of images; to read them as "
            "text, put them in a data frame."
        )
    if len(files) < len(paths):
        raise LatentuneError("A path is listed twice. List each image once.")
    names = np.array(list(files))
    folder = os.path.commonpath([file.path for file in files.values()])
    return Dataset.of("the images", ImageFiles(folder, files, names), names)


def _of_torch(source: Any) -> Dataset:
    """Reads a torch data set. Each entry is an item, a tuple of an item and its label, or a dictionary of those."""
    is_stream = isinstance(source, torch.utils.data.IterableDataset)
    entries = []
    with Task("Reading") as task:
        for place, entry in enumerate(source if is_stream else map(source.__getitem__, range(len(source))), 1):
            entries.append(_item_and_label(entry))
            task.update(0 if is_stream else place / len(source))
    data = read_object([item for item, _ in entries])
    labels = [label.item() if hasattr(label, "item") and np.size(label) == 1 else label for _, label in entries]
    if names := getattr(source, "classes", None):
        labels = [names[label] if isinstance(label, int) and label >= 0 else label for label in labels]
    return data.with_labels(label_texts(labels, len(data), "The data set's labels"))


def _item_and_label(entry: Any) -> tuple[Any, Any]:
    if isinstance(entry, Mapping):
        if not (keys := [key for key in ITEM_KEYS if key in entry]):
            raise LatentuneError(
                f"The data set gives {some_of(entry)}. Put each item under one of {some_of(ITEM_KEYS)}."
            )
        return entry[keys[0]], next((entry[key] for key in LABEL_KEYS if key in entry), None)
    if not isinstance(entry, tuple | list) or np.isscalar(entry[0]):
        return entry, None
    label = entry[1] if len(entry) > 1 else None
    return entry[0], label.numpy(force=True) if isinstance(label, torch.Tensor) else label


def _as_array(source: Any) -> np.ndarray:
    if isinstance(source, torch.Tensor):
        return (source.float() if source.is_floating_point() else source).to_dense().numpy(force=True)
    try:
        if isinstance(source, list) and source and isinstance(source[0], torch.Tensor):
            return np.stack(list(map(_as_array, source)))
        return np.asarray(source)
    except ValueError as error:
        raise LatentuneError("The items differ in shape. Give one array, or image files.") from error
