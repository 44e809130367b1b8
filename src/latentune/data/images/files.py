"""Items that are image files, members of a zip, or frames, and the cache of their decoded pixels."""

import hashlib
import io
import math
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from latentune.data.files import File, Files
from latentune.data.images import pixels
from latentune.data.images.tiffs import TIFF_SUFFIXES, open_tiff
from latentune.data.images.videos import Frame
from latentune.data.items import ArrayItems, Items, MappedArray, Shape
from latentune.deferred import pd, torch
from latentune.files import cache_folder, claimed
from latentune.messages import LatentuneError, in_chunks, notice, warn
from latentune.store.cache import check_room, forget_unused, stamp_of

FILES_SURVEYED = 200
FEWEST_FILES_CACHED = 32
FAINTEST = 2
MOST_THREADS = 16
#: Smaller images spend their time in Python, where threads only get in each other's way.
FEWEST_PIXELS_FOR_THREADS = 100**2
#: Part of each folder's name. Raise it when decoding comes to give other pixels.
DECODER_VERSION = 2
IMAGES_A_TASK = 32
SECONDS_BETWEEN_COMMITS = 5

#: From positions (n,) among the stamps to those images (n, H, W, C).
Decode = Callable[[np.ndarray], np.ndarray]


class ImageFile(File):
    __slots__ = ()

    def open(self, side: int | None = None) -> pixels.Raw:
        """Whole, and upright. If it is to be shrunk to `side`, a JPEG is spared its detail."""
        if not (self.path.lower().endswith(TIFF_SUFFIXES) and (tiff := open_tiff(self._source()))):
            return self.as_picture(side)
        with closing(tiff):
            if len(tiff.frames) > 1:
                warn("Only the first frame of a TIFF stack is read where it stands among other images, or in a zip.")
            return tiff.frame(0)

    def _source(self) -> Path | io.BytesIO:
        return io.BytesIO(self.content()) if self.archive else Path(self.path)

    def as_picture(self, side: int | None = None) -> Image.Image:
        with Image.open(self._source()) as image:
            pixels.check_size(*image.size)
            if side:
                image.draft(None, (2 * side, 2 * side))
            ImageOps.exif_transpose(image, in_place=True)
            return image


@dataclass(frozen=True, eq=False)
class Picture:
    """An image that a caller holds in memory."""

    image: Image.Image

    def identity(self) -> tuple[object, ...]:
        image = self.image
        return image.mode, image.size, image.getpalette(), hashlib.sha256(image.tobytes()).digest()

    def open(self, side: int | None = None) -> pixels.Raw:
        return self.image


#: From ids to images.
Listing = Mapping[str, ImageFile | Frame | Picture]


class ImageFiles(Files):
    noun, one = "image", "an image"

    def __init__(
        self, source: str, listing: Listing, names: np.ndarray, decoding: pixels.Decoding | None = None
    ) -> None:
        super().__init__(source, listing, names)
        self._decoding = decoding

    def check(self, row: int) -> None:
        self.planes(row, side=1)

    @property
    def _surveyed(self) -> range:
        return range(0, len(self), math.ceil(len(self) / FILES_SURVEYED))

    @cached_property
    def decoding(self) -> pixels.Decoding:  # type: ignore[override]
        return self._decoding or pixels.Decoding.fit(self._readable_of_survey())

    def _readable_of_survey(self) -> Iterator[pixels.Raw]:
        for row in self._surveyed:
            with suppress(LatentuneError, *pixels.UNREADABLE):  # it is named when it is read
                yield self.file(row).open(side=32)

    def decoded_by(self, decoding: pixels.Decoding) -> Items:
        return self if decoding == self._decoding else ImageFiles(self.source, self.listing, self.names, decoding)

    @contextmanager
    def _naming(self, row: int) -> Iterator[None]:
        try:
            yield
        except LatentuneError:
            raise
        except pixels.UNREADABLE as error:
            cause = "it is not an image" if isinstance(error, Image.UnidentifiedImageError) else error
            raise pixels.UnreadableError(f"Cannot read the image {self.file(row)}: {cause}.") from error

    def planes(self, row: int, side: int | None = None) -> list[Image.Image]:
        """As bytes: one grey or RGB image, or else a grey one for each channel."""
        with self._naming(row):
            file = self.file(row)
            raw = file.open(side)
            if isinstance(raw, np.ndarray) and isinstance(file, ImageFile) and not self.decoding.levels:
                warn("Some images have channels or bits that the model does not read. Train one on them.")
                with suppress(Image.UnidentifiedImageError):
                    raw = file.as_picture(side)  # as a model without levels saw it in training
            return self.decoding.planes(raw)

    @cached_property
    def shape(self) -> Shape:  # type: ignore[override]
        facts = np.array([_facts_of(self.planes(row)) for row in self._surveyed])
        if len(facts) > 1 and facts[:, 3].max() <= FAINTEST:
            notice("The images come out blank or nearly so. If they are 16-bit colour PNGs, save them as TIFF.")
        height, width = np.median(facts[:, :2], axis=0)
        return int(height), int(width), int(facts[:, 2].max())

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        return np.stack([self._read(row, *shape) for row in rows]).reshape(len(rows), *shape)

    def _read(self, row: int, height: int, width: int, channels: int) -> np.ndarray:
        planes = self.planes(row, max(height, width))
        if channels in (1, 3):
            if len(planes) > 1:
                warn(f"The model takes {channels} of the channels, but some images have {len(planes)}.")
            picture = planes[0] if channels == 1 else pixels.as_picture(planes)
            return pixels.resized(picture.convert("L" if channels == 1 else "RGB"), height, width)
        if len(planes) != channels:
            found = len(planes) * len(planes[0].getbands())
            raise LatentuneError(
                f"The model takes {channels} channels, but {self.file(row)} has {found}. Leave it out."
            )
        return np.stack([pixels.resized(plane, height, width) for plane in planes], -1)

    def decoded(self, rows: np.ndarray, shape: Shape) -> tuple[Items, np.ndarray]:
        if len(self) < FEWEST_FILES_CACHED:
            return self, rows
        stamps = np.fromiter((stamp_of(*self.file(row).identity()) for row in rows), np.int64, len(rows))
        try:
            images, places = ImageCache(f"{self.source} {self.decoding}", shape).get(
                stamps, lambda positions: self.read(rows[positions], shape), len(self), self._threads(rows[0])
            )
        except OSError as error:
            warn(f"Images are decoded each time, since the cache failed: {error}. $LATENTUNE_CACHE moves it.")
            return self, rows
        return _Decoded(images, self.source), places

    def _threads(self, row: int) -> int:
        """A video can be read only in order."""
        if isinstance(self.file(row), Frame) or np.prod(self.planes(row)[0].size) < FEWEST_PIXELS_FOR_THREADS:
            return 1
        return min(torch.get_num_threads(), MOST_THREADS)


