"""Videos and image stacks, as numbered frames."""

import math
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from latentune.data.images.pixels import UNREADABLE, Raw, UnreadableError, check_size
from latentune.data.images.tiffs import TIFF_SUFFIXES, Tiff, open_tiff
from latentune.messages import require_extra
from latentune.store.cache import identity_of

#: PyAV tells what is a video. A file that is so named and cannot be opened is damaged, and not a stray one.
VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv", ".mts", ".m2ts", ".3gp"}
#: Cameras write a small copy of each video beside it.
PREVIEW_SUFFIXES = {".lrv", ".lrf"}
#: FFmpeg plays these as a scrolling page.
TEXT_CODECS = {"ansi", "bintext", "idf", "xbin"}
#: Otherwise FFmpeg would follow a playlist in disguise to other files and to the network.
NO_PROTOCOLS = {"protocol_whitelist": ""}
#: Cameras for people record up to this many bits of colour, and use their whole range.
MOST_ORDINARY_BITS = 10


class Video:
    """Decodes forwards only, since seeking to an exact frame is unreliable. Going back starts again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._frames: Iterator[Raw | None] = iter(())
        self._wanted = -1
        self._next = 0
        self.identity = identity_of(path)
        self.length = self._count()

    def _count(self) -> int:
        return sum(1 for _ in self._decode())

    def frame(self, index: int) -> Raw:
        if index < self._next or not self._next:
            self._frames, self._next = self._decode(), 0
        self._wanted = index
        image = next(image for image in self._frames if image is not None)
        self._next = index + 1
        if self._next == self.length:
            self._frames, self._next = iter(()), 0  # lets go of the file
        return image

    def _decode(self) -> Iterator[Raw | None]:
        """Yields an image for the wanted frame, and None for every other frame."""
        with _container(self.path) as container:
            for index, frame in enumerate(container.decode(_moving_pictures(container)[0])):
                yield _as_shown(frame) if index == self._wanted else None


class Animation(Video):
    """A GIF."""

    def _decode(self) -> Iterator[Raw | None]:
        with _naming(self.path), Image.open(self.path) as animation:
            for index, page in enumerate(ImageSequence.Iterator(animation)):
                check_size(*page.size)
                yield page.copy() if index == self._wanted else None


class Stack(Video):
    """A TIFF. Only the one that was read last stays open, since a folder may hold thousands."""

    _open: ClassVar[dict[tuple[object, ...], Tiff]] = {}
    _lock = threading.Lock()

    @contextmanager
    def _tiff(self) -> Iterator[Tiff]:
        with self._lock, _naming(self.path):
            if self.identity not in self._open:
                if self._open:
                    self._open.popitem()[1].close()
                self._open[self.identity] = Tiff(self.path)
            yield self._open[self.identity]

    def _count(self) -> int:
        with self._tiff() as tiff:
            return len(tiff.frames)

    def frame(self, index: int) -> Raw:
        with self._tiff() as tiff:
            return tiff.frame(index)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except UNREADABLE as error:
        raise UnreadableError(f"Cannot read the image {path}: {error}.") from error


@contextmanager
def _container(path: Path) -> Iterator[Any]:
    av = require_extra("av", "video")
    try:
        with path.open("rb") as file, av.open(file, container_options=NO_PROTOCOLS, metadata_errors="ignore") as opened:
            yield opened
    except (av.FFmpegError, IndexError, OSError) as error:
        raise UnreadableError(f"{path} is not a video, or is damaged.") from error


def _moving_pictures(container: Any) -> list[Any]:
    """The video streams that can be decoded, but for an album's cover and a page of text."""
    streams = [each for each in container.streams.video if not each.disposition & each.disposition.attached_pic]
    return [each for each in streams if each.codec_context and each.codec_context.name not in TEXT_CODECS]


def is_video(path: Path) -> bool:
    """By its content. A file that is named as a video and cannot be opened counts too, so that it is reported."""
    suffix = path.suffix.lower()
    if suffix in PREVIEW_SUFFIXES or not path.is_file():
        return False
    if not find_spec("av"):
        return suffix in VIDEO_SUFFIXES
    with suppress(UnreadableError), _container(path) as container:
        streams = _moving_pictures(container)
        if suffix in VIDEO_SUFFIXES:
            return bool(container.streams.video) or not container.streams.audio
        if not streams or _may_be_embedded(container, streams[0], suffix):
            return False
        return any(index for index, _ in enumerate(container.decode(streams[0])))
    return suffix in VIDEO_SUFFIXES


def _may_be_embedded(container: Any, stream: Any, suffix: str) -> bool:
    """A bare run of still pictures has no header, so FFmpeg finds one in a PDF or an archive too."""
    is_bare = container.format.flags & require_extra("av", "video").format.Flags.no_timestamps.value
    return bool(is_bare) and stream.codec_context.codec.intra_only and suffix[1:] not in container.format.extensions


def _as_shown(frame: Any) -> Raw:
    """With all its bits, as (H, W, 3) if it has too many colours for Pillow."""
    bits = max(component.bits for component in frame.format.components)
    is_grey = frame.format.name.startswith(("gray", "ya"))
    if is_grey and bits > 8:
        return _turned(Image.fromarray(frame.to_ndarray(format="grayf32le" if bits > 16 else "gray16le")), frame)
    if bits > MOST_ORDINARY_BITS:
        planes = frame.to_ndarray(format="rgb48le").transpose(2, 0, 1)
        return np.dstack([np.asarray(_turned(Image.fromarray(plane), frame)) for plane in planes])
    return _turned(frame.to_image(), frame)


def _turned(image: Image.Image, frame: Any) -> Image.Image:
    """And mirrored, as the frame's display matrix asks."""
    if (matrix := frame.side_data.get("DISPLAYMATRIX")) is None:
        return image
    (a, b), (c, d) = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3)[:2, :2].astype(float)
    if a * d < b * c:
        image, a, b = ImageOps.mirror(image), -a, -b
    return image.rotate(-round(math.degrees(math.atan2(b, a))), expand=True)


@dataclass(frozen=True)
class Frame:
    video: Video
    index: int

    def identity(self) -> tuple[object, ...]:
        return *self.video.identity, self.index

    def __str__(self) -> str:
        return f"{self.video.path}, frame {self.index}"

    def open(self, side: int | None = None) -> Raw:
        return self.video.frame(self.index)


def is_stack(path: Path) -> bool:
    """Whether it is a GIF or a TIFF of several frames."""
    suffix = path.suffix.lower()
    with suppress(*UNREADABLE):
        if suffix == ".gif":
            with Image.open(path) as image:
                return getattr(image, "is_animated", False)
        if suffix in TIFF_SUFFIXES and (tiff := open_tiff(path)):
            with closing(tiff):
                return len(tiff.frames) > 1
    return False


def open_video(path: Path) -> Video:
    suffix = path.suffix.lower()
    return Stack(path) if suffix in TIFF_SUFFIXES else Animation(path) if suffix == ".gif" else Video(path)


def frames_of(name: str, path: Path) -> dict[str, Frame]:
    """A video's frames, under the ids NAME#000000, NAME#000001 and so on."""
    video = open_video(path)
    return {f"{name}#{index:06}": Frame(video, index) for index in range(video.length)}
