"""Caches: telling that a file has changed, leaving room on the disk, clearing out, and the cache of features."""

import errno
import hashlib
import os
import shutil
import sqlite3
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import numpy as np

from latentune.files import BusyError, PathLike, cache_folder, claimed

DAYS_KEPT_UNUSED = 30
BYTES_LEFT_FREE = 2**29
Item = TypeVar("Item")


def identity_of(path: PathLike) -> tuple[object, ...]:
    """Facts that change whenever the file does. They include its ctime, since a copied file can keep its mtime."""
    with suppress(OSError):
        facts = os.stat(path)  # noqa: PTH116 - making a Path takes longer than the call
        return os.fspath(path), facts.st_size, facts.st_mtime_ns, facts.st_ctime_ns
    return (os.fspath(path),)


def check_room(folder: Path, size: int) -> None:
    """A cache must not take the space that a model or a checkpoint will need."""
    if shutil.disk_usage(folder).free < size + BYTES_LEFT_FREE:
        raise OSError(errno.ENOSPC, f"{folder} has too little room for {size / 1e6:,.0f} MB")


def stamp_of(*facts: object) -> int:
    return int.from_bytes(hashlib.blake2b(repr(facts).encode(), digest_size=8).digest(), "little", signed=True)


def forget_unused(parent: Path) -> None:
    for folder in parent.iterdir():
        with suppress(OSError, BusyError):
            if folder.is_dir() and time.time() - folder.stat().st_mtime > DAYS_KEPT_UNUSED * 24 * 3600:
                with claimed(folder):
                    shutil.rmtree(folder)


class FeatureCache:
    """Of a frozen model's features. The key is a hash of an item's content, so a changed item is computed anew.

    `settings` are all else that the features depend on.
    """

    def __init__(self, name: str, *settings: str) -> None:
        folder = cache_folder() / "features"
        file = folder / f"{hashlib.sha256('@'.join([name, *settings]).encode()).hexdigest()[:16]}.sqlite"
        table = "CREATE TABLE IF NOT EXISTS features (key BLOB PRIMARY KEY, value BLOB)"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            self._store = sqlite3.connect(file)
            self._store.execute(table)
        except (OSError, sqlite3.Error):
            self._store = sqlite3.connect(":memory:")
            self._store.execute(table)

    def get(
        self, items: Sequence[Item], content: Callable[[Item], bytes], compute: Callable[[list[Item]], np.ndarray]
    ) -> np.ndarray:
        """The features (n, D) of a batch of `items`. `compute` is called only on those that are not cached."""
        keys = [hashlib.sha256(content(item)).digest() for item in items]
        known = dict(self._store.execute(f"SELECT * FROM features WHERE key IN ({','.join('?' * len(keys))})", keys))
        if new := {key: item for key, item in zip(keys, items, strict=True) if key not in known}:
            known |= {key: row.tobytes() for key, row in zip(new, compute(list(new.values())), strict=True)}
            with suppress(sqlite3.OperationalError), self._store:  # a full disk costs only the caching
                self._store.executemany("INSERT OR IGNORE INTO features VALUES (?, ?)", known.items())
        return np.stack([np.frombuffer(known[key], np.float32) for key in keys])

    def close(self) -> None:
        self._store.close()
