"""Bringing any image to bytes."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from latentune.data.scaling import rounded_outward
from latentune.messages import LatentuneError, warn

MOST_PIXELS = 170_000_000  # just under the size at which Pillow itself refuses
MOST_CHANNELS = 512
WHITE, GREY = 255, 128
#: The share of an image's pixels that may be hot, and are left out of its range.
HOT = 1e-4
#: In the usual range of an image, how far past it the levels may reach.
FARTHEST_IMAGE = 3
#: A stored range is rounded to at least so many steps.
RANGE_STEPS = 20
FULL_RANGES = {"uint16": 65535, "float32": 1}

# Pillow and tifffile raise most of these for one damaged file or another; zipfile raises the rest.
UNREADABLE = (
    *(OSError, ValueError, SyntaxError, EOFError, RuntimeError, IndexError, struct.error),
    *(Image.DecompressionBombError, zipfile.BadZipFile, zlib.error),
)

#: As it was stored: by Pillow, or as (H, W, C) where Pillow would lose channels or bits.
Raw = Image.Image | np.ndarray


class UnreadableError(LatentuneError):
    """Of one file, which `--skip-bad` would leave out."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"{cause} Replace or remove it, or add --skip-bad.")
        self.cause = cause


@dataclass(frozen=True)
class Decoding:
    """How a collection's pixels become bytes. The default suits ordinary pictures.

    `levels` are each channel's darkest and brightest value, rounded, for images in a range of their own. `ground` is
    the grey that shows through what is transparent.
    """

    levels: tuple[tuple[float, float], ...] = ()
    ground: int = WHITE

    @staticmethod
    def fit(images: Iterable[Raw]) -> Decoding:
        ranges = []
        full_ranges = set()
        ground = WHITE
        for image in images:
            if (values := _own_values(image)) is not None:
                ranges.append(_range(values))
                full_ranges.add(FULL_RANGES.get(values.dtype.name, 0) if isinstance(image, Image.Image) else 0)
            elif isinstance(image, Image.Image) and _vanishes_on_white(image):
                ground = GREY
        if not ranges:
            return Decoding(ground=ground)
        most = max(map(len, ranges))
        ends = np.stack([each for each in ranges if len(each) == most])
        # One image with a speck of dust must not darken the rest.
        usual_low, usual_high = np.quantile(ends[..., 0], 0.25, axis=0), np.quantile(ends[..., 1], 0.75, axis=0)
        reach = np.where(usual_high > usual_low, FARTHEST_IMAGE * (usual_high - usual_low), np.inf)
        low = np.maximum(ends[..., 0].min(0), usual_low - reach)
        high = np.minimum(ends[..., 1].max(0), usual_high + reach)
        if low[0] >= 0 and all(0.75 * full < high[0] <= full for full in full_ranges):
            return Decoding(ground=ground)  # as their 8-bit copies would be
        if most == 3:  # colours keep their balance
            low[:], high[:] = low.min(), high.max()
        return Decoding(tuple(map(_levels, low.tolist(), np.where(high > low, high, low + 1).tolist())), ground)

    def planes(self, image: Raw) -> list[Image.Image]:
        """One grey or RGB image, or else a grey one for each channel."""
        values = _own_values(image) if self.levels or isinstance(image, np.ndarray) else None
        if values is None:
            assert isinstance(image, Image.Image)
            return [self._ordinary(image)]
        if values.dtype != np.uint8:
            low, high = self._ends(values)
            values = (np.nan_to_num((values - low) / (high - low)).clip(0, 1) * 255).round().astype(np.uint8)
        return (
            [Image.fromarray(values)] if values.shape[2] == 3 else list(map(Image.fromarray, values.transpose(2, 0, 1)))
        )

    def _ends(self, values: np.ndarray) -> np.ndarray:
        """(2, C or 1)."""
        levels = self.levels or [(0, np.iinfo(values.dtype).max if values.dtype.kind in "iu" else 1)]
        return np.array(levels if len(levels) == values.shape[2] else levels[:1], np.float32).T

    def _ordinary(self, image: Image.Image) -> Image.Image:
        if image.mode.startswith(("I", "F")):  # Pillow's own conversion clips these at 255
            pixels = np.asarray(image) / (1.0 if image.mode == "F" else 65535.0)
            if not ((pixels >= 0) & (pixels <= 1)).all():
                raise ValueError("its values are in a range of their own, unlike those that the model was trained on")
            if image.mode != "F" and 0 < pixels.max() < 1 / 16:
                warn("Some 16-bit images are read nearly black, since the model was trained on brighter ones.")
            return Image.fromarray((pixels * 255).round().astype(np.uint8))
        if image.has_transparency_data:
            image = Image.alpha_composite(Image.new("RGBA", image.size, (self.ground,) * 3), image.convert("RGBA"))
        return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _levels(low: float, high: float) -> tuple[float, float]:
    """The exact ends are single images' values, unless one is a sensor's limit such as 4095."""
    ends = rounded_outward(low, high, RANGE_STEPS)
    return ends[0], high if high in {2**bits - 1 for bits in range(8, 17)} else ends[1]


def _own_values(image: Raw) -> np.ndarray | None:
    """(H, W, C), unless it is an ordinary picture."""
    if isinstance(image, np.ndarray):
        return image
    return np.asarray(image)[..., None] if image.mode.startswith(("I", "F")) else None


def _range(values: np.ndarray) -> np.ndarray:
    """(C, 2)."""
    channels = values.reshape(-1, values.shape[2])[:: len(values) // 512 + 1].T.astype(np.float32)
    return np.array([np.quantile(_measured(each), [HOT, 1 - HOT], method="nearest") for each in channels], float)


def _measured(values: np.ndarray) -> np.ndarray:
    """Without what is not finite, or one value far from all others, which stands for saturation or for no data."""
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < 10:
        return values if len(values) else np.zeros(1)
    reach = 10 * (distinct[-2] - distinct[1])
    return values[(values >= distinct[1] - reach) & (values <= distinct[-2] + reach)]


def _vanishes_on_white(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    pixels = np.asarray(image.convert("RGBA").reduce(max(image.size) // 128 + 1))
    seen = pixels[pixels[..., 3] > 0, :3]
    return bool(len(seen) and pixels[..., 3].min() < WHITE and seen.mean() > 0.85 * WHITE)


def check_size(width: int, height: int) -> None:
    """Needs only the file's header."""
    if width * height > MOST_PIXELS:
        raise ValueError(f"it is {width:,}×{height:,}, and the limit is {MOST_PIXELS:,} pixels")


def as_picture(planes: list[Image.Image]) -> Image.Image:
    """Grey or RGB. Of several channels, the first three are the colours."""
    if len(planes) == 1:
        return planes[0]
    return Image.merge("RGB", [*planes, Image.new("L", planes[0].size)][:3])


def has_colour(image: Image.Image) -> bool:
    return image.mode == "RGB" and bool(np.ptp(np.asarray(image.resize((32, 32))), axis=2).max() > 2)


def resized(image: Image.Image, height: int, width: int) -> np.ndarray:
    return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC))
