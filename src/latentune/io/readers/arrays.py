"""Arrays: .npz and .npy files, and those already in memory."""

import math
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd

from latentune.data.dataset import Dataset, text_array
from latentune.data.items import ArrayItems, Items, MappedArray, PackedItems
from latentune.data.tables.cells import as_text
from latentune.files import cache_folder
from latentune.io.readers.archives import check_expansion
from latentune.messages import LatentuneError, some_of
from latentune.store.cache import check_room

DSPRITES_FACTORS = ("shape", "scale", "orientation", "x", "y")
IMAGES_UNPACKED_AT_ONCE = 4096
BYTES_WORTH_MAPPING = 2**24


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
    """Labels as text: (count,). The number -1, NaN, None and empty text all mean unlabelled."""
    column = np.asarray(values, dtype=None if hasattr(values, "dtype") else object)
    if column.shape not in ((count,), (count, 1)):
        raise LatentuneError(f"{source} has shape {column.shape}, but needs one label for each of {count} items.")
    return text_array(["" if pd.isna(value) or value == -1 else as_text(value) for value in column.ravel().tolist()])


def read_arrays(path: Path) -> Dataset:
    name = str(path)
    with open_arrays(path) as arrays:
        if isinstance(arrays, np.ndarray):
            with path.open("rb") as file:
                return Dataset.of(name, ArrayItems(_mapped(file) or arrays, name))
        if "x" in arrays:
            items: Items = ArrayItems(_member(arrays, "x"), f"'x' in {path}")
        elif "imgs" in arrays:
            items = _packed_images(arrays.zip) or ArrayItems(_member(arrays, "imgs"), f"'imgs' in {path}")
        elif "fingerprint" in arrays:
            raise LatentuneError(f"{path} holds posteriors, which only `search` and `score` take. Give the items.")
        else:
            raise LatentuneError(
                f"{path} has the keys {some_of(arrays)}, but the items must be under 'x': "
                "numpy.savez(path, x=items, y=labels)."
            )
        data = Dataset.of(name, items, **_factors_and_sequence(arrays, len(items), path))
        return data.with_labels(label_texts(arrays["y"], len(data), f"'y' in {path}")) if "y" in arrays else data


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