def _facts_of(planes: list[Image.Image]) -> tuple[int, int, int, int]:
    """The height, width and channels, and the difference between the darkest and the brightest pixel."""
    contrast = max(int(np.ptp(np.reshape(plane.getextrema(), (-1, 2)), axis=1).max()) for plane in planes)
    return planes[0].height, planes[0].width, 3 if pixels.has_colour(planes[0]) else len(planes), contrast


class _Decoded(ArrayItems):
    are_files = True


class ImageCache:
    """Image files, decoded once and in parallel into a file that is mapped into memory.

    A collection at one size has a folder in the cache. `pixels` holds its images end to end, and `stamps` a number for
    each that changes when its file does. Both only grow, so what another process has mapped stays as it is, and an
    interrupted run keeps what it had decoded.
    """

    def __init__(self, source: str, shape: Shape) -> None:
        self._folder = cache_folder() / "images" / f"{stamp_of(source, shape, DECODER_VERSION) % 2**64:016x}"
        self._pixels, self._stamps = self._folder / "pixels", self._folder / "stamps"
        self._shape, self._size = shape, math.prod(shape)

    def get(self, stamps: np.ndarray, decode: Decode, files: int, threads: int) -> tuple[MappedArray, np.ndarray]:
        """All the cached images, and the row (n,) of each of `stamps` (n,). `files` is the collection's size."""
        with claimed(self._folder, wait=True):
            known = self._known()
            if not len(known) or len(known) > 2 * files:  # mostly files that have since changed
                known = known[:0]
                self._start_again()
            new, first = np.unique(stamps, return_index=True)
            missing = np.sort(first[pd.Index(known).get_indexer(new) < 0])
            if len(missing):
                forget_unused(self._folder.parent)
                check_room(self._folder, len(missing) * self._size)
                self._append(len(known), stamps, missing, decode, threads)
            known = np.append(known, stamps[missing])
            os.utime(self._folder)
            with self._pixels.open("rb") as file:
                return MappedArray(file, (len(known), *self._shape), np.uint8), pd.Index(known).get_indexer(stamps)

    def _known(self) -> np.ndarray:
        """The stamps (m,) of the images that are whole, or none if the folder is damaged."""
        with suppress(FileNotFoundError):
            known = np.fromfile(self._stamps, "<i8")
            if len(known) * self._size <= self._pixels.stat().st_size and pd.Index(known).is_unique:
                return known
        return np.empty(0, "<i8")

    def _start_again(self) -> None:
        self._folder.mkdir(exist_ok=True)
        for path in (self._stamps, self._pixels):
            path.unlink(missing_ok=True)
            path.touch()

    def _append(self, count: int, stamps: np.ndarray, missing: np.ndarray, decode: Decode, threads: int) -> None:
        """Uses plain writes: on a full disk they fail cleanly, where writing to a mapped page kills the process."""
        with self._pixels.open("rb+") as pixels, self._stamps.open("rb+") as index, ThreadPoolExecutor(threads) as pool:
            pixels.seek(count * self._size)
            index.seek(count * 8)
            written, committed, committed_at = 0, 0, time.monotonic()
            for chunk in in_chunks(len(missing), 4 * threads * IMAGES_A_TASK, "Decoding"):
                tasks = np.array_split(missing[chunk], min(4 * threads, len(missing[chunk])))
                for images in pool.map(decode, tasks):
                    pixels.write(images.tobytes())
                    written += len(images)
                if written == len(missing) or time.monotonic() - committed_at > SECONDS_BETWEEN_COMMITS:
                    # A stamp may reach the disk only after its image.
                    pixels.flush()
                    os.fsync(pixels.fileno())
                    index.write(stamps[missing[committed:written]].astype("<i8").tobytes())
                    index.flush()
                    committed, committed_at = written, time.monotonic()
