"""Image files, in folders and zips."""

import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from latentune.data.dataset import Dataset
from latentune.data.image_files import ImageFile, ImageFiles, Listing
from latentune.data.readers.archives import check_expansion
from latentune.data.readers.videos import STACK_SUFFIXES, VIDEO_SUFFIXES, Frame, frames_of, is_stack
from latentune.errors import LatentuneError, some_of
from latentune.events import in_chunks, notice

IMAGE_SUFFIXES = {
    ".png",
    ".jpg",
    ".jpeg",
    ".jfif",
    ".avif",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".pbm",
}
UNREAD_SUFFIXES = {".heic", ".heif", ".cr2", ".nef", ".arw", ".dng", ".dcm", ".czi", ".nd2", ".svg", ".jxl"}
UNLABELLED_FOLDERS = {"unlabelled", "unlabeled"}


class _Folder(Mapping[str, ImageFile]):
    """Makes each file as it is asked for, since a million of them would fill the memory."""

    def __init__(self, folder: Path, names: list[str]) -> None:
        self._folder, self.names = f"{folder.resolve()}{os.sep}", np.array(sorted(names))

    def __getitem__(self, name: str) -> ImageFile:
        return ImageFile(self._folder + name)

    def __iter__(self) -> Iterator[str]:
        return map(str, self.names)

    def __len__(self) -> int:
        return len(self.names)


def _is_hidden(name: str) -> bool:
    return (name.startswith(".") and name != ".") or name == "__MACOSX"


def _is_image(relative: str, suffixes: set[str] = IMAGE_SUFFIXES) -> bool:
    return relative[relative.rfind(".") :].lower() in suffixes and not any(map(_is_hidden, relative.split("/")))


def _mention_unread(place: Path, names: Iterable[str]) -> None:
    if unread := [name for name in names if _is_image(name, UNREAD_SUFFIXES)]:
        notice(f"{place}: leaving out {some_of(unread, 3)}. Convert such images to PNG or JPEG.")


def _walk(folder: Path, prefix: str = "", above: frozenset[Path] = frozenset()) -> Iterator[str]:
    """Relative paths. Follows links, which people use to build a split, but never round in a circle."""
    if folder.resolve() not in above:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                yield prefix + entry.name
            elif not _is_hidden(entry.name):
                yield from _walk(Path(entry.path), f"{prefix}{entry.name}/", above | {folder.resolve()})


def list_folder(folder: Path) -> Listing:
    """Its images or, if it has only videos and stacks, their frames."""
    found = list(_walk(folder))
    _mention_unread(folder, found)
    images = [name for name in found if _is_image(name)]
    videos = [name for name in found if _is_image(name, VIDEO_SUFFIXES)]
    if images and all(_is_image(name, STACK_SUFFIXES) and is_stack(folder / name) for name in images):
        videos += images
    elif images:
        if videos:
            notice(f"Leaving out the videos in {folder}, such as {videos[0]}, since it also holds images.")
        return _Folder(folder, images)
    return {key: frame for name in videos for key, frame in frames_of(name, folder / name).items()}


def list_file(path: Path) -> Listing:
    """An image, or the frames of a video or of a stack."""
    frames = frames_of(path.name, path) if path.suffix.lower() in VIDEO_SUFFIXES | STACK_SUFFIXES else {}
    return frames if len(frames) > 1 or path.suffix.lower() in VIDEO_SUFFIXES else {path.name: ImageFile(str(path))}


def list_zip(path: Path) -> dict[str, ImageFile]:
    try:
        check_expansion(path)
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise LatentuneError(f"{path} is not a zip file, or is damaged. Pack or download it again.") from None
    members = {_member_name(member): member.filename for member in archive.infolist()}
    _mention_unread(path, members)
    files = {name: ImageFile(member, archive) for name, member in members.items() if _is_image(name)}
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


def dataset_of_files(name: str, files: Listing) -> Dataset:
    """`files` maps relative paths, which become the ids, to images. Folders are the labels."""
    if not files:
        raise LatentuneError(
            f"{name} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). "
            "Put each class in a folder of its own, and the rest at the top or in unlabelled/."
        )
    ids = files.names if isinstance(files, _Folder) else np.array(sorted(files))
    items = ImageFiles(str(Path(name).resolve()) if Path(name).exists() else name, files, ids)
    data = Dataset.of(name, items, ids if all(map(str.isprintable, ids)) else [*map(_as_text, ids)])
    if isinstance(files[ids[0]], Frame):
        data = replace(data, sequence=np.char.rpartition(data.ids, "#")[:, 0])
    label_in = cache(_label_in)
    return data.with_labels([label_in(key.rpartition("/")[0]) for key in data.ids])


def without_unreadable(data: Dataset) -> Dataset:
    """Leaves out the image files that cannot be decoded, and names each."""
    if not isinstance(data.items, ImageFiles):
        return data
    good = []
    for chunk in in_chunks(len(data), 1, "Checking"):
        try:
            data.items.file(data.rows[chunk.start]).decode(side=1)
            good.append(chunk.start)
        except LatentuneError as error:
            notice(f"Skipping an image. {str(error).partition(' Replace or')[0]}")
    if not good:
        raise LatentuneError(f"No image of {data.name} can be read.")
    kept = data.subset(good)
    files = ImageFiles(data.items.source, data.items.listing, data.items.names[kept.rows])
    return replace(kept, items=files, rows=np.arange(len(good)))
