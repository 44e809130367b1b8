"""Image files, in folders and zips."""

import io
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from latentune.data.dataset import Dataset
from latentune.data.items import Items, Shape
from latentune.data.readers.archives import check_expansion
from latentune.data.readers.pixels import UNREADABLE, check_size, grey_or_rgb, has_colour, resized
from latentune.data.readers.videos import STACK_SUFFIXES, VIDEO_SUFFIXES, Frame, frames_of, is_stack
from latentune.errors import LatentuneError, some_of, warn
from latentune.progress import in_chunks, notice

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
FILES_SURVEYED = 200


@dataclass(frozen=True)
class ImageFile:
    """A file on disk, or a member of a zip."""

    path: str
    archive: zipfile.ZipFile | None = None

    def __str__(self) -> str:
        return f"{self.path} in {self.archive.filename}" if self.archive else self.path

    def decode(self) -> Image.Image:
        """Upright, opaque, and 8-bit grey or RGB."""
        try:
            with Image.open(io.BytesIO(self.archive.read(self.path)) if self.archive else self.path) as image:
                check_size(image)
                if image.format == "TIFF" and getattr(image, "is_animated", False):
                    warn("Only the first page of a TIFF stack is read where it stands among other images.")
                return grey_or_rgb(ImageOps.exif_transpose(image))
        except UNREADABLE as error:
            cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
            raise LatentuneError(
                f"Cannot read the image {self}: {cause}. Replace or remove it, or add --skip-bad."
            ) from error


class ImageFiles(Items):
    are_files = True

    def __init__(self, files: Sequence[ImageFile | Frame]) -> None:
        self.files = files

    @cached_property
    def shape(self) -> Shape:
        surveyed = self.files[:: -(-len(self) // FILES_SURVEYED)]
        facts = np.array([(i.height, i.width, has_colour(i)) for i in (file.decode() for file in surveyed)])
        height, width = np.median(facts[:, :2], axis=0)
        return int(height), int(width), 3 if facts[:, 2].any() else 1

    def __len__(self) -> int:
        return len(self.files)

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        height, width, channels = shape
        if channels not in (1, 3):
            raise LatentuneError(
                f"The model takes {channels} channels, and image files are read as 1 or 3. Give an .npz."
            )
        mode = "L" if channels == 1 else "RGB"
        images = [resized(self.files[row].decode().convert(mode), height, width) for row in rows]
        return np.stack(images).reshape(len(rows), *shape)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_image(relative: str, suffixes: set[str] = IMAGE_SUFFIXES) -> bool:
    path = PurePosixPath(relative)
    return path.suffix.lower() in suffixes and not any(map(_is_hidden, path.parts))


def _mention_unread(place: Path, names: Iterable[str]) -> None:
    if unread := [name for name in names if _is_image(name, UNREAD_SUFFIXES)]:
        notice(f"{place}: leaving out {some_of(unread, 3)}. Convert such images to PNG or JPEG.")


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, which people use to build a split, but never round in a circle."""
    if folder.resolve() not in above:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                yield Path(entry.path)
            elif not _is_hidden(entry.name):
                yield from _walk(Path(entry.path), above | {folder.resolve()})


def list_folder(folder: Path) -> Mapping[str, ImageFile | Frame]:
    """Its images or, if it has only videos and stacks, their frames."""
    found = {path.relative_to(folder).as_posix(): path for path in _walk(folder)}
    _mention_unread(folder, found)
    images = {name: ImageFile(str(path)) for name, path in found.items() if _is_image(name)}
    videos = [name for name in found if _is_image(name, VIDEO_SUFFIXES)]
    if images and all(_is_image(name, STACK_SUFFIXES) and is_stack(found[name]) for name in images):
        videos += images
    elif images:
        if videos:
            notice(f"Leaving out the videos in {folder}, such as {videos[0]}, since it also holds images.")
        return images
    return {key: frame for name in videos for key, frame in frames_of(name, found[name]).items()}


def list_file(path: Path) -> Mapping[str, ImageFile | Frame]:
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


def _label_of(relative: str) -> str:
    folders = relative.split("/")[:-1]
    return "" if UNLABELLED_FOLDERS.intersection(map(str.lower, folders)) else "/".join(folders)


def dataset_of_files(name: str, files: Mapping[str, ImageFile | Frame]) -> Dataset:
    """`files` maps relative paths, which become the ids, to images. Folders are the labels."""
    if not files:
        raise LatentuneError(
            f"{name} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). "
            "Put each class in a folder of its own, and the rest at the top or in unlabelled/."
        )
    ids = sorted(files)
    data = Dataset.of(name, ImageFiles([files[key] for key in ids]), ids)
    if isinstance(files[ids[0]], Frame):
        data = replace(data, sequence=np.char.rpartition(data.ids, "#")[:, 0])
    return data.with_labels([_label_of(key) for key in ids])


def without_unreadable(data: Dataset) -> Dataset:
    """Leaves out the image files that cannot be decoded, and names each."""
    if not isinstance(data.items, ImageFiles):
        return data
    good = []
    for chunk in in_chunks(len(data), 1, "Checking"):
        try:
            data.items.files[data.rows[chunk.start]].decode()
            good.append(chunk.start)
        except LatentuneError as error:
            notice(f"Skipping an image. {str(error).partition(' Replace or')[0]}")
    if not good:
        raise LatentuneError(f"No image of {data.name} can be read.")
    kept = data.subset(good)
    files = ImageFiles([data.items.files[row] for row in kept.rows])
    return replace(kept, items=files, rows=np.arange(len(good)))
