"""Gaussian blurs and derivatives of images, as products of small matrices."""

from typing import NamedTuple

import torch
from torch import Tensor

#: A larger image is filtered as if it had been shrunk to this side, and is read at up to so many places along a side.
LARGEST_SIDE, MOST_PLACES = 64, 32


class Derivatives(NamedTuple):
    """Across and down, each (n, h, w). They are in units of the blur's width, so that those of all scales compare."""

    x: Tensor
    y: Tensor
    xx: Tensor
    yy: Tensor
    xy: Tensor


def gaussian(side: int, places: int, deviation: float, offset: float = 0.0) -> Tensor:
    """Weights (places, side) that average the pixels around evenly spaced places, each moved by `offset` pixels."""
    centres = (torch.arange(places) + 0.5) * side / places - 0.5 + offset
    exponents = -((centres[:, None] - torch.arange(side)) / deviation).square() / 2
    weights = exponents.clamp(min=-20).exp()  # processors are very slow at subnormal floats
    return weights / weights.sum(1, keepdim=True)


def shrunk(images: Tensor) -> Tensor:
    """(n, C, H, W) to (n, C, h, w), at the places where `derivatives` are read."""
    down, across = (
        gaussian(side, min(side, MOST_PLACES), 0.3 * max(side / MOST_PLACES, 1)).to(images)
        for side in images.shape[-2:]
    )
    return down @ images @ across.T


def derivatives(grey: Tensor, scale: float, detail: int = 1) -> Derivatives:
    """Of images (n, H, W), after a blur whose deviation is `scale` pixels. `detail` multiplies both limits on size."""
    step = max(max(grey.shape[-2:]) / (detail * LARGEST_SIDE), 1)
    down, across = (
        _differences(side, min(side, detail * MOST_PLACES), scale, step).to(grey) for side in grey.shape[-2:]
    )
    level, slope, bend = (grey @ each.T for each in across)
    return Derivatives(down[0] @ slope, down[1] @ level, down[0] @ bend, down[2] @ level, down[1] @ slope)


def _differences(side: int, places: int, scale: float, step: float) -> Tensor:
    """(3, places, side): a blur, and its first and second central differences."""
    before, at, after = (gaussian(side, places, scale * step, each * step) for each in (-1, 0, 1))
    return torch.stack([at, scale * (after - before) / 2, scale**2 * (after + before - 2 * at)])
