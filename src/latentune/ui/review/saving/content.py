"""Knowing an item again by its content, after it was renumbered, renamed or moved."""

import hashlib
import os
from collections import defaultdict, deque
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from latentune.data import Column, Dataset, File, Files, TableItems
from latentune.data.images.videos import Frame
from latentune.messages import in_chunks
from latentune.store.cache import stamp_of

#: Of a larger file, only so many blocks of so many bytes are read, from its start to its end.
BLOCKS, BLOCK = 16, 8192
ITEMS_AT_ONCE = 256
TASK = "Looking at the items"


class Roster(BaseModel, frozen=True):
    """The N items of a run: their `ids`, and `stamps` of their content."""

    ids: list[str]
    stamps: list[int]
    #: Of files, stamps of their paths, sizes and times. A file is not read again while that stays the same.
    seen: list[int] = []
    #: Of a table, those that the stamps cover. A column that is added later is not among them.
    columns: list[str] = []
    #: Whether the ids are the data's own, and not paths or row numbers.
    has_names: bool = False
    #: The positions of the items that were added last.
    new: list[int] = []

    @classmethod
    def of(cls, data: Dataset, before: Self | None) -> Self:
        ids = data.ids.tolist()
        if isinstance(data.items, Files):
            stamps, seen = _of_files([data.items.file(row) for row in data.rows], before)
            return cls(ids=ids, stamps=stamps, seen=seen, has_names=_has_id_column(data))
        has_names = ids != list(map(str, range(len(ids))))
        if has_names and data.items.column_names:  # a cell's barcode says as much as all its genes
            return cls(ids=ids, stamps=list(map(stamp_of, ids)), has_names=True)
        if not isinstance(data.items, TableItems):
            return cls(ids=ids, stamps=_of_arrays(data), has_names=has_names)
        columns = {**(data.sheet.set_aside if data.sheet else {}), **data.items.columns}
        names = before.columns if before and before.columns and set(before.columns) <= set(columns) else list(columns)
        hashes = np.stack([_of_cells(columns[name])[data.rows] for name in names]).sum(0)
        return cls(ids=ids, stamps=hashes.view(np.int64).tolist(), columns=names, has_names=has_names)

    def matches(self, ids: Sequence[str], stamps: Sequence[int | None], trusts_ids: bool) -> list[int]:
        """The position here of each earlier item, or -1.

        An item is the one with the same content. If the ids can be trusted, it is the one with the same id instead,
        so that its cells may be corrected. They cannot, once an id has passed from one item to another.
        """
        found = self._by_content(ids, stamps, [-1] * len(ids))
        earlier = set(ids)
        has_passed = any(at >= 0 and name != self.ids[at] in earlier for name, at in zip(ids, found, strict=True))
        if has_passed or not (trusts_ids and self.has_names):
            return found
        unclaimed = {name: at for at, name in enumerate(self.ids)}
        return self._by_content(ids, stamps, [unclaimed.pop(name, -1) for name in ids])

    def _by_content(self, ids: Sequence[str], stamps: Sequence[int | None], found: list[int]) -> list[int]:
        """For those not `found` yet. Equal items keep their ids where those mean anything, and else their order."""
        keyings: list[tuple[Sequence[Any], Sequence[Any]]] = [(stamps, self.stamps)]
        if self.has_names or self.seen:
            keyings.insert(0, (list(zip(ids, stamps, strict=True)), list(zip(self.ids, self.stamps, strict=True))))
        for earlier, own in keyings:
            taken = set(found)
            free: dict[Any, deque[int]] = defaultdict(deque)
            for at, key in enumerate(own):
                if at not in taken:
                    free[key].append(at)
            found = [
                free[key].popleft() if at < 0 and free.get(key) else at for at, key in zip(found, earlier, strict=True)
            ]
        return found


def _has_id_column(data: Dataset) -> bool:
    sheet = data.sheet
    if not (sheet and sheet.file_column):
        return False
    return not np.array_equal(sheet.set_aside[sheet.file_column].texts(data.sheet_rows), data.ids)


def _of_cells(column: Column) -> np.ndarray:
    """(R,). A number counts to 7 digits and however it is written, so that it outlasts saving in a spreadsheet."""
    with np.errstate(over="ignore"):
        numbers = column.numbers.astype(np.float32) + 0  # -0 is 0
    is_number = ~np.isnan(numbers)
    hashes = pd.util.hash_array(np.where(is_number, numbers, 0))
    if not is_number.all():
        hashes[~is_number] = pd.util.hash_array(column.texts(~is_number))
    return pd.util.hash_array(hashes.view(np.int64) ^ stamp_of(column.name))


def _of_arrays(data: Dataset) -> list[int]:
    chunks = (data.read(chunk, data.items.shape) for chunk in in_chunks(len(data), ITEMS_AT_ONCE, TASK))
    return [_of_bytes(item.tobytes()) for chunk in chunks for item in chunk]


def _of_files(files: list[Any], before: Roster | None) -> tuple[list[int], list[int]]:
    known = dict(zip(before.seen, before.stamps, strict=False)) if before else {}
    of_video = cache(_of_path)

    def stamp(file: File | Frame) -> int:
        if isinstance(file, Frame):
            return stamp_of(of_video(file.video.path), file.index)
        return stamp_of(*file.identity()[1:]) if file.archive else _of_path(file.path)

    stamps, seen = [], []
    for chunk in in_chunks(len(files), ITEMS_AT_ONCE, TASK):
        for file in files[chunk]:
            seen.append(stamp_of(*file.identity()))
            stamps.append(known.get(seen[-1]) or stamp(file))
    return stamps, seen


def _of_path(path: str | os.PathLike[str]) -> int:
    with suppress(OSError), open(path, "rb") as file:  # noqa: PTH123 - a file that cannot be read is refused later
        size = os.fstat(file.fileno()).st_size
        if size <= BLOCKS * BLOCK:
            return _of_bytes(file.read())
        blocks = [str(size).encode()]
        for start in np.linspace(0, size - BLOCK, BLOCKS, dtype=int):
            file.seek(start)
            blocks.append(file.read(BLOCK))
        return _of_bytes(b"".join(blocks))
    return stamp_of(os.fspath(path))


def _of_bytes(content: bytes) -> int:
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little", signed=True)
