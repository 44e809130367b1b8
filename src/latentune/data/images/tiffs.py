"""The images in a TIFF file, found by the series and axes that tifffile reads from its metadata."""

from __future__ import annotations

import io
import math
from functools import cached_property
from itertools import accumulate
from operator import mul
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from latentune.data.images.pixels import MOST_CHANNELS, MOST_PIXELS, Raw, check_size
from latentune.deferred import tifffile
from latentune.messages import warn

TIFF_SUFFIXES = (".tif", ".tiff")
#: Rows, columns, channels and a pixel's samples. Any other axis, such as time or depth, runs from frame to frame.
WITHIN_A_FRAME = "YXCS"
MOST_UNNAMED_CHANNELS = 12


class _Series:
    """One array of a file. Its frames are numbered in the order in which they are stored."""

    def __init__(self, series: tifffile.TiffPageSeries) -> None:
        self.series, self.axes, shape = series, series.axes, series.shape
        if self.axes.endswith("QYX") and shape[-1] <= MOST_UNNAMED_CHANNELS < min(shape[-3:-1]):
            self.axes = self.axes[:-3] + "YXC"  # (H, W, C), saved without a word on its axes
        if "S" in self.axes and shape[self.axes.index("S")] > 1:  # pictures in colour are not channels of one another
            self.axes = self.axes.replace("C", "I")
        self.height, self.width = (shape[self.axes.index(axis)] for axis in "YX")
        self._across = [place for place, axis in enumerate(self.axes) if axis not in WITHIN_A_FRAME]
        self._grid = [shape[place] for place in self._across]
        self._count = math.prod(self._grid)
        self.may_hide_channels = sum(axis == "Q" and size > 1 for axis, size in zip(self.axes, shape, strict=True)) > 1

    def frames(self, tiff: tifffile.TiffFile) -> list[int]:
        """OME's metadata also lists frames that were never recorded, and those of other files."""
        numbers = range(self._count)
        if self.series.kind not in ("ome", "mmstack"):
            return list(numbers)
        pages = ([self.series[place] for place in self._places(number).flat] for number in numbers)
        return [n for n, own in enumerate(pages) if None not in own and any(page.parent is tiff for page in own)]

    @cached_property
    def _page_numbers(self) -> np.ndarray:
        """Shaped as the leading axes, which run from page to page."""
        sizes = list(accumulate(self.series.shape, mul, initial=1))
        return np.arange(len(self.series)).reshape(self.series.shape[: sizes.index(len(self.series))])

    def _index(self, number: int) -> tuple[int | slice, ...]:
        steps = dict(zip(self._across, map(int, np.unravel_index(number, self._grid)), strict=True))
        return tuple(steps.get(place, slice(None)) for place in range(len(self.axes)))

    def _places(self, number: int) -> np.ndarray:
        """Of a frame's pages in the series."""
        return np.asarray(self._page_numbers[self._index(number)[: self._page_numbers.ndim]])

    def page_of(self, number: int) -> int | None:
        """The place in the file of the page that is just this frame, if there is one."""
        keyframe = self.series.keyframe
        if len(self.series) != self._count or keyframe.is_subifd or keyframe.imagewidth != self.width:
            return None
        page = self.series[number]
        return None if page is None else page.index

    @property
    def is_picture(self) -> bool:
        """Whether Pillow has a mode for its frames that loses no channel and no bit."""
        if "C" in self.axes:
            return False
        if self.series.dtype != np.uint8:
            return "S" not in self.axes and self.series.dtype != np.float16 and self.series.dtype.itemsize < 8
        extra = self.series.keyframe.extrasamples
        return not (tifffile.EXTRASAMPLE.UNSPECIFIED in extra or (extra and self.series.kind == "shaped"))

    @property
    def is_plain(self) -> bool:
        """Whether its values are the picture as it is shown, so that Pillow need not parse the file again."""
        page = self.series.keyframe
        is_direct = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.RGB)
        is_unpacked = page.compression == tifffile.COMPRESSION.NONE and page.bitspersample in (8, 16)
        is_upright = page.tags.valueof("Orientation", 1) == 1
        return is_direct and is_unpacked and is_upright and self.series.dtype.kind == "u" and not page.extrasamples

    @cached_property
    def _mapped(self) -> np.ndarray:
        return self.series.asarray(out="memmap")

    def values(self, number: int) -> np.ndarray:
        """(H, W, C)."""
        check_size(self.width, self.height)
        if self.series.size / self._count > min(MOST_CHANNELS * self.height * self.width, 4 * MOST_PIXELS):
            raise ValueError(f"it is past the limit of {MOST_CHANNELS} channels, or of {4 * MOST_PIXELS:,} values")
        if self._count == 1:
            values = self.series.asarray().squeeze(tuple(self._across))
        elif self.series.is_truncated:  # only its first page has a header
            values = self._mapped[self._index(number)].astype(self.series.dtype.name)
        else:
            places, leading = self._places(number), self._page_numbers.ndim
            pages = self.series.asarray(key=places.ravel().tolist())
            values = pages.reshape(*places.shape, *self.series.shape[leading:])[..., *self._index(number)[leading:]]
        axes = [axis for axis in self.axes if axis in WITHIN_A_FRAME]
        order = sorted(range(len(axes)), key=lambda place: WITHIN_A_FRAME.index(axes[place]))
        return values.transpose(order).reshape(self.height, self.width, -1)


