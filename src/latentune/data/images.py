"""Image files, in folders and zips."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps

from latentune.data.dataset import Dataset
from latentune.data.items import Items, Shape
from latentune.errors import LatentuneError

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".pgm", ".ppm", ".pbm"}
UNLABELLED_FOLDERS = {"unlabelled", "unlabeled"}
FILES_SURVEYED = 200
# Pillow raises most of these for one damaged file or another; zipfile raises the rest.
UNREADABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(Image.DecompressionBombError, zipfile.BadZipFile, zlib.error),
)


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
                return _grey_or_rgb(ImageOps.exif_transpose(image))
        except UNREADABLE as error:
            cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
            raise LatentuneError(f"Cannot read the image {self}: {cause}. Replace or remove it.") from error


def _grey_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        pixels = np.asarray(image) / (1.0 if image.mode == "F" else 65535.0)
        if not ((pixels >= 0) & (pixels <= 1)).all():
            raise ValueError("its values are outside 0 to 1 (floats) or 0 to 65535; an .npz takes any range")
        return Image.fromarray((pixels * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _has_colour(image: Image.Image) -> bool:
    return image.mode == "RGB" and bool(np.ptp(np.asarray(image.resize((32, 32))), axis=2).max() > 2)


def resized(image: Image.Image, height: int, width: int) -> np.ndarray:
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))


class ImageFiles(Items):
    are_files = True

    def __init__(self, files: Sequence[ImageFile]) -> None:
        self.files = files

    @cached_property
    def shape(self) -> Shape:
        surveyed = self.files[:: -(-len(self) // FILES_SURVEYED)]
        facts = np.array([(i.height, i.width, _has_colour(i)) for i in map(ImageFile.decode, surveyed)])
        height, width = np.median(facts[:, :2], axis=0)
        return int(height), int(width), 3 if facts[:, 2].any() else 1

    def __len__(self) -> int:
        return len(self.files)

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        height, width, channels = shape
        mode = "L" if channels == 1 else "RGB"
        images = [resized(self.files[row].decode().convert(mode), height, width) for row in rows]
        return np.stack(images).reshape(-1, *shape)


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or name == "__MACOSX"


def _is_image(relative: str) -> bool:
    path = PurePosixPath(relative)
    return path.suffix.lower() in IMAGE_SUFFIXES and not any(map(_is_hidden, path.parts))


def _walk(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Follows links, which people use to build a split, but never round in a circle."""
    if folder.resolve() not in above:
        for entry in os.scandir(folder):
            if not entry.is_dir():
                yield Path(entry.path)
            elif not _is_hidden(entry.name):
                yield from _walk(Path(entry.path), above | {folder.resolve()})


def list_folder(folder: Path) -> dict[str, ImageFile]:
    found = {path.relative_to(folder).as_posix(): path for path in _walk(folder)}
    return {name: ImageFile(str(path)) for name, path in found.items() if _is_image(name)}


def list_zip(path: Path) -> dict[str, ImageFile]:
    try:
        archive = zipfile.ZipFile(path)
    except zipfile.BadZipFile:
        raise LatentuneError(f"{path} is not a zip file, or is damaged. Pack or download it again.") from None
    members = {_member_name(member): member.filename for member in archive.infolist()}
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


def dataset_of_files(name: str, files: dict[str, ImageFile]) -> Dataset:
    """`files` maps relative paths, which become the ids, to images. Folders are the labels."""
    if not files:
        raise LatentuneError(
            f"{name} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}). "
            "Put each class in a folder of its own, and the rest at the top or in unlabelled/."
        )
    ids = sorted(files)
    data = Dataset.of(name, ImageFiles([files[key] for key in ids]), ids)
    return data.with_labels([_label_of(key) for key in ids])
