"""MPI3D (Gondal et al., 2019): an .npz of `images` alone, whose order gives their factors."""

import math
import struct
import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO

import numpy as np

from latentune.data import Dataset
from latentune.data.items import MappedArray, MappedImages, Shape
from latentune.io.readers.grids.unpacking import BYTES_AT_ONCE, grid_of, reading, unpacked
from latentune.messages import LatentuneError, in_chunks

FACTORS = (
    *("object_color", "object_shape", "object_size"),
    *("camera_height", "background_color", "horizontal_axis", "vertical_axis"),
)
#: By the number of images. The smaller is that of the complex shapes, and of the first toy and realistic files.
GRIDS = {math.prod(sizes): sizes for sizes in ((6, 6, 2, 3, 3, 40, 40), (4, 4, 2, 3, 3, 40, 40))}
MEMBER = "images.npy"
#: A zip's header before a member. It ends in the lengths of the name and of the extra field, which follow it.
LOCAL_HEADER = struct.Struct("<26xHH")


def read_mpi3d(path: Path, archive: zipfile.ZipFile) -> Dataset:
    with archive.open(MEMBER) as stream:
        shape, is_fortran, dtype = _header_of(stream)
        start, member = stream.tell(), archive.getinfo(MEMBER)
    if len(shape) != 4 or shape[0] not in GRIDS or shape[3] != 3 or 0 in shape or dtype != np.uint8 or is_fortran:
        raise LatentuneError(
            f"'images' in {path} is {dtype} {shape}{' in Fortran order' * is_fortran}, where MPI3D has "
            f"{' or '.join(f'{count:,}' for count in GRIDS)} colour images in uint8. The items of any other data must "
            "be under 'x': numpy.savez(path, x=items, y=labels)."
        )
    if member.file_size != start + math.prod(shape):
        raise LatentuneError(f"{path} is cut short: it lacks some of its {shape[0]:,} images. Download it again.")
    if member.compress_type == zipfile.ZIP_STORED:
        items = MappedImages(shape, partial(_in_place, path, member.header_offset, start, shape))
    else:
        items = MappedImages(shape, partial(unpacked, [path], shape[1:], shape[0], partial(_blocks, path)))
    return Dataset.of(str(path), items, factors=grid_of(GRIDS[shape[0]]), factor_names=FACTORS)


def _header_of(stream: IO[bytes]) -> tuple[Shape, bool, np.dtype]:
    is_first_version = np.lib.format.read_magic(stream) == (1, 0)
    return (np.lib.format.read_array_header_1_0 if is_first_version else np.lib.format.read_array_header_2_0)(stream)


def _in_place(path: Path, header_offset: int, start: int, shape: Shape) -> MappedArray:
    """Without compression, the images lie in the zip as they would in the cache."""
    with reading(path, "MPI3D"), path.open("rb") as file:
        file.seek(header_offset)
        before = LOCAL_HEADER.size + sum(LOCAL_HEADER.unpack(file.read(LOCAL_HEADER.size)))
        return MappedArray(file, shape, np.uint8, header_offset + before + start)


def _blocks(path: Path) -> Iterator[np.ndarray]:
    with reading(path, "MPI3D"), zipfile.ZipFile(path) as archive, archive.open(MEMBER) as stream:
        count, *shape = _header_of(stream)[0]
        size = math.prod(shape)
        for block in in_chunks(count, math.ceil(BYTES_AT_ONCE / size), "Unpacking"):
            images = block.stop - block.start
            yield np.frombuffer(stream.read(images * size), np.uint8).reshape(images, *shape)
