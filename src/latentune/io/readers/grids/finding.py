"""Telling from its path which of these sets a file or a folder holds."""

from functools import partial
from pathlib import Path

from latentune.data import Dataset
from latentune.io.readers.arrays import read_arrays
from latentune.io.readers.grids.cars3d import A_CAR, cars_in, read_cars3d
from latentune.io.readers.grids.shapes3d import read_shapes3d
from latentune.io.readers.grids.smallnorb import FILE_NAME, read_smallnorb
from latentune.messages import LatentuneError, some_of

SHAPES3D_FILE = "3dshapes.h5"
CARS3D_FILE = "nips2015-analogy-data.tar.gz"
MPI3D_FILES = {
    **{kind: f"mpi3d_{kind}.npz" for kind in ("toy", "realistic", "real")},
    "complex": "real3d_complicated_shapes_ordered.npz",
}


def read_grid(path: Path) -> Dataset | None:
    """None if it is none of them. MPI3D's file is left to the reader of every .npz, which knows it by its content."""
    if path.is_dir():
        return _in_folder(path)
    if not path.is_file():
        return None
    if path.suffix.lower() in (".h5", ".hdf5"):
        return read_shapes3d(path)
    if path.name.lower().endswith((".tar.gz", ".tgz", ".tar")):
        return read_cars3d(path)
    if path.match(A_CAR):
        raise LatentuneError(f"{path} is one car of Cars3D. Give its folder.")
    return read_smallnorb(path) if FILE_NAME.fullmatch(path.name) else None


def _in_folder(folder: Path) -> Dataset | None:
    """Only the official names count, so that a folder of images is not taken for one of these."""
    files = {SHAPES3D_FILE: read_shapes3d, CARS3D_FILE: read_cars3d} | dict.fromkeys(MPI3D_FILES.values(), read_arrays)
    found = {name: partial(read, folder / name) for name, read in files.items() if (folder / name).is_file()}
    if cars := cars_in(folder):
        found.pop(CARS3D_FILE, None)
        found[cars[0].parent.name] = partial(read_cars3d, cars[0].parent)
    if matrices := sorted(file.name for file in folder.glob("smallnorb-*") if FILE_NAME.fullmatch(file.name)):
        found[matrices[0]] = partial(read_smallnorb, folder)
    if len(found) > 1:
        raise LatentuneError(f"{folder} holds several data sets: {some_of(found)}. Give the path of one.")
    return found.popitem()[1]() if found else None
