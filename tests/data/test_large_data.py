"""The image cache, and arrays that stay on disk."""

import os
import shutil
from copy import deepcopy
from pathlib import Path

import numpy as np
import pytest
from conftest import disk_full_at, same_weights, write_image

import latentune as lt
from latentune.data import items
from latentune.data.images import files as image_files
from latentune.io.readers import arrays
from latentune.preprocessing import inputs

SHAPE = (8, 8, 1)


@pytest.fixture
def folder(saved, tmp_path, monkeypatch):
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "cache"))
    return shutil.copytree(saved.support, tmp_path / "images")


@pytest.fixture
def decoded(monkeypatch):
    """The names of the files that are read, as they are."""
    names, read = [], image_files.ImageFiles.read

    def reading(self, rows, shape):
        names.extend(self.names[rows].tolist())
        return read(self, rows, shape)

    monkeypatch.setattr(image_files.ImageFiles, "read", reading)
    return names


def through_the_cache(source, shape=SHAPE):
    return lt.load_data(source).decoded(shape).read(slice(None), shape)


def direct(source, shape=SHAPE):
    return lt.load_data(source).read(slice(None), shape)


def test_images_are_decoded_once(folder, base, decoded):
    first = base.embed(folder).mean
    lt.finetune(base, folder, steps=2)
    np.testing.assert_array_equal(base.embed(folder).mean, first)
    assert len(decoded) == len(first) == 60


def test_only_changed_files_are_decoded_again(folder, decoded):
    through_the_cache(folder)
    changed, removed = sorted((folder / "3").iterdir())[:2]
    times = changed.stat()
    write_image(changed, np.eye(8, dtype=np.uint8) * 255)
    os.utime(changed, ns=(times.st_atime_ns, times.st_mtime_ns))  # as a copy that keeps the times does
    removed.unlink()
    write_image(folder / "0" / "new.png", np.full((8, 8), 7, np.uint8))
    decoded.clear()
    pixels = through_the_cache(folder)
    assert decoded == ["0/new.png", f"3/{changed.name}"]
    np.testing.assert_array_equal(pixels, direct(folder))


def test_a_zip_packed_again_is_noticed(folder, tmp_path):
    for level in (0, 200):
        write_image(folder / "0" / "new.png", np.full((8, 8), level, np.uint8))
        packed = shutil.make_archive(tmp_path / "packed", "zip", folder)
        np.testing.assert_array_equal(through_the_cache(packed), direct(folder))


def test_threads_keep_the_order(folder, monkeypatch):
    monkeypatch.setattr(image_files.ImageFiles, "_threads", lambda *_: 3)
    monkeypatch.setattr(image_files, "IMAGES_A_TASK", 2)
    for shape in (SHAPE, (5, 6, 3)):
        np.testing.assert_array_equal(through_the_cache(folder, shape), direct(folder, shape))


def test_work_before_a_bad_image_is_kept(folder, decoded, monkeypatch):
    monkeypatch.setattr(image_files, "IMAGES_A_TASK", 2)
    monkeypatch.setattr(image_files, "SECONDS_BETWEEN_COMMITS", -1)
    (folder / "9" / "z.png").write_text("no image")
    with pytest.raises(lt.LatentuneError, match=r"z\.png"):
        through_the_cache(folder)
    (folder / "9" / "z.png").unlink()
    decoded.clear()
    pixels = through_the_cache(folder)
    assert len(decoded) < 8
    np.testing.assert_array_equal(pixels, direct(folder))


@pytest.mark.parametrize("name", ["pixels", "stamps"])
def test_a_cut_cache_is_mended(folder, tmp_path, name):
    through_the_cache(folder)
    os.truncate(next((tmp_path / "cache").rglob(name)), 101)
    for _ in range(2):
        np.testing.assert_array_equal(through_the_cache(folder), direct(folder))


def test_a_full_disk_costs_only_the_cache(folder):
    with pytest.warns(UserWarning, match="LATENTUNE_CACHE"), disk_full_at(1000):
        pixels = through_the_cache(folder)
    np.testing.assert_array_equal(pixels, direct(folder))
    np.testing.assert_array_equal(through_the_cache(folder), pixels)


def test_the_cache_leaves_room_on_the_disk(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("latentune.store.cache.BYTES_LEFT_FREE", 2**62)
    with pytest.warns(UserWarning, match="too little room"):
        through_the_cache(folder)
    assert next((tmp_path / "cache").rglob("pixels")).stat().st_size == 0


def test_a_folder_is_one_collection_under_any_name(folder, decoded, monkeypatch):
    monkeypatch.chdir(folder / "0")
    for name in (folder, "..", "../../images"):
        through_the_cache(name)
    assert len(decoded) == 60


def test_the_cache_does_not_grow_for_ever(folder, tmp_path):
    through_the_cache(folder, (4, 4, 1))
    os.utime(next((tmp_path / "cache" / "images").iterdir()), (0, 0))
    for turn in range(6):
        for path in folder.rglob("*.png"):
            os.utime(path, (turn, turn))
        through_the_cache(folder)
    (kept,) = (tmp_path / "cache").rglob("pixels")
    assert kept.stat().st_size <= 3 * 60 * 64


@pytest.mark.parametrize("method", ["gcn", "protonet"])
def test_training_from_disk_equals_training_from_memory(folder, base, method, monkeypatch):
    held = lt.finetune(base, folder, method=method, steps=3, device="cpu")
    monkeypatch.setattr(inputs, "NUMBERS_WORTH_HOLDING", 100)
    assert same_weights(lt.finetune(base, folder, method=method, steps=3, device="cpu"), held)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("kind", ["u1", ">f4"])
def test_large_arrays_are_read_from_disk(save, order, kind, tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BYTES_WORTH_MAPPING", 0)
    monkeypatch.setattr(items, "BYTES_RESIDENT", 500)
    x = np.random.default_rng(0).integers(3, 250, (40, 6, 7)).astype(kind, order=order)
    save(tmp_path / "d.npz", y=np.arange(40), x=x)
    data = lt.load_data(tmp_path / "d.npz")
    assert (data.items._mapped is not None) == (order == "C")
    assert data.items.value_range == (x.min(), x.max())
    save(tmp_path / "d.npz", x=x[:1])
    for each in (data, deepcopy(data)):
        np.testing.assert_array_equal(each.read([39, 2], (6, 7, 1))[..., 0], x[[39, 2]])


def test_a_damaged_large_array_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(arrays, "BYTES_WORTH_MAPPING", 0)
    np.savez(path := tmp_path / "d.npz", x=np.zeros((100, 100), np.uint8))
    content = bytearray(Path(path).read_bytes())
    content[5000] = 1
    Path(path).write_bytes(content)
    with pytest.raises(lt.LatentuneError, match="damaged"):
        lt.load_data(path)
