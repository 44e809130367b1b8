"""Copying images or sounds into a folder for each class."""

import io
import os
import re
from collections.abc import Iterable
from itertools import count
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from latentune.data import Dataset, File, Files, as_picture
from latentune.files import PathLike, as_path, atomically, check_output
from latentune.messages import LatentuneError, counted, in_chunks, notice
from latentune.preprocessing.images import planes_of

APART = ("unsure", "novel")
LONGEST_NAME = 60  # at four bytes a character, within what file systems allow

# What some file system refuses, or reads as a way up, a hidden file or a device.
_UNSAFE = re.compile(r'[\x00-\x1f<>:"|?*\\]|^[. ]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d)(\.|$))|^$', re.IGNORECASE)


def check_into(data: Dataset, folder: PathLike, force: bool) -> None:
    if len(data.items.shape) == 1:
        raise LatentuneError(f"--into copies images and sounds, but {data.name} holds rows. Use --full.")
    target = as_path(folder).resolve()
    if Path(data.name).is_dir() and target.is_relative_to(Path(data.name).resolve()):
        raise LatentuneError(f"--into {folder} is inside {data.name}, where its copies would pass for your labels.")
    if target.is_dir() and any(target.iterdir()) and not force:
        raise LatentuneError(f"{folder} is not empty. Choose another name, or add to what is there with --force.")
    check_output(folder, True, folder=True)


def copy_into(data: Dataset, assessed: pd.DataFrame, folder: PathLike, force: bool = False) -> None:
    """Unsure and novel items go into folders of those names. Nothing that is there is changed."""
    check_into(data, folder, force)
    root = as_path(folder).resolve()
    is_apart = assessed["status"].isin(APART).to_numpy()
    places = np.where(is_apart, assessed["status"], assessed["label"].map(_folders_for(assessed["label"].unique())))
    for place in set(places):
        if not (root / place).resolve().is_relative_to(root):
            raise LatentuneError(f"{root / place} is a link that leads outside {folder}. Remove it.")
    earlier = {path for path in root.rglob("*") if path.is_file()}
    taken: set[Path] = set()
    for chunk in in_chunks(len(data), 1, "Copying"):
        name, content = _file_of(data, chunk.start)
        taken.add(_added(root / places[chunk.start], name, content, taken))
    if stale := len(earlier - taken):
        notice(f"{folder} also holds {counted(stale, 'file')} from before, which may be under another class now.")


def _folders_for(classes: Iterable[str]) -> dict[str, str]:
    """Relative paths that differ even where case does not count. A class of nested folders stays nested."""
    taken = set(APART)
    folders = {}
    for name in sorted(classes):
        parts = [_safe(part) for part in name.split("/", 3)]
        parts[0] += "_" if parts[0].casefold() in APART else ""
        paths = ("/".join(parts) + (f" ({number})" if number > 1 else "") for number in count(1))
        folders[name] = next(path for path in paths if path.casefold() not in taken)
        taken.add(folders[name].casefold())
    return folders


def _safe(name: str) -> str:
    return _UNSAFE.sub("_", name.replace("/", "_")[:LONGEST_NAME])


def _file_of(data: Dataset, position: int) -> tuple[Path, bytes]:
    """An item's file name and bytes. A video's frame, or an image in an array, becomes a PNG."""
    name = PurePosixPath(str(data.ids[position]).replace("\\", "/"))
    if isinstance(data.items, Files) and isinstance(file := data.items.file(data.rows[position]), File):
        own = Path(file.path) if data.sheet else name  # a sheet's ids need not be the files' names
        return Path(_UNSAFE.sub("_", own.name)), file.content()
    content = io.BytesIO()
    as_picture(next(planes_of(data, [position]))).save(content, "png")
    return Path(_UNSAFE.sub("_", f"{name.name}.png")), content.getvalue()


def _added(folder: Path, name: Path, content: bytes, taken: set[Path]) -> Path:
    """Writes a file, under a numbered name if `name` is taken. An identical copy from an earlier run is reused."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / (name if number == 1 else name.with_stem(f"{name.stem} ({number})")) for number in count(1))
    path = next(
        p for p in paths if p not in taken and (not os.path.lexists(p) or (p.is_file() and p.read_bytes() == content))
    )
    if not path.exists():
        with atomically(path) as staged:
            staged.write_bytes(content)
    return path
