"""Arrays: .npz and .npy files, and what Python callers hold, such as tensors, pictures, paths and torch's data sets."""

import math
import os
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from latentune.data import Dataset, ImageFiles
from latentune.data.dataset import text_array
from latentune.data.images.files import Picture
from latentune.data.items import ArrayItems, Items, MappedArray, PackedItems, SparseItems
from latentune.data.labels import label_text
from latentune.data.measurements import is_minus_one_measured
from latentune.data.tables.cells import as_text
from latentune.deferred import sparse, torch
from latentune.files import as_path, cache_folder
from latentune.io.readers.archives import check_expansion
from latentune.io.readers.files import dataset_of_paths
from latentune.io.readers.grids.mpi3d import read_mpi3d
from latentune.io.readers.tables import Roles
from latentune.messages import LatentuneError, Task, notice, some_of
from latentune.store.cache import check_room

DSPRITES_FACTORS = ("shape", "scale", "orientation", "x", "y")
IMAGES_UNPACKED_AT_ONCE = 4096
BYTES_WORTH_MAPPING = 2**24
ITEM_KEYS = ("image", "img", "pixel_values", "x")
LABEL_KEYS = ("label", "target", "y")
#: Of an .npz. Names and paths are its ids only if they are texts that never repeat.
STORED_LABEL_KEYS = ("y", "label", "labels")
ID_KEYS = ("id", "ids")
NAME_KEYS = ("name", "names", "filename", "filenames", "file", "files", "path", "paths", "sample_id", "sample_ids")
OTHER_KEYS = ("x", "sequence", "factors", "factor_names")


@contextmanager
def open_arrays(path: Path) -> Iterator[Any]:
    """An .npz's mapping or an .npy's array. Pickles are refused, since they run code when loaded."""
    try:
        if path.suffix.lower() == ".npy":
            yield np.lib.format.open_memmap(path, mode="r")
        else:
            check_expansion(path)
            with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as arrays:
                yield arrays
    except LatentuneError:
        raise
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        if "object" in str(error).lower():
            raise LatentuneError(
                f"{path} holds pickled Python objects, which are never loaded. "
                "Save plain arrays: for text, array.astype(str)."
            ) from error
        raise LatentuneError(f"{path} is damaged, or not a NumPy file ({error}). Save it again.") from error


def label_texts(values: Any, count: int, source: str) -> np.ndarray:
    """Labels as text: (count,). NaN, None and empty text mean none, as does a -1 that is no measurement."""
    if isinstance(values, list | tuple | pd.Series):
        values = np.fromiter(map(_as_one_cell, values), object, len(values))
    column = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if column.shape not in ((count,), (count, 1)):
        raise LatentuneError(f"{source} has shape {column.shape}, but needs one label for each of {count} items.")
    values = column.ravel().tolist()
    texts = text_array(["" if pd.isna(value) else as_text(value) for value in values])
    is_minus_one = np.array([not pd.isna(value) and value == -1 for value in values], bool)
    if is_minus_one.any() and not is_minus_one_measured(texts, is_minus_one):
        texts[is_minus_one] = ""
    return texts


def _as_one_cell(label: Any) -> Any:
    """A list or a set of codes becomes text, unless it has just one."""
    label = label.tolist() if hasattr(label, "tolist") else label
    if not isinstance(label, list | tuple | set | frozenset):
        return label
    return next(iter(label)) if len(label) == 1 else label_text(label)


def checked_ids(ids: np.ndarray, source: str) -> np.ndarray:
    """The `ids` (N,), if each is filled and none repeats."""
    is_wrong = pd.Index(ids, dtype=object).duplicated() | (ids == "")
    for place in np.flatnonzero(is_wrong)[:1]:
        cause = f"repeats the id '{ids[place]}'" if ids[place] else f"has no id for item {place}"
        raise LatentuneError(f"{source} {cause}. Give each item an id of its own.")
    return ids


