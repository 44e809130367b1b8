"""Shapes3D (Burgess and Kim, 2018): one HDF5 file of `images` and `labels`."""

import math
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from latentune.data import Dataset
from latentune.data.items import MappedImages
from latentune.io.readers.archives import check_hdf5
from latentune.io.readers.grids.unpacking import BYTES_AT_ONCE, reading, unpacked
from latentune.messages import LatentuneError, in_chunks, require_extra, some_of

FACTORS = ("floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation")
MOST_BYTES_AT_ONCE = 2**28


def read_shapes3d(path: Path) -> Dataset:
    h5py = require_extra("h5py", "hdf5")
    with reading(path, "Shapes3D", KeyError, RuntimeError), h5py.File(path, "r") as file:
        check_hdf5(path)
        images, labels = file.get("images"), file.get("labels")
        if not (isinstance(images, h5py.Dataset) and isinstance(labels, h5py.Dataset)):
            raise LatentuneError(
                f"{path} holds {some_of(file) or 'nothing'}, and the only .h5 that is read is Shapes3D's, with "
                "'images' and 'labels'. Save other data as an .npz or an .h5ad."
            )
        shape: tuple[int, ...] = images.shape or (0,)
        has_images = len(shape) == 4 and shape[3] == 3 and images.size and images.dtype == np.uint8
        if not has_images or labels.shape != (shape[0], len(FACTORS)):
            raise LatentuneError(
                f"{path} has {images.dtype} images {images.shape} and labels {labels.shape}, where Shapes3D has uint8 "
                "images (N, H, W, 3) and labels (N, 6). Give 3dshapes.h5, or save other data as an .npz."
            )
        values = np.asarray_chkfinite(labels[:], float)
    # The labels are values, such as a hue of 0.3, and disentanglement_lib scores their ranks.
    factors = np.stack([np.unique(column, return_inverse=True)[1] for column in values.T], 1)
    items = MappedImages(shape, partial(unpacked, [path], shape[1:], shape[0], partial(_blocks, path)))
    return Dataset.of(str(path), items, factors=factors, factor_names=FACTORS)


def _blocks(path: Path) -> Iterator[np.ndarray]:
    """A chunk may hold a few pixels of thousands of images. Blocks end where chunks do, to unzip each only once."""
    import h5py

    with reading(path, "Shapes3D", KeyError, RuntimeError), h5py.File(path, "r") as file:
        images = file["images"]
        size, in_a_chunk = math.prod(images.shape[1:]), images.chunks[0] if images.chunks else 1
        at_once = in_a_chunk * math.ceil(BYTES_AT_ONCE / size / in_a_chunk)
        for block in in_chunks(len(images), min(at_once, math.ceil(MOST_BYTES_AT_ONCE / size)), "Unpacking"):
            yield images[block]
