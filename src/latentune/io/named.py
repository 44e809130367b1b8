"""The data sets that go by a name.

`sprites` are squares, ellipses and hearts that we draw on dSprites' factor grid. They are not dSprites.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from latentune.data import Dataset, Shape
from latentune.data.items import ArrayItems, Items
from latentune.files import as_path, cache_folder
from latentune.io.readers.arrays import DSPRITES_FACTORS, read_arrays
from latentune.io.readers.files import dataset_of_files, list_folder, list_zip
from latentune.messages import LatentuneError, notice

OMNIGLOT_URL = "https://raw.githubusercontent.com/brendenlake/omniglot/master/python/"
OMNIGLOT_MD5 = {
    "images_background": "68d2efa1b9178cc56df9314c21c6e718",
    "images_evaluation": "6b91aef0f799c5bb55b94e3f2daec811",
}
OMNIGLOT_SPLITS = ("train", "val", "trainval", "test", "background", "evaluation")
# The split of Vinyals et al. (2016).
FIRST_TEST_CHARACTER = "Gurmukhi/character42"
VALIDATION_ALPHABETS = {"Armenian", "Bengali", "Early_Aramaic", "Hebrew", "Mkhedruli_(Georgian)"}

DSPRITES_URL = "https://github.com/deepmind/dsprites-dataset/raw/master/"
DSPRITES_FILE = "dsprites_ndarray_co1sh3sc6or40x32y32_64x64.npz"
DSPRITES_MD5 = "7da33b31b13a06f4b04a70402ce90c2e"

GRID = (3, 6, 40, 32, 32)
SIDE = 64
WINDOW = 32  # every sprite fits in this square about its centre, so only these pixels are tested


def local_copy(name: str, pattern: str) -> Path | None:
    root = os.environ.get("LATENTUNE_DATA")
    return min((as_path(root) / name).glob(pattern), default=None) if root else None


def download(name: str, url: str, md5: str) -> Path:
    import pooch  # slow to import, and seldom needed

    file = url.rpartition("/")[2]
    cache = cache_folder() / name
    if not (cache / file).exists():
        notice(f"Downloading {url}")
    pooch.get_logger().setLevel("WARNING")
    try:
        return Path(pooch.retrieve(url, known_hash=f"md5:{md5}", fname=file, path=cache))
    except (OSError, ValueError) as error:
        cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
        raise LatentuneError(
            f"Could not download {url} ({cause}). Try again, or put {file} in $LATENTUNE_DATA/{name}/."
        ) from error


def omniglot(split: str) -> Dataset:
    files = {}
    for part, md5 in OMNIGLOT_MD5.items():
        source = local_copy("omniglot", f"{part}.zip") or local_copy("omniglot", part)
        source = source or download("omniglot", f"{OMNIGLOT_URL}{part}.zip", md5)
        for name, file in (list_folder(source) if source.is_dir() else list_zip(source)).items():
            if part == "images_evaluation" and name >= FIRST_TEST_CHARACTER:
                belongs_to = "test"
            else:
                belongs_to = "val" if name.partition("/")[0] in VALIDATION_ALPHABETS else "train"
            if split in (belongs_to, part.removeprefix("images_")) or (split == "trainval" and belongs_to != "test"):
                files[name] = file
    return dataset_of_files(f"omniglot:{split}", files)


def dsprites() -> Dataset:
    source = local_copy("dsprites", DSPRITES_FILE) or local_copy("dsprites", "*.npz")
    source = source or download("dsprites", DSPRITES_URL + DSPRITES_FILE, DSPRITES_MD5)
    return replace(read_arrays(source), name="dsprites")


def digits() -> Dataset:
    from sklearn.datasets import load_digits

    bundled = load_digits()
    images = (bundled.images * (255 / 16)).round().astype("uint8")
    return Dataset.of("digits", ArrayItems(images, "digits")).with_labels(bundled.target.astype(str))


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


NAMED: dict[str, Callable[[], Dataset]] = {
    **{f"omniglot:{split}": partial(omniglot, split) for split in OMNIGLOT_SPLITS},
    "dsprites": dsprites,
    "sprites": sprites,
    "digits": digits,
}
