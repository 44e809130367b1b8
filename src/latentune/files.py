"""Writing outputs so that a failure never leaves half of one, or damages the one before."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from latentune.errors import LatentuneError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    return Path(os.environ.get("LATENTUNE_CACHE") or user_cache_path("latentune")).expanduser()


def check_output(path: PathLike, force: bool, folder: bool = False) -> None:
    """Fail now, not after the work, if `path` cannot be written."""
    path = Path(path).expanduser()
    if path.exists():
        if path.is_dir() != folder:
            found, wanted = ("a file", "a folder") if folder else ("a folder", "a file")
            raise LatentuneError(f"{path} is {found}, but this output is {wanted}. Choose another name.")
        if not force and not (folder and not any(path.iterdir())):
            raise LatentuneError(f"{path} already exists. Choose another name, or replace it with --force.")
    parent = next(parent for parent in path.resolve().parents if parent.exists())
    if not parent.is_dir() or not os.access(parent, os.W_OK):
        raise LatentuneError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")


@contextmanager
def atomically(path: PathLike) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which takes the place of `path` once it is whole."""
    target = Path(path).expanduser().resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".latentune-", dir=target.parent) as scratch:
            staged = Path(scratch) / target.name
            yield staged
            for file in staged.iterdir() if staged.is_dir() else [staged]:
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            _move_into_place(staged, target)
    except OSError as error:
        raise LatentuneError(f"Could not write {path}: {error.strerror or error}.") from error


def _move_into_place(staged: Path, target: Path) -> None:
    if not target.is_dir():
        staged.replace(target)
        return
    # No system renames onto a full folder, so the old one steps aside until the new one is in.
    previous = target.replace(target.with_name(f"{target.name}.previous-{os.getpid()}"))
    try:
        staged.replace(target)
    except BaseException:
        previous.replace(target)
        raise
    shutil.rmtree(previous)
