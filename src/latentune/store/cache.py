"""What the caches share: telling that a file has changed, leaving room on the disk, and clearing out."""

import errno
import hashlib
import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

from latentune.files import BusyError, PathLike, claimed

DAYS_KEPT_UNUSED = 30
BYTES_LEFT_FREE = 2**29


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
