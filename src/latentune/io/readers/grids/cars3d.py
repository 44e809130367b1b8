"""Cars3D (Reed et al., 2015): a MATLAB file for each car, in a folder or in the authors' .tar.gz."""

import io
import math
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np

from latentune.data import Dataset
from latentune.data.items import MappedImages
from latentune.io.readers.grids.unpacking import SIDE, grid_of, reading, shrunk, unpacked
from latentune.messages import LatentuneError, Task, in_chunks, some_of

FACTORS = ("elevation", "azimuth", "object_type")
ELEVATIONS, AZIMUTHS = 4, 24
A_CAR, LIST = "car_*_mesh.mat", "list.txt"
#: Where the cars lie in a folder: in itself, or as the archive unpacks.
PLACES = ("", "cars", "data/cars")
MOST_BYTES_A_CAR = 2**27


def cars_in(folder: Path) -> list[Path]:
    return next(filter(None, (sorted((folder / place).glob(A_CAR)) for place in PLACES)), [])


def read_cars3d(path: Path) -> Dataset:
    """The archive, or the folder that the cars lie in."""
    sources = _files_in(path) if path.is_dir() else [path]
    mapped = partial(unpacked, sources, (SIDE, SIDE, 3), None, partial(_views, path))
    items = MappedImages(mapped().array.shape, mapped)
    factors = grid_of((ELEVATIONS, AZIMUTHS, len(items) // (ELEVATIONS * AZIMUTHS)))
    return Dataset.of(str(path), items, factors=factors, factor_names=FACTORS)


def _files_in(folder: Path) -> list[Path]:
    return [*cars_in(folder), *folder.glob(LIST)]


def _in_folder(folder: Path) -> Iterator[tuple[str, bytes]]:
    files = _files_in(folder)
    for chunk in in_chunks(len(files), 1, "Unpacking"):
        yield files[chunk.start].name, files[chunk.start].read_bytes()


def _in_archive(path: Path) -> Iterator[tuple[str, bytes]]:
    """In one pass, and without writing any of its files. It holds two other data sets too."""
    with path.open("rb") as file, tarfile.open(fileobj=file) as archive, Task("Unpacking") as progress:
        for member in archive:
            name = PurePosixPath(member.name)
            if member.isfile() and (name.match(A_CAR) or name.match(f"cars/{LIST}")):
                content = archive.extractfile(member)
                assert content
                yield name.name, content.read(MOST_BYTES_A_CAR)
            progress.update(file.tell() / path.stat().st_size)
        while archive.fileobj.read(2**20):  # at its end, a .gz is checked against its checksum
            pass


def _views(path: Path) -> Iterator[np.ndarray]:
    """For each elevation and azimuth, every car in the order of their names: (cars, 64, 64, 3)."""
    cars, listed = {}, set()
    with reading(path, "Cars3D", tarfile.TarError):
        for name, content in _in_folder(path) if path.is_dir() else _in_archive(path):
            if name == LIST:
                listed = {f"{line.removesuffix('.mat')}.mat" for line in content.decode().split()}
            else:
                cars[name] = _views_of(path / name, content)
    if not cars:
        raise LatentuneError(
            f"{path} has no {A_CAR}, and the only tar archive that is read is that of Cars3D. Unpack any other."
        )
    if missing := sorted(listed - cars.keys()):
        raise LatentuneError(f"{path} lacks {some_of(missing)}, which its {LIST} names. Download it again.")
    for view in np.ndindex(ELEVATIONS, AZIMUTHS):
        yield np.stack([cars[name][view] for name in sorted(listed or cars)])


def _views_of(path: Path, content: bytes) -> np.ndarray:
    """(elevations, azimuths, 64, 64, 3)."""
    from scipy.io import loadmat, matlab, whosmat

    with reading(path, "Cars3D", matlab.MatReadError, TypeError, IndexError, NotImplementedError):
        shape, kind = {name: facts for name, *facts in whosmat(io.BytesIO(content))}.get("im", ((), "absent"))
        if shape[2:] != (3, AZIMUTHS, ELEVATIONS) or kind != "uint8" or math.prod(shape) > MOST_BYTES_A_CAR:
            raise ValueError(f"its 'im' is {kind} {shape}, and not uint8 (128, 128, 3, {AZIMUTHS}, {ELEVATIONS})")
        images = loadmat(io.BytesIO(content), variable_names=["im"])["im"].transpose(4, 3, 0, 1, 2)
        return np.array([[shrunk(image) for image in around] for around in images])
