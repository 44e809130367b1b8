"""Images laid out in grids."""

from pathlib import Path

import numpy as np
from PIL import Image

from latentune.errors import LatentuneError
from latentune.files import PathLike, atomically

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
SMALLEST_TILE = 48
GAP_GREY = 0.6


def in_rows(images: np.ndarray, columns: int) -> np.ndarray:
    """(n, H, W, C) to (rows, columns, H, W, C), with the last row filled out."""
    spare = np.full((-len(images) % columns, *images.shape[1:]), GAP_GREY)
    return np.concatenate([images, spare]).reshape(-1, columns, *images.shape[1:])


def grid(images: np.ndarray) -> np.ndarray:
    """(rows, columns, H, W, C) from 0 to 1, to one RGB picture. Other than 3 channels show as their mean."""
    if images.shape[-1] != 3:
        images = images.mean(-1, keepdims=True).repeat(3, -1)
    zoom = -(-SMALLEST_TILE // max(images.shape[2:4]))
    tiles = images.repeat(zoom, 2).repeat(zoom, 3)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=GAP_GREY)
    rows, columns, height, width, _ = tiles.shape
    return tiles.swapaxes(1, 2).reshape(rows * height, columns * width, 3)


def check_picture_name(path: PathLike) -> None:
    if Path(path).suffix.lower() not in PICTURE_SUFFIXES:
        raise LatentuneError(f"Cannot write a picture to {path}. End its name in {', '.join(PICTURE_SUFFIXES)}.")


def save_grid(images: np.ndarray, path: PathLike) -> None:
    with atomically(path) as staged:
        Image.fromarray((grid(images) * 255).round().astype(np.uint8)).save(staged)
