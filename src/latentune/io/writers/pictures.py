"""Images, laid out in a grid and saved as one picture."""

import numpy as np
from PIL import Image

from latentune.files import PathLike, atomically

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg")
SMALLEST_TILE = 48
GAP_GREY = 0.6


def as_bytes(images: np.ndarray) -> np.ndarray:
    """(..., C) from 0 to 1, to grey or RGB bytes. Other than 3 channels show as their mean."""
    return (255 * (images if images.shape[-1] == 3 else images.mean(-1, keepdims=True))).round().astype(np.uint8)


def in_rows(images: np.ndarray, columns: int) -> np.ndarray:
    """(n, H, W, C) to (rows, columns, H, W, C), with the last row filled out."""
    spare = np.full((-len(images) % columns, *images.shape[1:]), GAP_GREY)
    return np.concatenate([images, spare]).reshape(-1, columns, *images.shape[1:])


def grid(images: np.ndarray) -> np.ndarray:
    """(rows, columns, H, W, C) from 0 to 1, to one RGB picture of bytes."""
    zoom = -(-SMALLEST_TILE // max(images.shape[2:4]))
    tiles = as_bytes(images).repeat(zoom, 2).repeat(zoom, 3)
    tiles = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1), (0, 0)], constant_values=round(255 * GAP_GREY))
    rows, columns, height, width, channels = tiles.shape
    return tiles.swapaxes(1, 2).reshape(rows * height, columns * width, channels).repeat(3 // channels, -1)


def save_grid(images: np.ndarray, path: PathLike) -> None:
    with atomically(path) as staged:
        Image.fromarray(grid(images)).save(staged)