def read_arrays(path: Path, roles: Roles = Roles()) -> Dataset:  # noqa: B008
    """In an .npz, the `roles` name keys."""
    name = str(path)
    with open_arrays(path) as arrays:
        if isinstance(arrays, np.ndarray):
            with path.open("rb") as file:
                return Dataset.of(name, ArrayItems(_mapped(file) or arrays, name))
        if "x" in arrays:
            items: Items = ArrayItems(_member(arrays, "x"), f"'x' in {path}")
        elif "imgs" in arrays:
            items = _packed_images(arrays.zip) or ArrayItems(_member(arrays, "imgs"), f"'imgs' in {path}")
        elif "images" in arrays:
            return _annotated(read_mpi3d(path, arrays.zip), arrays, roles)
        elif "fingerprint" in arrays:
            raise LatentuneError(f"{path} holds posteriors, which only `search` and `score` take. Give the items.")
        else:
            raise LatentuneError(
                f"{path} has the keys {some_of(arrays)}, but the items must be under 'x': "
                "numpy.savez(path, x=items, y=labels)."
            )
        return _annotated(Dataset.of(name, items, **_factors_and_sequence(arrays, len(items), path)), arrays, roles)


def _annotated(data: Dataset, arrays: Any, roles: Roles) -> Dataset:
    """With the ids, labels and groups of an .npz. A notice names any other key that has a value for each item."""
    one_each = _keys_with_one_each(arrays, len(data))

    def key_of(role: str, usual: Iterable[str]) -> str | None:
        wanted = getattr(roles, role)
        if wanted and wanted not in arrays and not roles.is_label_elsewhere:
            raise LatentuneError(f"--{role}-column: {data.name} has no key '{wanted}'. It has {some_of(arrays, 12)}.")
        return next((key for key in (wanted, *usual) if key and key in arrays), None)

    def texts(key: str) -> np.ndarray:
        if key not in one_each:
            raise LatentuneError(f"'{key}' in {data.name} needs one value for each of {len(data):,} items.")
        if one_each[key].hasobject:
            raise LatentuneError(
                f"'{key}' in {data.name} holds pickled Python objects, which are never loaded. Save it as "
                "array.astype(str)."
            )
        return text_array([as_text(value).strip() for value in arrays[key].ravel().tolist()])

    names = (key for key in NAME_KEYS if key in one_each and one_each[key].kind in "SU")
    distinct = (key for key in names if len({"", *texts(key)}) > len(data))
    if ids := key_of("id", ID_KEYS) or next(distinct, None):
        data = replace(data, ids=checked_ids(texts(ids), f"'{ids}' in {data.name}"))
    if groups := key_of("group", ()):
        data = replace(data, groups=texts(groups))
    if labels := key_of("label", STORED_LABEL_KEYS):
        data = data.with_labels(label_texts(arrays[labels], len(data), f"'{labels}' in {data.name}"))
    if unused := [key for key in one_each if key not in (ids, groups, labels, *OTHER_KEYS)]:
        notice(
            f"{data.name}: not reading {some_of(unused)}. If such a key holds the labels or the ids, name it with "
            "--label-column or --id-column."
        )
    return data


def _keys_with_one_each(arrays: Any, count: int) -> dict[str, np.dtype]:
    """The keys whose shape is (count,) or (count, 1), and their types. Only their headers are read."""
    found: dict[str, np.dtype] = {}
    for member in arrays.zip.namelist():
        with arrays.zip.open(member) as stream:
            if member.endswith(".npy") and np.lib.format.read_magic(stream) == (1, 0):
                shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
                found |= {member.removesuffix(".npy"): dtype} if shape in ((count,), (count, 1)) else {}
    return found


