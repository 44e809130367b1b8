"""Images are unpacked once into the cache, since training draws them at random and a packed file is slow to seek."""

import math
import os
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from PIL import Image

from latentune.data.items import MappedArray, Shape
from latentune.files import atomically, cache_folder, claimed
from latentune.messages import LatentuneError, notice
from latentune.store.cache import check_room, forget_unused, identity_of, stamp_of

#: disentanglement_lib brings every set to this size.
SIDE = 64
#: Part of each folder's name. Raise it when a reader comes to give other pixels.
READER_VERSION = 1
BYTES_AT_ONCE = 2**24


@contextmanager
def reading(path: Path, name: str, *failures: type[Exception]) -> Iterator[None]:
    """Reports what a library raises on a bad file as damage to that file, which is a part of the set `name`."""
    failures += (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error)
    try:
        yield
    except LatentuneError:
        raise
    except failures as error:
        raise LatentuneError(
            f"{path} is cut short, damaged, or not a file of {name} ({error}). Download it again."
        ) from error


def shrunk(image: np.ndarray) -> np.ndarray:
    """(H, W) or (H, W, 3) bytes at 64×64, by Lanczos's filter as in disentanglement_lib."""
    return np.asarray(Image.fromarray(image).resize((SIDE, SIDE), Image.Resampling.LANCZOS))


def grid_of(sizes: Sequence[int]) -> np.ndarray:
    """Every combination of the factors, with the last changing fastest: (N, K)."""
    return np.indices(sizes, np.int16).reshape(len(sizes), -1).T


def unpacked(
    sources: Sequence[Path], shape: Shape, count: int | None, blocks: Callable[[], Iterable[np.ndarray]]
) -> MappedArray:
    """The images (N, *shape) that `blocks` gives as bytes, until a file of `sources` changes.

    `count` is N, where that is known beforehand.
    """
    stamp = stamp_of(READER_VERSION, *(identity_of(source.resolve()) for source in sources))
    folder = cache_folder() / "unpacked" / f"{stamp % 2**64:016x}"
    place = os.path.commonpath(sources) or "the data"
    try:
        with claimed(folder, wait=True):
            if not (found := _whole_file_in(folder, math.prod(shape))):
                notice(f"Unpacking {place} into {folder.parent}. This is done once.")
                forget_unused(folder.parent)
                check_room(folder.parent, (count or 0) * math.prod(shape))
                found = _written(folder, blocks())
            with suppress(OSError):
                os.utime(folder)
            with found.open("rb") as file:
                return MappedArray(file, (int(found.stem), *shape), np.uint8)
    except OSError as error:
        raise LatentuneError(
            f"Cannot unpack {place}: {error.strerror or error}. Set $LATENTUNE_CACHE to a folder with room."
        ) from error


def _whole_file_in(folder: Path, image_size: int) -> Path | None:
    """A file is named after its number of images."""
    return next((file for file in folder.glob("*.images") if file.stat().st_size == int(file.stem) * image_size), None)


def _written(folder: Path, blocks: Iterable[np.ndarray]) -> Path:
    count = 0
    with atomically(folder, replace_folder=True) as staged:
        staged.mkdir()
        with (staged / "part").open("wb") as file:
            for block in blocks:
                file.write(np.ascontiguousarray(block).data)
                count += len(block)
        (staged / "part").rename(staged / f"{count}.images")
    return folder / f"{count}.images"
