"""Shapes3D, MPI3D, SmallNORB and Cars3D, from small files that are written in their official formats."""

import copy
import gzip
import hashlib
import http.server
import io
import shutil
import struct
import tarfile
import threading
import tracemalloc
import zipfile
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pytest
from conftest import disk_full_at, heard, write_image
from PIL import Image
from scipy.io import savemat

import latentune as lt
from latentune.io import named
from latentune.vae.pairs.pairing import Pairing

HALVES = {"5x46789x9x18x6x2x96x96-training": (4, 6), "5x01235x9x18x6x2x96x96-testing": (0, 1)}
TRAINING = "smallnorb-5x46789x9x18x6x2x96x96-training"


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LATENTUNE_DATA", str(tmp_path / "sets"))


def pixels(data, positions=slice(None)):
    return data.read(positions, data.items.shape)


def grid(*sizes):
    return np.array(list(np.ndindex(sizes)))


def at_64(image):
    return np.asarray(Image.fromarray(image).resize((64, 64), Image.Resampling.LANCZOS))


def cut_short(path, share=0.6):
    content = Path(path).read_bytes()
    Path(path).write_bytes(content[: int(share * len(content))])


def unpacked_files():
    return list(Path("cache").glob("unpacked/*/*"))


def write_shapes3d(path="3dshapes.h5", seed=0):
    factors = grid(2, 2, 3, 2, 2, 3)
    images = np.random.default_rng(seed).integers(256, size=(len(factors), 8, 8, 3), dtype=np.uint8)
    with h5py.File(path, "w") as file:
        file.create_dataset("images", data=images, chunks=(50, 4, 4, 1), compression="gzip")
        file["labels"] = factors * [0.1, 0.1, 0.1, 1 / 14, 1, 30 / 7] + [0, 0, 0, 0.75, 0, -30]
    return images, factors


def write_mpi3d(path, count=460_800, save=np.savez):
    """Each image is one pixel, which spells its row."""
    save(path, images=np.arange(count, dtype="<u4").view(np.uint8).reshape(count, 1, 1, 4)[..., :3])


def write_matrix(path, values):
    magic = 0x1E3D4C55 if values.dtype == np.uint8 else 0x1E3D4C54
    sizes = [*values.shape, 1, 1][: max(3, values.ndim)]
    content = struct.pack(f"<{2 + len(sizes)}i", magic, values.ndim, *sizes) + values.tobytes()
    path.write_bytes(gzip.compress(content, 1) if path.suffix == ".gz" else content)


def write_smallnorb(folder, ending=".mat.gz"):
    """Gives the first camera's images, and each one's category, instance, elevation, azimuth and lighting."""
    Path(folder).mkdir(parents=True)
    random, images, facts = np.random.default_rng(0), [], []
    for half, instances in HALVES.items():
        rows = random.permutation(grid(2, 2, 2, 3, 2))
        rows[:, 1] = np.array(instances)[rows[:, 1]]
        pairs = random.integers(256, size=(len(rows), 2, 96, 96), dtype=np.uint8)
        parts = {"dat": pairs, "cat": rows[:, 0].astype("<i4"), "info": (rows[:, 1:] * [1, 1, 2, 1]).astype("<i4")}
        for kind, values in parts.items():
            write_matrix(Path(folder, f"smallnorb-{half}-{kind}{ending}"), values)
        images.append(pairs[:, 0])
        facts.append(rows)
    return np.concatenate(images), np.concatenate(facts)


def write_cars3d(root="analogy"):
    folder = Path(root, "data", "cars")
    folder.mkdir(parents=True)
    cars = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3, 24, 4), dtype=np.uint8)
    for number, car in zip((1, 12), cars, strict=True):
        savemat(folder / f"car_{number:03}_mesh.mat", {"im": car, "mask": car[:, :, 0] > 9}, do_compression=True)
    (folder / "list.txt").write_text("car_001_mesh\ncar_012_mesh\n")
    with tarfile.open(named.CARS3D_FILE, "w:gz") as archive:
        for file in sorted(folder.iterdir(), reverse=True):
            archive.add(file, f"data/cars/{file.name}")
    return cars


