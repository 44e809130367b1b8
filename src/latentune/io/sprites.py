"""`sprites`: squares, ellipses and hearts that we draw on dSprites' factor grid. They are not dSprites."""

import numpy as np

from latentune.data.dataset import Dataset
from latentune.data.items import Items, Shape
from latentune.io.readers.arrays import DSPRITES_FACTORS

GRID = (3, 6, 40, 32, 32)
SIDE = 64
WINDOW = 32  # every sprite fits in this square about its centre, so only these pixels are tested


class Sprites(Items):
    shape = (SIDE, SIDE, 1)

    def __len__(self) -> int:
        return int(np.prod(GRID))

    def read(self, rows: np.ndarray, shape: Shape) -> np.ndarray:
        kind, size, turn, x, y = (f.astype(np.float32)[:, None, None] for f in np.unravel_index(rows, GRID))
        scale, angle = 0.5 + size / 10, turn * np.float32(2 * np.pi / 39)
        centre_x, centre_y = 15.5 + x * (32 / 31), 15.5 + y * (32 / 31)
        offsets = np.arange(WINDOW, dtype=np.float32)
        columns = np.floor(centre_x - 15.5 + 1e-4) + offsets[None, None, :]
        lines = np.floor(centre_y - 15.5 + 1e-4) + offsets[None, :, None]
        across, down = (columns - centre_x) / scale, (lines - centre_y) / scale
        u = across * np.cos(angle) + down * np.sin(angle)
        v = down * np.cos(angle) - across * np.sin(angle)
        square = np.maximum(abs(u), abs(v)) < 9.5
        ellipse = (u / 12.5) ** 2 + (v / 7.5) ** 2 < 1
        inside = np.where(kind == 0, square, np.where(kind == 1, ellipse, _heart(u, v)))
        images = np.zeros((len(rows), SIDE, SIDE), np.uint8)
        images[np.arange(len(rows))[:, None, None], lines.astype(int), columns.astype(int)] = inside * 255
        return images[..., None]


def _heart(u: np.ndarray, v: np.ndarray) -> np.ndarray:
    """The curve (x² + y² - 1)³ = x²y³, 19 pixels across, about its centre of mass."""
    x, y = u / 8.35, 0.29 - v / 8.35
    ring = x * x + y * y - 1
    return ring * ring * ring < x * x * y * y * y


def sprites() -> Dataset:
    factors = np.indices(GRID, dtype=np.int16).reshape(len(GRID), -1).T
    return Dataset.of("sprites", Sprites(), factors=factors, factor_names=DSPRITES_FACTORS)
