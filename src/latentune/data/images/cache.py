"""Image files, decoded once and in parallel into a file that is mapped into memory.

A collection at one size has a folder in the cache. `pixels` holds its images end to end, and `stamps` a number for
each that changes when its file does. Both only grow, so what another process has mapped stays as it is, and an
interrupted run keeps what it had decoded.
"""

import math
import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np

from latentune.data.items import MappedArray, Shape
from latentune.deferred import pd
from latentune.files import cache_folder, claimed
from latentune.messages import in_chunks
from latentune.store.cache import check_room, forget_unused, stamp_of

#: Part of each folder's name. Raise it when decoding comes to give other pixels.
DECODER_VERSION = 1
IMAGES_A_TASK = 32
SECONDS_BETWEEN_COMMITS = 5

#: From positions (n,) among the stamps to those images (n, H, W, C).
Decode = Callable[[np.ndarray], np.ndarray]


class ImageCache:
    def __init__(self, source: str, shape: Shape) -> None:
        self._folder = cache_folder() / "images" / f"{stamp_of(source, shape, DECODER_VERSION) % 2**64:016x}"
        self._pixels, self._stamps = self._folder / "pixels", self._folder / "stamps"
        self._shape, self._size = shape, math.prod(shape)

    def get(self, stamps: np.ndarray, decode: Decode, files: int, threads: int) -> tuple[MappedArray, np.ndarray]:
        """All the cached images, and the row (n,) of each of `stamps` (n,). `files` is the collection's size."""
        with claimed(self._folder, wait=True):
            known = self._known()
            if not len(known) or len(known) > 2 * files:  # mostly files that have since changed
                known = known[:0]
                self._start_again()
            new, first = np.unique(stamps, return_index=True)
            missing = np.sort(first[pd.Index(known).get_indexer(new) < 0])
            if len(missing):
                forget_unused(self._folder.parent)
                check_room(self._folder, len(missing) * self._size)
                self._append(len(known), stamps, missing, decode, threads)
            known = np.append(known, stamps[missing])
            os.utime(self._folder)
            with self._pixels.open("rb") as file:
                return MappedArray(file, (len(known), *self._shape), np.uint8), pd.Index(known).get_indexer(stamps)

    def _known(self) -> np.ndarray:
        """The stamps (m,) of the images that are whole, or none if the folder is damaged."""
        with suppress(FileNotFoundError):
            known = np.fromfile(self._stamps, "<i8")
            if len(known) * self._size <= self._pixels.stat().st_size and pd.Index(known).is_unique:
                return known
        return np.empty(0, "<i8")

    def _start_again(self) -> None:
        self._folder.mkdir(exist_ok=True)
        for path in (self._stamps, self._pixels):
            path.unlink(missing_ok=True)
            path.touch()

    def _append(self, count: int, stamps: np.ndarray, missing: np.ndarray, decode: Decode, threads: int) -> None:
        """Uses plain writes: on a full disk they fail cleanly, where writing to a mapped page kills the process."""
        with self._pixels.open("rb+") as pixels, self._stamps.open("rb+") as index, ThreadPoolExecutor(threads) as pool:
            pixels.seek(count * self._size)
            index.seek(count * 8)
            written, committed, committed_at = 0, 0, time.monotonic()
            for chunk in in_chunks(len(missing), 4 * threads * IMAGES_A_TASK, "Decoding"):
                tasks = np.array_split(missing[chunk], min(4 * threads, len(missing[chunk])))
                for images in pool.map(decode, tasks):
                    pixels.write(images.tobytes())
                    written += len(images)
                if written == len(missing) or time.monotonic() - committed_at > SECONDS_BETWEEN_COMMITS:
                    # A stamp may reach the disk only after its image.
                    pixels.flush()
                    os.fsync(pixels.fileno())
                    index.write(stamps[missing[committed:written]].astype("<i8").tobytes())
                    index.flush()
                    committed, committed_at = written, time.monotonic()
