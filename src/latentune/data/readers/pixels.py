"""Bringing any image to 8-bit grey or RGB."""

import zipfile
import zlib

import numpy as np
from PIL import Image

from latentune.errors import warn

MOST_PIXELS = 170_000_000  # just under the size at which Pillow itself refuses

# Pillow raises most of these for one damaged file or another; zipfile raises the rest.
UNREADABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError),
    *(Image.DecompressionBombError, zipfile.BadZipFile, zlib.error),
)


def check_size(image: Image.Image) -> None:
    """Needs only the file's header."""
    if image.width * image.height > MOST_PIXELS:
        raise ValueError(f"it is {image.width:,}×{image.height:,}, and the limit is {MOST_PIXELS:,} pixels")


def grey_or_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
        pixels = np.asarray(image) / (1.0 if image.mode == "F" else 65535.0)
        if not ((pixels >= 0) & (pixels <= 1)).all():
            raise ValueError("its values are outside 0 to 1 (floats) or 0 to 65535; an .npz takes any range")
        if image.mode != "F" and 0 < pixels.max() < 1 / 16:
            warn(
                "Some 16-bit images use at most 12 bits, so they are read nearly black. Stretch them, or give an .npz."
            )
        return Image.fromarray((pixels * 255).round().astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def has_colour(image: Image.Image) -> bool:
    return image.mode == "RGB" and bool(np.ptp(np.asarray(image.resize((32, 32))), axis=2).max() > 2)


def resized(image: Image.Image, height: int, width: int) -> np.ndarray:
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
