"""Items that are image files, members of a zip, or frames."""

import io
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image, ImageOps

from latentune.data.cache import ImageCache, identity_of, stamp_of
from latentune.data.items import ArrayItems, Items, Shape
from latentune.data.readers.pixels import UNREADABLE, check_size, grey_or_rgb, has_colour, resized
from latentune.data.readers.videos import Frame
from latentune.errors import LatentuneError, warn

FILES_SURVEYED = 200
FEWEST_FILES_CACHED = 32
MOST_THREADS = 16
#: Smaller images spend their time in Python, where threads only get in each other's way.
FEWEST_PIXELS_FOR_THREADS = 100**2


@dataclass(frozen=True, slots=True)
class ImageFile:
    """A file on disk, or a member of a zip."""

    path: str
    archive: zipfile.ZipFile | None = None

    def __str__(self) -> str:
        return f"{self.path} in {self.archive.filename}" if self.archive else self.path

    def identity(self) -> tuple[object, ...]:
        if not self.archive:
            return identity_of(self.path)
        member = self.archive.getinfo(self.path)
        return self.path, member.CRC, member.file_size

    def decode(self, side: int | None = None) -> Image.Image:
        """Upright, opaque, and 8-bit grey or RGB. If it is to be shrunk to `side`, a JPEG is spared its detail."""
        try:
            with Image.open(io.BytesIO(self.archive.read(self.path)) if self.archive else self.path) as image:
                check_size(image)
                if image.format == "TIFF" and getattr(image, "is_animated", False):
                    warn("Only the first page of a TIFF stack is read where it stands among other images.")
                if side:
                    image.draft(None, (2 * side, 2 * side))
                ImageOps.exif_transpose(image, in_place=True)
                return grey_or_rgb(image)
        except UNREADABLE as error:
            cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
            raise LatentuneError(
                f"Cannot read the image {self}: {cause}. Replace or remove it, or add --skip-bad."
            ) from error


#: From ids to images.
Listing = Mapping[str, ImageFile | Frame]


class ImageFiles(Items):
    """The files of `listing` that `names` (N,) gives, in that order. `source` tells collections apart in the cache."""

    are_files = True

    def __init__(self, source: str, listing: Listing, names: np.ndarray) -> None:
        self.source, self.listing, self.names = source, listing, names

    def __len__(self) -> int:
        return len(self.names)

    def file(self, row: int) -> ImageFile | Frame:
        return self.listing[str(self.names[row])]

    @cached_property
    def shape(self) -> Shape:
        surveyed = (self.file(row).decode() for row in range(0, len(self), -(-len(self) // FILES_SURVEYED)))
        facts = np.array([(image.height, image.width, has_colour(image)) for image in surveyed])
        height, width = np.median(facts[:, :2], axis=0)
        return int(height), int(width), 3 if facts[:, 2].any() else 1

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        height, width, channels = shape
        if channels not in (1, 3):
            raise LatentuneError(
                f"The model takes {channels} channels, and image files are read as 1 or 3. Give an .npz."
            )
        mode, side = "L" if channels == 1 else "RGB", max(height, width)
        images = [resized(self.file(row).decode(side).convert(mode), height, width) for row in rows]
        return np.stack(images).reshape(len(rows), *shape)

    def decoded(self, rows: np.ndarray, shape: Shape) -> tuple[Items, np.ndarray]:
        if len(self) < FEWEST_FILES_CACHED:
            return self, rows
        stamps = np.fromiter((stamp_of(*self.file(row).identity()) for row in rows), np.int64, len(rows))
        try:
            pixels, places = ImageCache(self.source, shape).get(
                stamps, lambda positions: self.read(rows[positions], shape), len(self), self._threads(rows[0])
            )
        except OSError as error:
            warn(f"Images are decoded each time, since the cache failed: {error}. $LATENTUNE_CACHE moves it.")
            return self, rows
        return _Decoded(pixels, self.source), places

    def _threads(self, row: int) -> int:
        """A video can be read only in order."""
        file = self.file(row)
        if isinstance(file, Frame) or np.prod(file.decode().size) < FEWEST_PIXELS_FOR_THREADS:
            return 1
        return min(torch.get_num_threads(), MOST_THREADS)


class _Decoded(ArrayItems):
    are_files = True
