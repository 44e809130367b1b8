"""The data sets that go by a name."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from latentune.data.dataset import Dataset
from latentune.data.items import ArrayItems
from latentune.files import as_path, cache_folder
from latentune.io.readers.arrays import read_arrays
from latentune.io.readers.images import dataset_of_files, list_folder, list_zip
from latentune.io.sprites import sprites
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


NAMED: dict[str, Callable[[], Dataset]] = {
    **{f"omniglot:{split}": partial(omniglot, split) for split in OMNIGLOT_SPLITS},
    "dsprites": dsprites,
    "sprites": sprites,
    "digits": digits,
}
