"""Arrays that stay on disk."""

import math
import mmap
from collections.abc import Iterator
from typing import IO, Any

import numpy as np

BYTES_RESIDENT = 2**24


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