def test_shapes3d_is_unpacked_once_and_only_when_an_image_is_read(monkeypatch):
    monkeypatch.setattr("latentune.io.readers.grids.shapes3d.BYTES_AT_ONCE", 1000)
    images, factors = write_shapes3d()
    data = lt.load_data("3dshapes.h5")
    assert data.describe()["factors"] == ["floor_hue", "wall_hue", "object_hue", "scale", "shape", "orientation"]
    np.testing.assert_array_equal(data.factors, factors)
    assert not unpacked_files()
    read, said = heard(pixels, data, [143, 0, 77, 77])
    np.testing.assert_array_equal(read, images[[143, 0, 77, 77]])
    assert "Unpacking" in said
    for again in (lt.load_data("."), copy.deepcopy(data)):
        read, said = heard(pixels, again)
        np.testing.assert_array_equal(read, images)
        assert not said.strip()


def test_a_changed_file_or_a_damaged_cache_is_unpacked_again():
    write_shapes3d()
    pixels(lt.load_data("3dshapes.h5"))
    images, _ = write_shapes3d(seed=1)
    np.testing.assert_array_equal(pixels(lt.load_data("3dshapes.h5")), images)
    for file in unpacked_files():
        cut_short(file)
    np.testing.assert_array_equal(pixels(lt.load_data("3dshapes.h5")), images)


def test_a_full_disk_is_named_and_leaves_nothing(monkeypatch):
    images, _ = write_shapes3d()
    data = lt.load_data("3dshapes.h5")
    with disk_full_at(1000), pytest.raises(lt.LatentuneError, match="Could not write"):
        pixels(data)
    with monkeypatch.context() as patch:
        patch.setattr("latentune.store.cache.BYTES_LEFT_FREE", 2**60)
        with pytest.raises(lt.LatentuneError, match=r"too little room.*LATENTUNE_CACHE"):
            pixels(data)
    assert not unpacked_files()
    np.testing.assert_array_equal(pixels(data), images)


def test_other_hdf5_files():
    write_shapes3d("short.h5")
    cut_short("short.h5")
    Path("page.h5").write_text("<html>Not found</html>")
    with h5py.File("cells.h5", "w") as file:
        file["matrix"] = np.eye(3)
    with h5py.File("classes.h5", "w") as file:
        file["images"], file["labels"] = np.zeros((5, 4, 4, 3), np.uint8), np.arange(5)
    with h5py.File("linked.h5", "w") as file:
        file["images"] = h5py.ExternalLink("classes.h5", "images")
    causes = {"short": "cut short", "page": "not a file of Shapes3D", "cells": "holds 'matrix'"}
    for name, cause in (causes | {"classes": r"labels \(5,\)", "linked": "in another file"}).items():
        with pytest.raises(lt.LatentuneError, match=cause):
            lt.load_data(f"{name}.h5")


@pytest.mark.parametrize(("kinds", "save"), [(6, np.savez), (4, np.savez_compressed)])
def test_mpi3d_has_the_factors_of_its_length(kinds, save):
    sizes = (kinds, kinds, 2, 3, 3, 40, 40)
    write_mpi3d("renamed.npz", np.prod(sizes), save)
    data = lt.load_data("renamed.npz")
    assert data.factor_names[::3] == ("object_color", "camera_height", "vertical_axis")
    rows = np.append(np.random.default_rng(0).integers(len(data), size=50), [0, len(data) - 1])
    spelt = pixels(data, rows).reshape(-1, 3) @ [1, 256, 256**2]
    np.testing.assert_array_equal(np.ravel_multi_index(data.factors[rows].T, sizes), spelt)
    assert len(unpacked_files()) == (save is np.savez_compressed)


