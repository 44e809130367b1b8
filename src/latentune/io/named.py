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
from latentune.io.readers.grids.cars3d import cars_in, read_cars3d
from latentune.io.readers.grids.finding import CARS3D_FILE, MPI3D_FILES, SHAPES3D_FILE
from latentune.io.readers.grids.shapes3d import read_shapes3d
from latentune.io.readers.grids.smallnorb import read_smallnorb
from latentune.io.readers.grids.unpacking import grid_of
from latentune.messages import LatentuneError, Task, notice, require_extra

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

SHAPES3D_URL = "https://storage.googleapis.com/3d-shapes/"
SHAPES3D_MD5 = "099a2078d58cec4daad0702c55d06868"
#: No checksums are known for the files at this address.
MPI3D_URL = "https://huggingface.co/datasets/waleedgondal/mpi3d/resolve/main/"
MPI3D_PAGE = "https://github.com/rr-learning/disentanglement_dataset"
SMALLNORB_URL = "https://cs.nyu.edu/~ylclab/data/norb-v1.0-small/"
SMALLNORB_MD5 = {
    "smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat.gz": "66054832f9accfe74a0f4c36a75bc0a2",
    "smallnorb-5x46789x9x18x6x2x96x96-training-cat.mat.gz": "23c8b86101fbf0904a000b43d3ed2fd9",
    "smallnorb-5x46789x9x18x6x2x96x96-training-info.mat.gz": "51dee1210a742582ff607dfd94e332e3",
    "smallnorb-5x01235x9x18x6x2x96x96-testing-dat.mat.gz": "e4ad715691ed5a3a5f138751a4ceb071",
    "smallnorb-5x01235x9x18x6x2x96x96-testing-cat.mat.gz": "5aa791cd7e6016cf957ce9bdb93b8603",
    "smallnorb-5x01235x9x18x6x2x96x96-testing-info.mat.gz": "a9454f3864d7fd4bb3ea7fc3eb84924e",
}
CARS3D_URL = "http://www.scottreed.info/files/"
CARS3D_MD5 = "4e866a7919c1beedf53964e6f7a23686"

GRID = (3, 6, 40, 32, 32)
SIDE = 64
WINDOW = 32  # every sprite fits in this square about its centre, so only these pixels are tested


def local_copy(name: str, pattern: str) -> Path | None:
    root = os.environ.get("LATENTUNE_DATA")
    return min((as_path(root) / name).glob(pattern), default=None) if root else None


class _Downloading(Task):
    """With the members that pooch expects of a progress bar."""

    total = received = 0

    def update(self, size: float, detail: str = "") -> None:
        self.received += int(size)
        super().update(min(self.received / self.total, 1) if self.total else 0)

    def reset(self) -> None:
        self.received = 0

    def close(self) -> None:
        """The `with` block ends the task."""


def download(name: str, url: str, md5: str | None) -> Path:
    import pooch  # slow to import, and seldom needed

    file = url.rpartition("/")[2]
    cache = cache_folder() / name
    if not (cache / file).exists():
        notice(f"Downloading {url}")
    pooch.get_logger().setLevel("WARNING")
    try:
        with _Downloading("Downloading") as progress:
            downloader = pooch.HTTPDownloader(progressbar=progress, chunk_size=2**20)
            return Path(pooch.retrieve(url, md5 and f"md5:{md5}", fname=file, path=cache, downloader=downloader))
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


def shapes3d() -> Dataset:
    require_extra("h5py", "hdf5")  # before the download
    source = local_copy("shapes3d", SHAPES3D_FILE) or download("shapes3d", SHAPES3D_URL + SHAPES3D_FILE, SHAPES3D_MD5)
    return replace(read_shapes3d(source), name="shapes3d")


def mpi3d(kind: str) -> Dataset:
    file = MPI3D_FILES[kind]
    source = local_copy("mpi3d", file)
    if kind == "complex" and not source:
        raise LatentuneError(
            f"mpi3d:complex has no direct address. Follow the link at {MPI3D_PAGE}, and put {file} in "
            "$LATENTUNE_DATA/mpi3d/, or give its path."
        )
    return replace(read_arrays(source or download("mpi3d", MPI3D_URL + file, None)), name=f"mpi3d:{kind}")


def smallnorb() -> Dataset:
    file = local_copy("smallnorb", "smallnorb-*ing-*.mat") or local_copy("smallnorb", "smallnorb-*ing-*.mat.gz")
    files = (
        [file] if file else [download("smallnorb", SMALLNORB_URL + each, md5) for each, md5 in SMALLNORB_MD5.items()]
    )
    return replace(read_smallnorb(files[0].parent), name="smallnorb")


def cars3d() -> Dataset:
    entry = local_copy("cars3d", "*")
    cars = cars_in(entry.parent) if entry else []
    source = cars[0].parent if cars else local_copy("cars3d", CARS3D_FILE)
    return replace(read_cars3d(source or download("cars3d", CARS3D_URL + CARS3D_FILE, CARS3D_MD5)), name="cars3d")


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
    return Dataset.of("sprites", Sprites(), factors=grid_of(GRID), factor_names=DSPRITES_FACTORS)


NAMED: dict[str, Callable[[], Dataset]] = {
    **{f"omniglot:{split}": partial(omniglot, split) for split in OMNIGLOT_SPLITS},
    "dsprites": dsprites,
    "shapes3d": shapes3d,
    **{f"mpi3d:{kind}": partial(mpi3d, kind) for kind in MPI3D_FILES},
    "smallnorb": smallnorb,
    "cars3d": cars3d,
    "sprites": sprites,
    "digits": digits,
}
