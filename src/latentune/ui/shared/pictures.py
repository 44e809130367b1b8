"""Items' pictures as WebP: in URLs, for a page that holds all that it shows, or read when a page asks for one."""

import base64
import io
import threading
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from latentune.data import Dataset, ImageFiles, SoundFiles, as_picture
from latentune.data.images.videos import Frame, Video, open_video
from latentune.io.writers.pictures import as_bytes
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.inputs import as_floats
from latentune.ui.shared.sounds import spectrogram_of

LARGEST_LOSSLESS_IN_A_URL = 32
LARGEST_LOSSLESS_SIDE = 128

_reading_a_video = threading.Lock()


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def picture_url(pixels: np.ndarray, side: int) -> str:
    """Of bytes (H, W, 1 or 3), shrunk to `side` if larger."""
    image = _of_pixels(pixels)
    content = io.BytesIO()
    lossless = max(image.size) <= min(side, LARGEST_LOSSLESS_IN_A_URL)
    image.thumbnail((side, side))
    image.save(content, "webp", lossless=lossless, quality=20 if lossless else 78, method=2)
    return data_url(content.getvalue(), "image/webp")


def has_pictures(data: Dataset) -> bool:
    """Images have, and a sound has its spectrogram."""
    return len(data.items.shape) != 1


def picture_of(data: Dataset, position: int, side: int) -> bytes:
    """As WebP, at most `side` pixels long."""
    if isinstance(data.items, ImageFiles):
        image = _of_file(data.items, data.rows[position], side)
    elif isinstance(data.items, SoundFiles):
        image = spectrogram_of(data.items.file(data.rows[position]), side)
    else:
        preprocessing = ImagePreprocessing.fit(data, max(data.items.shape[:2]))
        pixels = as_bytes(preprocessing.restore(as_floats(preprocessing.prepare(data, [position]))))[0]
        image = _of_pixels(pixels)
    image.thumbnail((side, side))
    content = io.BytesIO()
    image.save(content, "webp", lossless=max(image.size) <= LARGEST_LOSSLESS_SIDE, quality=85, method=1)
    return content.getvalue()


def _of_pixels(pixels: np.ndarray) -> Image.Image:
    return Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else pixels)


def _of_file(files: ImageFiles, row: int, side: int) -> Image.Image:
    """In its own proportions, which a model's input may not have."""
    file = files.file(row)
    if not isinstance(file, Frame):
        return as_picture(files.planes(row, side))
    with _reading_a_video:
        return as_picture(files.decoding.planes(_own_video(file.video.path).frame(file.index)))


@cache
def _own_video(path: Path) -> Video:
    """A reader keeps its place, so the one that the learner is using cannot be shared."""
    return open_video(path)
