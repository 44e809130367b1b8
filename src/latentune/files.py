"""Writing outputs so that a failure never leaves half of one, or damages the one before."""

import ctypes
import glob
import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from latentune.messages import LatentuneError

PathLike = str | os.PathLike[str]

SCRATCH_SUFFIX = ".unfinished"


class BusyError(LatentuneError):
    """Another process has claimed `path`."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(f"Another run is writing {path}. Wait for it to end, or choose another name.")
        self.path = path


def as_path(path: PathLike) -> Path:
    """Expands a leading `~` to the home folder. `Path.expanduser` would fail on a file such as `~data.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def cache_folder() -> Path:
    return as_path(os.environ.get("LATENTUNE_CACHE") or user_cache_path("latentune"))


def check_suffix(path: PathLike, suffixes: tuple[str, ...], content: str) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in suffixes:
        raise LatentuneError(f"Cannot write {content} to {path}. End its name in {', '.join(suffixes)}.")
    return suffix


def check_output(path: PathLike, force: bool, folder: bool = False) -> None:
    """Fail now, not after the work, if `path` cannot be written."""
    path = as_path(path)
    try:
        _check_replaceable(path, force, folder)
        target = path.resolve()
        parent = next(parent for parent in target.parents if parent.exists())
        if not parent.is_dir() or not os.access(parent, os.W_OK):
            raise LatentuneError(f"Cannot write {path}: {parent} is not a writable folder. Choose another place.")
        # Only a try shows whether the file system takes the name.
        with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
            (scratch / target.relative_to(parent)).mkdir(parents=True)
    except OSError as error:
        raise LatentuneError(f"Cannot write {path}: {error.strerror}. Choose another name or place.") from error


def _check_replaceable(path: Path, force: bool, folder: bool) -> None:
    if not path.exists():
        return
    if not (path.is_dir() if folder else path.is_file()):
        found = "a folder" if path.is_dir() else "a file" if path.is_file() else "a device or a pipe"
        wanted = "a folder" if folder else "a file"
        raise LatentuneError(f"{path} is {found}, but this output is {wanted}. Choose another name.")
    if not force and not (folder and not any(path.iterdir())):
        raise LatentuneError(f"{path} already exists. Choose another name, or replace it with --force.")
    if folder and not os.access(path, os.W_OK):
        raise LatentuneError(f"{path} is not a writable folder. Choose another place.")


@contextmanager
def claimed(path: PathLike, wait: bool = False) -> Iterator[None]:
    """Locks `path` against other processes. The system releases the lock when this process ends, even if killed."""
    from filelock import FileLock, Timeout

    target = as_path(path).resolve()
    marker = target.with_name(f".{target.name}.lock")
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(marker).acquire(timeout=-1 if wait else 0)
    except Timeout:
        raise BusyError(path) from None
    with lock:
        for left_by_a_kill in target.parent.glob(f".{glob.escape(target.name)}.*{SCRATCH_SUFFIX}"):
            if re.fullmatch(rf"\.{re.escape(target.name)}(\.checkpoint[-\d]*)?\.\w+", left_by_a_kill.stem):
                shutil.rmtree(left_by_a_kill, ignore_errors=True)
        try:
            yield
        finally:
            with suppress(OSError):
                marker.unlink()


@contextmanager
def atomically(path: PathLike, replace_folder: bool = False) -> Iterator[Path]:
    """Yields a scratch path for a file or folder, which takes the place of `path` once it is whole.

    It gets the permissions of what it replaces, or else those of the umask. A link at `path` is followed, and stays.
    """
    target = as_path(path).resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(SCRATCH_SUFFIX, f".{target.name[:100]}.", target.parent) as scratch:
            staged = Path(scratch) / target.name
            yield staged
            parts = [*staged.rglob("*"), staged]
            for file in filter(Path.is_file, parts):
                with file.open("rb+") as written:
                    os.fsync(written.fileno())
            usual = _usual_mode(Path(scratch))
            for part in parts:
                _set_permissions(part, target / part.relative_to(staged), usual)
            if not target.is_dir():
                staged.replace(target)
            elif replace_folder:
                _replace_folder(staged, target)
            else:
                target.rmdir()  # fails if another run has filled it meanwhile
                staged.replace(target)
    except OSError as error:
        raise LatentuneError(f"Could not write {path}: {error.strerror or error}.") from error


def write_text(path: PathLike, text: str) -> None:
    with atomically(path) as staged:
        staged.write_text(text, encoding="utf-8", errors="replace")


def _usual_mode(folder: Path) -> int:
    """The permissions of a new file in `folder`. Asking for the umask would change it for the other threads."""
    probe = folder / SCRATCH_SUFFIX
    probe.touch()
    return stat.S_IMODE(probe.stat().st_mode)


def _set_permissions(new: Path, old: Path, usual: int) -> None:
    """Some file systems have no permissions, and only root may give a file away, so each step may fail."""
    if not old.exists() or old.is_dir() != new.is_dir():
        if new.is_file():  # safetensors makes its files private, whatever the umask
            with suppress(OSError):
                new.chmod(usual)
        return
    for owner in ({"group": old.stat().st_gid}, {"user": old.stat().st_uid}):
        with suppress(OSError, AttributeError):  # Windows has no chown
            shutil.chown(new, **owner)
    with suppress(OSError):
        shutil.copystat(old, new)  # which, unlike copymode, copies Linux's access lists
        os.utime(new)


def _replace_folder(staged: Path, target: Path) -> None:
    if _exchanged(staged, target):
        return
    previous = target.replace(target.with_name(f"{target.name}.previous-{os.getpid()}"))
    try:
        staged.replace(target)
    except BaseException:
        previous.replace(target)
        raise
    shutil.rmtree(previous)


def _exchanged(one: Path, other: Path) -> bool:
    """Most of Linux's file systems swap two folders in one step, which not even a kill can split."""
    rename = getattr(ctypes.CDLL(None), "renameat2", None) if sys.platform == "linux" else None
    working_folder, exchange = -100, 2
    return bool(rename and rename(working_folder, bytes(one), working_folder, bytes(other), exchange) == 0)
