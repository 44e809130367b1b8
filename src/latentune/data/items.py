"""Where a data set's items live. Each kind hands out a few at a time, so that none need fit in memory."""

from __future__ import annotations

import math
import mmap
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import cached_property
from typing import IO, Any

import numpy as np

from latentune.data.images.pixels import Decoding
from latentune.deferred import sparse
from latentune.messages import LatentuneError

BYTES_RESIDENT = 2**24

Shape = tuple[int, ...]


class MappedArray:
    """The array of `shape` at `offset` in an open file, which may then be closed.

    Pages that were read are soon handed back, so a pass over all of it does not make the process grow.
    """

    def __init__(self, file: IO[bytes], shape: tuple[int, ...], dtype: Any, offset: int = 0) -> None:
        self._pages, self._read = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), 0
        self.array = np.frombuffer(self._pages, dtype, math.prod(shape), offset).reshape(shape)

    def was_read(self, size: int) -> None:
        self._read += size
        if self._read > BYTES_RESIDENT and hasattr(mmap, "MADV_DONTNEED"):
            self._pages.madvise(mmap.MADV_DONTNEED)
            self._read = 0


def in_blocks(array: np.ndarray) -> Iterator[np.ndarray]:
    """Splits `array` along its first axis, into blocks that are small enough to stay in memory."""
    rows = max(1, BYTES_RESIDENT // array[0].nbytes)
    return (array[start : start + rows] for start in range(0, len(array), rows))


def describe_shape(shape: Shape) -> str:
    if not shape:
        return "sounds"
    if len(shape) == 1:
        return f"rows of {shape[0]} numbers"
    height, width, channels = shape
    return f"{height}×{width} images with {channels} channel{'s' * (channels != 1)}"


class Items(ABC):
    """Images of shape (H, W, C), rows of shape (D,), or sounds, whose shape is ()."""

    #: Files come in any size, are converted to suit a model, and are slow to read.
    are_files = False
    #: The shape of one item; for files, of a typical one.
    shape: Shape
    #: Of a matrix whose columns have names, as genes do.
    column_names: tuple[str, ...] = ()
    value_range: tuple[float, float] = (0.0, 255.0)
    #: How these items' pixels are converted to bytes, if they are image files.
    decoding = Decoding()

    def decoded_by(self, decoding: Decoding) -> Items:
        return self

    def describe(self) -> dict[str, Any]:
        return {"holds": describe_shape(self.shape)}

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        """The items at `rows` (n,): (n, *self.shape), or for files (n, *shape)."""

    def decoded(self, rows: np.ndarray, shape: Shape) -> tuple[Items, np.ndarray]:
        """Items that are quick to read at `shape`, and where `rows` stand in them."""
        return self, rows

    def snapshot(self) -> Items:
        """Items that stay as they are if the array that a caller gave is changed."""
        return self


class ArrayItems(Items):
    def __init__(self, source: np.ndarray | MappedArray, name: str) -> None:
        self._mapped: MappedArray | None = source if isinstance(source, MappedArray) else None
        array = source.array if isinstance(source, MappedArray) else source
        if array.dtype.kind not in "biuf":
            raise LatentuneError(f"{name} holds {array.dtype} values, but items must be numbers.")
        if array.ndim not in (2, 3, 4) or array.size == 0:
            raise LatentuneError(
                f"{name} has shape {array.shape}. Give at least one item, as (N, D), (N, H, W) or (N, H, W, C)."
            )
        if array.ndim == 4 and array.shape[1] in (1, 3) and array.shape[3] > 4 and array.shape[2] > 4:
            array = array.transpose(0, 2, 3, 1)  # PyTorch's order; no real image is 1 or 3 pixels high
        self._array = array[..., None] if array.ndim == 3 else array
        self.shape = self._array.shape[1:]
        if array.dtype.kind == "f" and not all(abs(end) <= np.finfo("f4").max for end in self.value_range):
            row = next(i for i, item in enumerate(array) if not (abs(item) <= np.finfo("f4").max).all())
            raise LatentuneError(f"Item {row} of {name} holds NaN or infinity. Remove it or fill it in.")

    @cached_property
    def value_range(self) -> tuple[float, float]:  # type: ignore[override]
        ends = np.array([(self._passed(block).min(), block.max()) for block in in_blocks(self._array)], float)
        return float(ends[:, 0].min()), float(ends[:, 1].max())

    def __len__(self) -> int:
        return len(self._array)

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        return self._passed(np.asarray(self._array[rows]))

    def snapshot(self) -> Items:
        return self if isinstance(self._array, np.memmap) or self._mapped else deepcopy(self)

    def __getstate__(self) -> dict[str, Any]:
        """A memory map cannot be pickled, so a copy holds the numbers themselves."""
        return vars(self) | {"_mapped": None}

    def _passed(self, part: np.ndarray) -> np.ndarray:
        if self._mapped:
            self._mapped.was_read(part.nbytes)
        return part


class MappedImages(Items):
    """Images (N, H, W, C) of bytes from 0 to 255, in a file that is not opened until one is read."""

    def __init__(self, shape: Shape, mapping: Callable[[], MappedArray]) -> None:
        self._count, self.shape, self._mapping = shape[0], shape[1:], mapping

    @cached_property
    def _mapped(self) -> MappedArray:
        return self._mapping()

    def __len__(self) -> int:
        return self._count

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        images = self._mapped.array[rows]
        self._mapped.was_read(images.nbytes)
        return images

    def __getstate__(self) -> dict[str, Any]:
        """A copy maps the file again."""
        return {name: value for name, value in vars(self).items() if name != "_mapped"}


class SparseItems(Items):
    """Rows that are made dense a few at a time."""

    def __init__(self, matrix: sparse.csr_array, name: str) -> None:
        if matrix.ndim != 2 or 0 in matrix.shape or not np.isfinite(matrix.data).all():
            raise LatentuneError(f"{name} must have at least one row and one column, and only finite numbers.")
        self._matrix = matrix
        self.shape = matrix.shape[1:]

    def __len__(self) -> int:
        return self._matrix.shape[0]

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        return self._matrix[rows].toarray()


class PackedItems(Items):
    """Black and white images at one bit a pixel."""

    def __init__(self, bits: np.ndarray, height: int, width: int) -> None:
        self._bits = bits
        self.shape = (height, width, 1)

    def __len__(self) -> int:
        return len(self._bits)

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        pixels = np.unpackbits(self._bits[rows], axis=1, count=self.shape[0] * self.shape[1])
        pixels *= 255
        return pixels.reshape(-1, *self.shape)
