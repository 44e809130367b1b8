"""Videos and image stacks, as numbered frames."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from latentune.data.images.pixels import UNREADABLE, UnreadableError, channels_in, check_size
from latentune.messages import require_extra
from latentune.store.cache import identity_of

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".wmv"}
TIFF_SUFFIXES = (".tif", ".tiff")
STACK_SUFFIXES = {".gif", *TIFF_SUFFIXES}


class Video:
    """Decodes forwards only, since seeking to an exact frame is unreliable. Going back starts again."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._frames: Iterator[Image.Image | None] = iter(())
        self._wanted = -1
        self._next = 0
        self.identity = identity_of(path)
        self.length = sum(1 for _ in self._decode())

    def frame(self, index: int) -> Image.Image:
        if index < self._next or not self._next:
            self._frames, self._next = self._decode(), 0
        self._wanted = index
        image = next(image for image in self._frames if image is not None)
        self._next = index + 1
        if self._next == self.length:
            self._frames, self._next = iter(()), 0  # lets go of the file
        return image

    def _decode(self) -> Iterator[Image.Image | None]:
        """Yields an image for the wanted frame, and None for every other frame."""
        if self.path.suffix.lower() in STACK_SUFFIXES:
            try:
                with Image.open(self.path) as stack:
                    for index, page in enumerate(ImageSequence.Iterator(stack)):
                        check_size(*page.size)
                        yield page.copy() if index == self._wanted else None
            except UNREADABLE as error:
                raise UnreadableError(f"Cannot read the image {self.path}: {error}.") from error
            return
        av = require_extra("av", "video")
        try:
            # Given a name, FFmpeg would follow a playlist in disguise to other files and to the network.
            with self.path.open("rb") as file, av.open(file, options={"protocol_whitelist": ""}) as container:
                for index, frame in enumerate(container.decode(video=0)):
                    yield _as_shown(frame) if index == self._wanted else None
        except (av.FFmpegError, IndexError, OSError) as error:
            raise UnreadableError(f"{self.path} is not a video, or is damaged.") from error


def _as_shown(frame: Any) -> Image.Image:
    """The frame as an image, turned and mirrored as its display matrix asks."""
    image = frame.to_image()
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

    def open(self, side: int | None = None) -> Image.Image:
        return self.video.frame(self.index)


def is_stack(path: Path) -> bool:
    with suppress(*UNREADABLE), Image.open(path) as image:
        return getattr(image, "is_animated", False) and (image.format != "TIFF" or channels_in(path) is None)
    return False


def frames_of(name: str, path: Path) -> dict[str, Frame]:
    """A video's frames, under the ids NAME#000000, NAME#000001 and so on."""
    video = Video(path)
    return {f"{name}#{index:06}": Frame(video, index) for index in range(video.length)}