class _Place(NamedTuple):
    series: _Series
    number: int


def _without_previews(every: list[_Series]) -> list[_Series]:
    """Pyramids' levels are no series. Thumbnails and slides' labels are, and not every program marks them."""
    full = [each for each in every if not (each.series.keyframe.is_reduced or each.series.keyframe.is_mask)] or every
    largest = max(full, key=lambda each: each.height * each.width)
    kept = [each for each in full if 2 * each.height > largest.height or 2 * each.width > largest.width]
    if len(kept) < len(full):
        warn("Some TIFF files also hold images of half the size or less, which are left out as previews.")
    return kept


def _is_cut_short(tiff: tifffile.TiffFile) -> bool:
    """tifffile would give just the pages that it reaches."""
    series = tiff.series[0]
    if series.kind not in ("generic", "uniform", "ome"):
        return series.dataoffset is not None and series.dataoffset + series.nbytes > tiff.filehandle.size
    file = tiff.filehandle
    if tiff.is_imagej and len(tiff.pages) == 1:  # its further frames have no pages
        return file.size - tiff.pages.first.dataoffsets[0] > 2 * tiff.pages.first.nbytes
    if (link := tiff.pages.next_page_offset) is None:
        return False
    file.seek(link)
    return any(file.read(tiff.tiff.offsetsize))  # the last page leads to another


class Tiff:
    """An open file. Each of its `frames` has all its channels."""

    def __init__(self, file: Path | io.BytesIO) -> None:
        self._file, self._tiff = file, tifffile.TiffFile(file)
        try:
            self.frames = self._frames()
        except BaseException:
            self._tiff.close()
            raise

    def _frames(self) -> list[_Place]:
        if not self._tiff.series or self._tiff.series[0].ndim < 2:
            raise ValueError("it holds no image")
        if _is_cut_short(self._tiff):
            raise ValueError("it ends before its last frame, as after a copy that was interrupted")
        series = _without_previews(list(map(_Series, self._tiff.series)))
        if any(each.may_hide_channels for each in series):
            warn("Some TIFF stacks do not name their axes, so each page is an item. Save any channels as the axis C.")
        frames = [_Place(each, number) for each in series for number in each.frames(self._tiff)]
        if not frames:
            raise ValueError("some of its channels are missing")
        if len(series) > 1 and series[0].series.kind == "generic":  # tifffile groups such pages by their size
            frames.sort(key=lambda frame: frame.series.page_of(frame.number) or 0)
        return frames

    @cached_property
    def _pages(self) -> Image.Image:
        return Image.open(self._file)

    def frame(self, index: int) -> Raw:
        series, number = self.frames[index]
        if not series.is_picture:
            return series.values(number)
        # Pillow knows CMYK and palettes, and needs no extra for LZW.
        if not series.is_plain and (page := series.page_of(number)) is not None:
            self._pages.seek(page)
            check_size(*self._pages.size)
            return self._pages.copy()
        values = series.values(number)
        return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values)

    def close(self) -> None:
        self._tiff.close()
        if "_pages" in vars(self):
            self._pages.close()


def open_tiff(file: Path | io.BytesIO) -> Tiff | None:
    """None if it is a TIFF only by name."""
    try:
        return Tiff(file)
    except tifffile.TiffFileError:
        return None
