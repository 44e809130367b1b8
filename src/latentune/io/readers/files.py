"""Images and sounds: in folders, in zips, or from a list of paths."""

import io
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import Image

from latentune.data import Dataset, File, Files, ImageFile, ImageFiles
from latentune.data.images.pixels import UNREADABLE, UnreadableError
from latentune.data.images.videos import VIDEO_SUFFIXES, Frame, frames_of, is_stack, is_video
from latentune.data.sounds.files import SOUND_SUFFIXES, SoundFile, SoundFiles
from latentune.io.readers.archives import check_expansion
from latentune.messages import LatentuneError, counted, in_chunks, notice, some_of

#: Pillow knows these, but they are not pictures, or it would start another program to draw them.
NOT_PICTURES = {"BUFR", "EMF", "EPS", "GRIB", "HDF5", "IPTC", "MPEG", "WMF"}
IMAGE_SUFFIXES = {
    suffix for suffix, kind in Image.registered_extensions().items() if kind in Image.OPEN and kind not in NOT_PICTURES
}
SYSTEM_FILES = {"thumbs.db", "desktop.ini"}
UNLABELLED_FOLDERS = {"unlabelled", "unlabeled"}
#: Where a folder holds both images and sounds, the one kind is read if it has so many times the other's files.
CLEAR_MAJORITY = 2

#: From ids to files, or to the frames of videos.
Listing = Mapping[str, Any]


class _Folder(Mapping[str, File]):
    """Makes each `File` only when it is asked for, since a million of them would fill the memory."""

    def __init__(self, folder: Path, names: list[str], kind: type[File]) -> None:
        self._folder, self.names, self._kind = f"{folder.resolve()}{os.sep}", np.array(sorted(names)), kind

    def __getitem__(self, name: str) -> File:
        return self._kind(self._folder + name)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.names)

    def __len__(self) -> int:
        return len(self.names)


def is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != ".") or name == "__MACOSX"


def _is_shown(relative: str) -> bool:
    parts = relative.split("/")
    return bool(parts[-1]) and parts[-1].lower() not in SYSTEM_FILES and not any(map(is_hidden, parts))


def _suffix(relative: str) -> str:
    _, point, ending = relative.rpartition("/")[2].rpartition(".")
    return f".{ending.lower()}" if point else ""


def _is_image(name: str, content: Callable[[str], Path | IO[bytes]]) -> bool:
    """Judges by the suffix, or for a file that has none, by opening `content(name)`."""
    suffix = _suffix(name)
    if suffix[1:2].isalpha():
        return suffix in IMAGE_SUFFIXES
    with suppress(*UNREADABLE), Image.open(content(name), formats=["PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP"]):
        return True
    return False


def _is_sound(name: str) -> bool:
    return _suffix(name) in SOUND_SUFFIXES


def has_item_suffix(name: str) -> bool:
    return _suffix(name) in IMAGE_SUFFIXES or _is_sound(name)


def _are_items(sounds: list[str], images: list[str], place: Path) -> bool:
    """Whether the `sounds` are, and not the `images`. Albums have covers, and cameras record notes."""
    fewer, more = sorted([len(sounds), len(images)])
    if more < CLEAR_MAJORITY * fewer:
        raise LatentuneError(
            f"{place} holds {counted(len(sounds), 'sound')} and {counted(len(images), 'image')}, such as "
            f"{some_of([min(sounds), min(images)])}, and only one kind can be read. Move the other elsewhere."
        )
    return len(sounds) > len(images)


def _mention_unread(place: Path, names: Iterable[str], read: Iterable[str], kind: str) -> None:
    if unread := sorted(set(names).difference(read)):
        notice(f"{place}: leaving out {counted(len(unread), 'file')} not read as {kind}: {some_of(unread, 3)}.")


