"""A cache of a frozen model's features. The key is a hash of an item's content, so a changed item is computed anew."""

import hashlib
import sqlite3
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

import numpy as np

from latentune.files import cache_folder

Item = TypeVar("Item")


class FeatureCache:
    def __init__(self, name: str, revision: str) -> None:
        folder = cache_folder() / "features"
        file = folder / f"{hashlib.sha256(f'{name}@{revision}'.encode()).hexdigest()[:16]}.sqlite"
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
