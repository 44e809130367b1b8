"""SmallNORB (LeCun, Huang and Bottou, 2004): two halves, each of three binary matrices that are not MATLAB's.

As in disentanglement_lib, only the first camera is read, and a toy's instance is not a factor. So two images that
share all four factors, and the two images of a pair, may show different toys of their category.
"""

import gzip
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from io import BufferedIOBase
from pathlib import Path

import numpy as np

from latentune.data import Dataset
from latentune.data.items import MappedImages, Shape
from latentune.io.readers.archives import check_expansion
from latentune.io.readers.grids.unpacking import SIDE, reading, shrunk, unpacked
from latentune.messages import LatentuneError, in_chunks, notice

FACTORS = ("category", "elevation", "azimuth", "lighting")
FILE_NAME = re.compile(r"(smallnorb-.*(?:training|testing))-(?:dat|cat|info)\.mat(?:\.gz)?")
#: The first four bytes of a matrix.
OF_BYTES, OF_INTEGERS = 0x1E3D4C55, 0x1E3D4C54
MOST_PIXELS, PAIRS_AT_ONCE = 2**20, 64


def read_smallnorb(path: Path) -> Dataset:
    """Both halves in a folder, or the half that a file belongs to."""
    files = path.iterdir() if path.is_dir() else [path]
    halves = {file.with_name(found[1]) for file in files if (found := FILE_NAME.fullmatch(file.name))}
    halves_in_order = sorted(halves, key=lambda half: (half.name.endswith("testing"), half))
    factors = [_factors_of(half) for half in halves_in_order]
    sources, counts = [_part(half, "dat") for half in halves_in_order], list(map(len, factors))
    if len(halves) == 1:
        notice(
            "Reading one half of SmallNORB. disentanglement_lib joins both: for that, give a folder with all six files."
        )
    for source, count in zip(sources, counts, strict=True):
        with _matrix(source, OF_BYTES) as (_, shape):
            if len(shape) != 4 or shape[:2] != (count, 2) or math.prod(shape[2:]) > MOST_PIXELS:
                raise ValueError(f"its shape is {shape}, and the files beside it describe {count:,} stereo pairs")
    mapped = partial(unpacked, sources, (SIDE, SIDE, 1), sum(counts), partial(_first_camera, sources))
    items = MappedImages(mapped().array.shape, mapped)
    return Dataset.of(str(path), items, factors=np.concatenate(factors), factor_names=FACTORS)


def _part(half: Path, kind: str) -> Path:
    plain, packed = (half.with_name(f"{half.name}-{kind}.mat{ending}") for ending in ("", ".gz"))
    if not (plain.is_file() or packed.is_file()):
        raise LatentuneError(f"SmallNORB needs {packed.name} too. Put it in {half.parent}.")
    return plain if plain.is_file() else packed


@contextmanager
def _matrix(path: Path, magic: int) -> Iterator[tuple[BufferedIOBase, Shape]]:
    """Yields the file at its first value, and the matrix's shape."""
    with reading(path, "SmallNORB", struct.error), gzip.open(path) if path.suffix == ".gz" else path.open("rb") as file:
        found, dimensions = struct.unpack("<2i", file.read(8))
        if found != magic or not 1 <= dimensions <= 4:
            raise ValueError("it starts with other bytes")
        stored = max(dimensions, 3)
        shape = struct.unpack(f"<{stored}i", file.read(4 * stored))[:dimensions]
        if min(shape) < 1:
            raise ValueError(f"its shape is {shape}")
        yield file, shape


def _integers(path: Path, columns: Shape) -> np.ndarray:
    """(N, *columns)."""
    with _matrix(path, OF_INTEGERS) as (file, shape):
        if path.suffix == ".gz":
            check_expansion(path)
        return np.frombuffer(file.read(), "<i4").reshape(shape[0], *columns)


def _factors_of(half: Path) -> np.ndarray:
    """(N, 4)."""
    categories, details = _integers(_part(half, "cat"), ()), _integers(_part(half, "info"), (4,))
    if len(categories) != len(details):
        raise LatentuneError(f"The cat and info files of {half} differ in length. Download them again.")
    _instance, elevation, azimuth, lighting = details.T
    return np.stack([categories, elevation, azimuth // 2, lighting], 1)  # the azimuths are 0, 2, ..., 34


def _first_camera(sources: list[Path]) -> Iterator[np.ndarray]:
    for source in sources:
        with _matrix(source, OF_BYTES) as (file, (count, *pair)):
            for block in in_chunks(count, PAIRS_AT_ONCE, "Unpacking"):
                shape = (block.stop - block.start, *pair)
                pairs = np.frombuffer(file.read(math.prod(shape)), np.uint8).reshape(shape)
                yield np.stack([shrunk(image) for image in pairs[:, 0]])
            if file.read(1):  # at its end, a .gz is checked against its checksum
                raise ValueError("it is longer than its header says")