def _walk(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Relative paths. Follows links, which people use to build a split, but never round in a circle."""
    if folder.resolve() not in above:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                yield prefix + entry.name
            elif not is_hidden(entry.name):
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", above | {folder.resolve()})


def list_folder(folder: Path, skip_bad: bool = False) -> Listing:
    """The folder's sounds, or its images or, if it has only videos and stacks, their frames."""
    found = list(filter(_is_shown, _walk(folder)))
    images = [name for name in found if _is_image(name, folder.joinpath)]
    sounds = list(filter(_is_sound, found))
    are_soundtracks = len(sounds) <= sum(_suffix(name) in VIDEO_SUFFIXES for name in found)
    if not are_soundtracks and _are_items(sounds, images, folder):
        _mention_unread(folder, found, sounds, "sounds")
        _mention_empty(folder, sounds, "sound")
        return _Folder(folder, sounds, SoundFile)
    has_stills = not all(is_stack(folder / name) for name in images)
    if has_stills:  # the videos are only to be mentioned, which is not worth opening every file for
        videos = [name for name in found if _suffix(name) in VIDEO_SUFFIXES]
    else:
        videos = [name for name in sorted(set(found).difference(images)) if is_video(folder / name)]
    if images or videos:
        _mention_unread(folder, found, images + videos, "images")
        _mention_empty(folder, images + videos, "image")
    if has_stills:
        if videos:
            notice(f"Leaving out the videos in {folder}, such as {videos[0]}, since it also holds images.")
        return _Folder(folder, images, ImageFile)
    if images:
        notice(f"{folder}: each frame of a stack is an item. Pages that are channels need the axis C in their TIFF.")
    frames: dict[str, Frame] = {}
    for name in videos + images:
        try:
            frames |= frames_of(name, folder / name)
        except UnreadableError as error:
            if not skip_bad:
                raise
            notice(f"Skipping a video. {error.cause}")
    return frames


def _mention_empty(folder: Path, read: list[str], kind: str) -> None:
    filled = {name.partition("/")[0] for name in read} | UNLABELLED_FOLDERS
    if empty := sorted(e.name for e in os.scandir(folder) if e.is_dir() and e.name not in filled and _is_shown(e.name)):
        notice(f"{folder}: no class comes from {some_of(empty)}, since no {kind} is there.")


def list_file(path: Path) -> Listing:
    """A sound, an image, or the frames of a video or of a stack. Nothing, if it is none of those."""
    if _is_sound(path.name):
        return {path.name: SoundFile(str(path))}
    if _is_image(path.name, path.with_name) and not is_stack(path):
        return {path.name: ImageFile(str(path))}
    return frames_of(path.name, path) if is_stack(path) or is_video(path) else {}


def open_zip(path: Path) -> zipfile.ZipFile:
    try:
        check_expansion(path)
        return zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise LatentuneError(f"{path} is not a zip file, or is damaged. Pack or download it again.") from None


def members_of(archive: zipfile.ZipFile) -> dict[str, str]:
    """Its files that are not hidden: from their paths to their stored names."""
    members = {_member_name(member): member.filename for member in archive.infolist()}
    return {name: stored for name, stored in members.items() if _is_shown(name)}


def list_zip(path: Path) -> Mapping[str, File]:
    archive = open_zip(path)
    members = members_of(archive)
    shown = list(members)
    images = [name for name in shown if _is_image(name, lambda name: io.BytesIO(archive.read(members[name])))]
    sounds = list(filter(_is_sound, shown))
    read, kind = (sounds, SoundFile) if _are_items(sounds, images, path) else (images, ImageFile)
    _mention_unread(path, shown, read, "sounds" if read is sounds else "images")
    files = {name: kind(members[name], archive) for name in read}
    if len({name.partition("/")[0] for name in files}) == 1 and all("/" in name for name in files):
        return {name.partition("/")[2]: file for name, file in files.items()}
    return files


def _member_name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so, and old Windows tools write backslashes."""
    try:
        name = member.filename if member.flag_bits & 0x800 else member.filename.encode("cp437").decode()
    except UnicodeError:
        name = member.filename
    return name.replace("\\", "/").removeprefix("./")


def _as_text(name: str) -> str:
    """Bytes that are not UTF-8 become escapes such as \\xe9, since no table or page could hold them."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def _label_in(folder: str) -> str:
    return "" if UNLABELLED_FOLDERS.intersection(folder.lower().split("/")) else folder


def _items(source: str, files: Listing, names: np.ndarray) -> Files:
    return (SoundFiles if isinstance(files[names[0]], SoundFile) else ImageFiles)(source, files, names)


def dataset_of_paths(
    paths: Sequence[str | Path],
    ids: Sequence[str] | None = None,
    name: str | None = None,
    archive: zipfile.ZipFile | None = None,
) -> Dataset:
    """The images or the sounds at `paths`, on disk or in the `archive`, unlabelled and in that order.

    By default an id is the path as given. A path may be listed more than once. A file that is absent is an error
    only when it is read.
    """
    listed = list(map(str, paths) if archive else map(os.path.abspath, paths))
    sounds, images = [path for path in listed if _is_sound(path)], [path for path in listed if not _is_sound(path)]
    if sounds and images:
        raise LatentuneError(
            f"{name or 'The list'} names both sounds and other files, such as {some_of([sounds[0], images[0]])}. "
            "List only sounds, or only images."
        )
    files = {path: (SoundFile if sounds else ImageFile)(path, archive) for path in listed}
    source = os.path.realpath(str(archive.filename)) if archive else os.path.commonpath(listed)
    items = _items(source, files, np.array(listed))
    return Dataset.of(name or f"the {items.noun}s", items, list(map(str, paths)) if ids is None else ids)


def dataset_of_files(name: str, files: Listing) -> Dataset:
    """`files` maps relative paths, which become the ids, to images or to sounds. Folders are the labels."""
    if not files:
        raise LatentuneError(
            f"{name} holds no images (PNG, JPEG, TIFF and the like) and no sounds (WAV, FLAC, MP3, OGG and the like). "
            "Put each class in a folder of its own, and the rest at the top or in unlabelled/."
        )
    ids = files.names if isinstance(files, _Folder) else np.array(sorted(files))
    items = _items(str(Path(name).resolve()) if Path(name).exists() else name, files, ids)
    data = Dataset.of(name, items, ids if all(map(str.isprintable, ids)) else [*map(_as_text, ids)])
    if isinstance(files[ids[0]], Frame):
        data = replace(data, sequence=np.char.rpartition(data.ids, "#")[:, 0])
    label_in = cache(_label_in)
    return data.with_labels([label_in(key.rpartition("/")[0]) for key in data.ids])


def without_unreadable(data: Dataset) -> Dataset:
    """Leaves out the files that cannot be decoded, and names each."""
    if not isinstance(data.items, Files):
        return data
    good = []
    for chunk in in_chunks(len(data), 1, "Checking"):
        try:
            data.items.check(data.rows[chunk.start])
            good.append(chunk.start)
        except UnreadableError as error:
            notice(f"Skipping {data.items.one}. {error.cause}")
    if not good:
        raise LatentuneError(f"No {data.items.noun} of {data.name} can be read.")
    kept = data.subset(good)
    return replace(kept, items=data.items.only(kept.rows), rows=np.arange(len(good)))