@pytest.mark.slow
@pytest.mark.parametrize("compression", [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED])
def test_mpi3d_is_never_held_whole(compression):
    images = np.zeros((460_800, 16, 16, 3), np.uint8)
    images[:, 0, 0, 0] = np.arange(len(images)) % 251
    archive = zipfile.ZipFile("mpi3d_toy.npz", "w", compression, compresslevel=1)
    with archive, archive.open("images.npy", "w", force_zip64=True) as member:
        np.save(member, images)
    tracemalloc.start()
    read = pixels(lt.load_data("mpi3d_toy.npz"), [7, 400_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(read, images[[7, 400_000]])
    assert peak < images.nbytes / 3


def test_other_files_of_images_are_not_mpi3d():
    write_mpi3d("few.npz", 1000)
    write_mpi3d("short.npz")
    with zipfile.ZipFile("short.npz") as whole, zipfile.ZipFile("lacking.npz", "w") as archive:
        archive.writestr("images.npy", whole.read("images.npy")[:-3])
    cut_short("short.npz")
    np.savez("pickled.npz", images=np.array([{}]))
    for name, cause in {"few": "1,036,800 or 460,800", "short": "damaged", "lacking": "cut short"}.items():
        with pytest.raises(lt.LatentuneError, match=cause):
            lt.load_data(f"{name}.npz")
    with pytest.raises(lt.LatentuneError, match="is object"):
        lt.load_data("pickled.npz")


@pytest.mark.parametrize("ending", [".mat", ".mat.gz"])
def test_smallnorb_joins_its_halves_and_keeps_the_first_camera(ending):
    images, facts = write_smallnorb("norb", ending)
    data = lt.load_data("norb")
    assert data.factor_names == ("category", "elevation", "azimuth", "lighting")
    np.testing.assert_array_equal(data.factors, facts[:, [0, 2, 3, 4]])
    np.testing.assert_array_equal(pixels(data)[..., 0], [at_64(image) for image in images])
    half, said = heard(lt.load_data, f"norb/{TRAINING}-dat{ending}")
    np.testing.assert_array_equal(pixels(half), pixels(data)[:48])
    assert "one half" in said


def test_smallnorbs_instance_is_drawn_anew_for_each_image_of_a_pair():
    _, facts = write_smallnorb("norb")
    first, second = facts[Pairing(changed=1).of(lt.load_data("norb"), 0).positions.T]
    assert np.delete(first != second, 1, 1).sum(1).max() == 1
    assert np.mean(first[:, 1] != second[:, 1]) == pytest.approx(3 / 4, abs=0.03)


@pytest.mark.parametrize("ending", [".mat", ".mat.gz"])
@pytest.mark.parametrize(
    ("kind", "damage", "cause"),
    [
        ("dat", cut_short, "dat.mat.* is cut short"),
        ("cat", cut_short, "cat.mat.* is cut short"),
        ("info", lambda path: path.write_bytes(b""), "info.mat.* is cut short"),
        ("info", Path.unlink, "needs .*info.mat.gz too"),
        ("cat", lambda path: write_matrix(path, np.zeros(3, "<i4")), "differ in length"),
        ("dat", lambda path: write_matrix(path, np.zeros((3, 2, 4, 4), np.uint8)), "describe 48 stereo pairs"),
        ("dat", lambda path: savemat(path, {"x": 1}, appendmat=False), "not a file of SmallNORB"),
    ],
)
def test_a_bad_part_of_smallnorb_is_named(kind, damage, cause, ending):
    write_smallnorb("norb", ending)
    damage(Path(f"norb/{TRAINING}-{kind}{ending}"))
    with pytest.raises(lt.LatentuneError, match=cause):
        lt.load_data("norb")
    assert not unpacked_files()


def test_cars3d_is_the_same_from_its_archive_and_its_folders():
    cars = write_cars3d()
    factors = grid(4, 24, 2)
    expected = [at_64(cars[car, ..., azimuth, elevation]) for elevation, azimuth, car in factors]
    for source in (named.CARS3D_FILE, "analogy", "analogy/data", "analogy/data/cars"):
        data = lt.load_data(source)
        assert data.factor_names == ("elevation", "azimuth", "object_type")
        np.testing.assert_array_equal(data.factors, factors)
        np.testing.assert_array_equal(pixels(data), expected)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda path: cut_short(path, 0.3), "car_012_mesh.mat is cut short"),
        (lambda path: path.write_bytes(b""), "car_012_mesh.mat is cut short"),
        (lambda path: path.write_text("<html>Not found</html>" * 9), "not a file of Cars3D"),
        (Path.unlink, "lacks 'car_012_mesh.mat'"),
        (lambda path: savemat(path, {"im": np.zeros((4, 4, 3), np.uint8)}), r"is uint8 \(4, 4, 3\)"),
        (lambda path: savemat(path, {"other": 1}), "is absent"),
    ],
)
def test_a_bad_car_is_named(damage, cause):
    write_cars3d()
    damage(Path("analogy/data/cars/car_012_mesh.mat"))
    with pytest.raises(lt.LatentuneError, match=cause):
        lt.load_data("analogy")