def _mapped(file: IO[bytes]) -> MappedArray | None:
    """Maps the .npy that starts at `file`'s position into memory, if it holds plain numbers row by row."""
    if np.lib.format.read_magic(file) != (1, 0):
        return None
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(file)
    return None if fortran_order or dtype.kind not in "biuf" else MappedArray(file, shape, dtype, file.tell())


def _member(arrays: Any, key: str) -> np.ndarray | MappedArray:
    """An array of an .npz. A large one is mapped from a copy on disk, which saving the file again cannot change."""
    member = arrays.zip.NameToInfo.get(f"{key}.npy")
    if member and member.file_size >= BYTES_WORTH_MAPPING:
        with suppress(OSError):
            cache_folder().mkdir(parents=True, exist_ok=True)  # the usual temporary folder may be in memory
            check_room(cache_folder(), member.file_size)
            with arrays.zip.open(member) as content, tempfile.TemporaryFile(dir=cache_folder()) as unpacked:
                shutil.copyfileobj(content, unpacked)
                unpacked.seek(0)
                return _mapped(unpacked) or arrays[key]
    return arrays[key]


def _factors_and_sequence(arrays: Any, count: int, path: Path) -> dict[str, Any]:
    def one_each(key: str) -> np.ndarray:
        values = arrays[key]
        if values.shape[:1] != (count,):
            raise LatentuneError(f"'{key}' in {path} has shape {values.shape}, but there are {count} items.")
        return values.reshape(count, -1)

    known: dict[str, Any] = {"sequence": one_each("sequence")[:, 0]} if "sequence" in arrays else {}
    if "factors" in arrays:
        factors = one_each("factors")
        names = arrays.get("factor_names", [f"factor{k}" for k in range(factors.shape[1])])
    elif "latents_classes" in arrays:
        # The first of dSprites' six columns is colour, which never changes.
        factors, names = one_each("latents_classes")[:, -5:].astype(np.int16), DSPRITES_FACTORS
    else:
        return known
    if np.shape(names) != factors.shape[1:]:
        raise LatentuneError(f"{path} has {factors.shape[1]} factors but {np.size(names)} factor_names.")
    if factors.dtype.kind not in "biuf" or not np.isfinite(factors).all():
        raise LatentuneError(f"'factors' in {path} must be finite numbers. Number any categories 0, 1, 2, ...")
    return known | {"factors": factors, "factor_names": tuple(np.asarray(names).astype(str).tolist())}


def _packed_images(archive: zipfile.ZipFile) -> PackedItems | None:
    """Packs 0/1 images as they are decompressed: dSprites is 3 GB as bytes and 0.4 GB as bits."""
    with archive.open("imgs.npy") as stream:
        if np.lib.format.read_magic(stream) != (1, 0):
            return None
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(stream)
        if fortran_order or dtype != np.uint8 or len(shape) != 3 or 0 in shape:
            return None
        count, height, width = shape
        bits = np.empty((count, math.ceil(height * width / 8)), np.uint8)
        for start in range(0, count, IMAGES_UNPACKED_AT_ONCE):
            chunk = stream.read(IMAGES_UNPACKED_AT_ONCE * height * width)
            pixels = np.frombuffer(chunk, np.uint8).reshape(-1, height * width)
            if pixels.max() > 1:
                return None
            bits[start : start + IMAGES_UNPACKED_AT_ONCE] = np.packbits(pixels, axis=1)
    return PackedItems(bits, height, width)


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
    """The images or the sounds at `paths`, in that order. Each one's id is its path as it was given."""
    files = {str(path): as_path(str(path)) for path in paths}
    if absent := [name for name, file in files.items() if not os.path.isfile(file)]:  # noqa: PTH113
        raise LatentuneError(
            f"There are no files {some_of(absent, 3)}. A list of texts is read as paths of images or sounds; to read "
            "them as text, put them in a data frame."
        )
    if len(files) < len(paths):
        raise LatentuneError("A path is listed twice. List each file once.")
    return dataset_of_paths(list(files.values()), list(files))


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
