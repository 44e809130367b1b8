"""Images, brought to one size and range."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any, Literal

import numpy as np
from PIL import Image
from pydantic import PositiveInt

from latentune.data import Dataset, ImageFiles, Shape, wrong_shape
from latentune.data.images.pixels import RANGE_STEPS, Decoding, resized
from latentune.data.scaling import rounded_outward
from latentune.deferred import torch
from latentune.messages import LatentuneError, notice, warn
from latentune.preprocessing.base import BasePreprocessing

LARGEST_DEFAULT_SIDE = 64

ImageShape = tuple[PositiveInt, PositiveInt, PositiveInt]
#: An array's values for black and white. None stands for 0 to 1 or 0 to 255, as met.
ValueRange = tuple[float, float] | Literal["each array's"] | None


class ImagePreprocessing(BasePreprocessing):
    """Resizes to `shape` (H, W, C) and maps pixels to [0, 1].

    `value_range` is set only for arrays in units of their own; 0 to 1 and 0 to 255 are recognised as met.
    """

    kind: Literal["image"] = "image"
    shape: ImageShape
    source_shape: ImageShape
    value_range: tuple[float, float] | None = None
    decoding: Decoding = Decoding()

    @staticmethod
    def fit(data: Dataset, size: int | None) -> ImagePreprocessing:
        height, width, channels = data.items.shape
        longer = max(height, width)
        if size is None and longer > LARGEST_DEFAULT_SIDE:
            notice(f"Shrinking the images to {LARGEST_DEFAULT_SIDE} pixels; --size chooses another size.")
        scale = (size or min(longer, LARGEST_DEFAULT_SIDE)) / longer
        return ImagePreprocessing(
            shape=(max(1, round(height * scale)), max(1, round(width * scale)), channels),
            source_shape=(height, width, channels),
            value_range=own_range(data),
            decoding=data.items.decoding,
        )

    @property
    def input_shape(self) -> Shape:
        height, width, channels = self.shape
        return channels, height, width

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, C, H, W), as bytes where that loses nothing, and otherwise as floats in [0, 1]."""
        if not data.items.are_files and data.items.shape not in (self.shape, self.source_shape):
            raise wrong_shape(
                data, self.source_shape, ", or image files, which are converted" * (self.shape[2] in (1, 3))
            )
        pixels = data.decoded_by(self.decoding).read(positions, self.shape)
        low, high = self._range_of(data)
        if pixels.dtype != np.uint8 or (low, high) != (0, 255):
            pixels = ((pixels.astype(np.float32) - low) / (high - low)).clip(0, 1)
        if pixels.shape[1:] != self.shape:
            pixels = np.stack([self._resize(image) for image in pixels])
        return torch.from_numpy(pixels).permute(0, 3, 1, 2)

    def differences(self, data: Dataset) -> list[str]:
        return differences_in(data, self.decoding)

    def encode(self, images: torch.Tensor) -> torch.Tensor:
        """Images (n, C, H, W) from 0 to 1 are what a network reads already."""
        return images

    def examples(self, count: int) -> torch.Tensor:
        """Made-up input for `encode`."""
        return torch.rand(count, *self.input_shape)

    def _range_of(self, data: Dataset) -> tuple[float, float]:
        if data.items.are_files:
            return 0, 255
        least, most = data.items.value_range
        low, high = self.value_range or ((0, 1) if most < 2 else (0, 255))
        found = f"{data.name} has values from {least:g} to {most:g}, but the model takes"
        takes = f"{low:g} to {high:g}" if self.value_range else "pixels from 0 to 1 or from 0 to 255"
        # Resampling overshoots a little, and new data may pass the range of the old.
        slack = (high - low) * (1 if self.value_range else 0.25)
        if least < low - slack or most > high + slack:
            raise LatentuneError(f"{found} {takes}. Rescale them.")
        if 0 < most - least < (high - low) / 8 and len(data.items) > 1:
            warn(f"{found} {takes}. Unless they really are so faint, rescale them.")
        return low, high

    def _resize(self, image: np.ndarray) -> np.ndarray:
        planes = [resized(Image.fromarray(plane), *self.shape[:2]) for plane in image.transpose(2, 0, 1)]
        return np.stack(planes, axis=-1).clip(0, 255 if image.dtype == np.uint8 else 1)

    def restore(self, outputs: torch.Tensor) -> np.ndarray:
        """(n, C, H, W) from a decoder to (n, H, W, C) in [0, 1]."""
        return outputs.clamp(0, 1).permute(0, 2, 3, 1).numpy(force=True)


def own_range(data: Dataset, is_stored: bool = True) -> tuple[float, float] | None:
    """None for ordinary pixels. A range that `is_stored` is rounded, since its exact ends are single images' values."""
    low, high = data.items.value_range
    if low == high or (low >= 0 and (0.5 <= high <= 1.01 or 128 <= high <= 255)):
        return None
    return rounded_outward(low, high, RANGE_STEPS) if is_stored else (low, high)


def planes_of(
    data: Dataset, positions: Any, value_range: ValueRange = "each array's", side: int | None = None
) -> Iterator[list[Image.Image]]:
    """Each image at its own size, as bytes: one grey or RGB picture, or else a grey one for each channel.

    If they are to be shrunk to a `side`, large JPEGs come smaller.
    """
    if isinstance(data.items, ImageFiles):
        return map(partial(data.items.planes, side=side), data.rows[positions])
    ends = own_range(data, is_stored=False) if value_range == "each array's" else value_range
    height, width, channels = data.items.shape
    whole = ImagePreprocessing(
        shape=(height, width, channels), source_shape=(height, width, channels), value_range=ends
    )
    pixels = whole.prepare(data, positions).numpy()
    pixels = pixels if pixels.dtype == np.uint8 else (pixels * 255).round().astype(np.uint8)
    return (list(map(Image.fromarray, planes)) for planes in pixels)


def differences_in(data: Dataset, decoding: Decoding) -> list[str]:
    """How image files are unlike those that `decoding` was fitted on."""
    own = data.items.decoding
    if own.ground != decoding.ground == Decoding().ground:
        return ["Some images are light shapes on a clear ground, which this model reads as blank"]
    if not (own.levels and decoding.levels):
        return []
    (low, high), (lowest, highest) = own.levels[0], decoding.levels[0]
    if 1 / 4 < (high - lowest) / (highest - lowest) < 2:
        return []
    return [f"The pixels run from {low:g} to {high:g}, and the model saw {lowest:g} to {highest:g}. Check the exposure"]