@pytest.mark.parametrize("share", [0, 0.5, 0.99999])
def test_an_archive_of_cars_that_is_cut_short(share):
    write_cars3d()
    cut_short(named.CARS3D_FILE, share)
    with pytest.raises(lt.LatentuneError, match="cut short"):
        lt.load_data(named.CARS3D_FILE)


def test_other_archives_and_folders():
    with tarfile.open("other.tgz", "w:gz") as archive:
        archive.addfile(tarfile.TarInfo("notes.txt"), io.BytesIO())
    with pytest.raises(lt.LatentuneError, match="Unpack any other"):
        lt.load_data("other.tgz")
    write_image(Path("photos/cars/a.png"), np.zeros((4, 4), np.uint8))
    write_shapes3d("photos/notes.h5")
    assert lt.load_data("photos").classes == ("cars",)
    write_shapes3d()
    Path("mpi3d_toy.npz").touch()
    with pytest.raises(lt.LatentuneError, match="several data sets"):
        lt.load_data(".")


def write_all():
    """Under `sets`, and gives each name's length."""
    write_smallnorb("sets/smallnorb")
    write_cars3d("sets/cars3d")
    for name in ("shapes3d", "mpi3d"):
        Path("sets", name).mkdir()
    write_shapes3d("sets/shapes3d/3dshapes.h5")
    write_mpi3d("sets/mpi3d/mpi3d_real.npz")
    return {"smallnorb": 96, "cars3d": 192, "shapes3d": 144, "mpi3d:real": 460_800}


def test_by_name_from_a_local_copy(monkeypatch):
    monkeypatch.setattr(named, "download", None)
    lengths = write_all()
    assert {name: len(lt.load_data(name)) for name in lengths} == lengths
    with pytest.raises(lt.LatentuneError, match="real3d_complicated_shapes_ordered"):
        lt.load_data("mpi3d:complex")


def test_by_name_from_a_server(monkeypatch, tmp_path):
    lengths = write_all()
    for file in [*Path("sets").glob("*/*.*")]:
        shutil.move(file, ".")
    shutil.rmtree("sets")

    def md5(name):
        return hashlib.md5(Path(name).read_bytes()).hexdigest()

    monkeypatch.setattr(named, "SMALLNORB_MD5", {name: md5(name) for name in named.SMALLNORB_MD5})
    monkeypatch.setattr(named, "SHAPES3D_MD5", md5(named.SHAPES3D_FILE))
    monkeypatch.setattr(named, "CARS3D_MD5", md5(named.CARS3D_FILE))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        for name in ("SHAPES3D_URL", "MPI3D_URL", "SMALLNORB_URL", "CARS3D_URL"):
            monkeypatch.setattr(named, name, f"http://127.0.0.1:{server.server_port}/")
        assert {name: len(lt.load_data(name)) for name in lengths} == lengths
        server.shutdown()


def test_from_the_official_file_to_scores(cli):
    write_shapes3d()
    cli("disentangle", "3dshapes.h5", "--objective", "ada-gvae", "--steps", 2, "-o", "model")
    assert (
        0 <= cli("evaluate", "3dshapes.h5", "-m", "model", "--task", "factors", "--metrics", "mig", "--json")["mig"] < 1
    )
