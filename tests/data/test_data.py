import hashlib
import http.server
import io
import shutil
import threading
import tracemalloc
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import write_image
from PIL import Image

import latentune as lt
from latentune.data.sampling import FactorSampler
from latentune.io import named
from latentune.preprocessing import fit_preprocessing

GREY = np.arange(48, dtype=np.uint8).reshape(6, 8) * 5


def test_folders_and_zips_give_ids_and_labels(tmp_path):
    root = tmp_path / "wrap" / "photos"
    names = ["007/a.PNG", "b/c/ü.png", "b/z.png", "top.png", "unlabeled/x.png", "unlabelled/deep/y.png"]
    for name in [*names, "__MACOSX/b/._z.png", ".cache/t.png"]:
        write_image(root / name, GREY, format="png")
    (root / "b" / "Thumbs.db").write_text("stray")
    (root / "b" / "loop").symlink_to(root)
    sources = [root]
    for wrapper in ("", "photos/"):
        sources.append(tmp_path / f"{len(wrapper)}.zip")
        with zipfile.ZipFile(sources[-1], "w") as archive:
            archive.writestr("__MACOSX/._x.png", "stray")
            for name in names:
                archive.write(root / name, wrapper + name)
    for source in sources:
        data = lt.load_data(source)
        assert data.ids.tolist() == names
        assert data.label_names.tolist() == ["007", "b/c", "b", "", "", ""]
        np.testing.assert_array_equal(data.read([1], data.items.shape)[0, ..., 0], GREY)


def test_image_modes_read_alike(tmp_path):
    grey = Image.fromarray(GREY)
    sideways = Image.Exif()
    sideways[0x0112] = 6
    write_image(tmp_path / "rgb.png", grey.convert("RGB"))
    write_image(tmp_path / "palette.gif", grey.convert("P"))
    write_image(tmp_path / "cmyk.tif", grey.convert("CMYK"))
    write_image(tmp_path / "deep.png", GREY.astype(np.uint16) * 257)
    write_image(tmp_path / "ink.png", np.dstack([0 * GREY] * 3 + [255 - GREY]))
    write_image(tmp_path / "turned.png", np.rot90(GREY), exif=sideways)
    data = lt.load_data(tmp_path)
    assert data.items.shape == (6, 8, 1)
    for image in data.read(slice(None), data.items.shape):
        np.testing.assert_array_equal(image[..., 0], GREY)


def test_mixed_sizes_and_colour(tmp_path):
    for index, (height, width) in enumerate([(100, 200), (90, 180), (400, 900)]):
        write_image(tmp_path / f"{index}.png", np.full((height, width, 3), (200, 10, 30 * index), np.uint8))
    data = lt.load_data(tmp_path)
    batch = fit_preprocessing(data, None).prepare(data, slice(None))
    assert batch.shape == (3, 3, 32, 64)
    assert batch[2, :, 5, 5].tolist() == [200, 10, 60]


def test_arrays_and_files_are_prepared_alike(tmp_path):
    write_image(tmp_path / "a.png", GREY)
    files = lt.load_data(tmp_path)
    preprocessing = fit_preprocessing(files, 4)
    expected = preprocessing.prepare(files, [0])
    assert torch.equal(preprocessing.prepare(lt.load_data(GREY[None]), [0]), expected)
    for source in (GREY[None] / 255, GREY[None].astype(float), torch.tensor(GREY)[None, None] / 255):
        torch.testing.assert_close(preprocessing.prepare(lt.load_data(source), [0]), expected / 255, atol=0.01, rtol=0)


def test_arrays_in_their_own_units_keep_one_scale():
    training = lt.load_data(np.linspace(-10, 30, 32).reshape(2, 4, 4))
    batch = fit_preprocessing(training, None).prepare(lt.load_data(np.zeros((1, 4, 4))), [0])
    assert batch.unique().tolist() == [0.25]


@pytest.mark.parametrize(
    ("y", "names"),
    [
        ([3, -1, 10], ["3", "", "10"]),
        ([3.0, np.nan, -1.0], ["3", "", ""]),
        (["NA", "", "007"], ["NA", "", "007"]),
        ([b"a", b"", b"b"], ["a", "", "b"]),
    ],
)
def test_npz_labels(tmp_path, y, names):
    np.savez(tmp_path / "d.npz", x=np.ones((3, 2)), y=y)
    data = lt.load_data(tmp_path / "d.npz")
    assert data.label_names.tolist() == names
    assert data.ids.tolist() == ["0", "1", "2"]


def test_npy_tensors_and_frames(tmp_path):
    rows = np.arange(6.0).reshape(3, 2)
    np.save(tmp_path / "d.npy", rows)
    for source in (tmp_path / "d.npy", torch.tensor(rows), pd.DataFrame(rows), rows.tolist()):
        np.testing.assert_array_equal(lt.load_data(source).read(slice(None), (2,)), rows)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"images": np.ones((2, 2))}, "under 'x'"),
        ({"x": np.ones(4)}, "has shape"),
        ({"x": np.ones((0, 4))}, "at least one item"),
        ({"x": np.array([[1, 2], [np.nan, 4]])}, "Item 1 .* NaN"),
        ({"x": np.ones((2, 2)), "y": [1]}, "one label for each of 2"),
        ({"x": np.ones((2, 2)), "y": np.array(["a", None])}, "pickled"),
        ({"x": np.ones((2, 2)), "factors": np.ones((3, 1))}, "there are 2 items"),
    ],
)
def test_bad_arrays(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(lt.LatentuneError, match=message):
        lt.load_data(tmp_path / "d.npz")


@pytest.mark.parametrize("name", ["d.npz", "d.npy", "d.zip"])
@pytest.mark.parametrize("content", [b"", b"not what it says"])
def test_damaged_files(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(lt.LatentuneError, match=f"{name}.*damaged"):
        lt.load_data(tmp_path / name)


def test_labelled_fraction_is_seeded_and_keeps_every_class(digits):
    one, again, other = (digits.keep_labels(0.1, seed) for seed in (0, 0, 1))
    assert np.array_equal(one.labels, again.labels)
    assert not np.array_equal(one.labels, other.labels)
    assert np.array_equal(one.labels[one.labelled], digits.labels[one.labelled])
    assert {len(members) for members in one.members()} == {17, 18}
    assert len(digits.keep_labels(1e-6).labelled) == 10


def test_omniglot_split(tmp_path, monkeypatch):
    picture = io.BytesIO()
    Image.fromarray(GREY).save(picture, "png")
    (tmp_path / "omniglot").mkdir()
    characters = {
        "images_background": ["Greek/character01", "Hebrew/character01", "Tagalog/character01"],
        "images_evaluation": [
            "Angelic/character01",
            "Gurmukhi/character41",
            "Gurmukhi/character42",
            "ULOG/character01",
        ],
    }
    for part, names in characters.items():
        with zipfile.ZipFile(tmp_path / "omniglot" / f"{part}.zip", "w") as archive:
            for name in names:
                archive.writestr(f"{part}/{name}/1.png", picture.getvalue())
    monkeypatch.setenv("LATENTUNE_DATA", str(tmp_path))
    classes = {split: set(lt.load_data(f"omniglot:{split}").classes) for split in ("train", "val", "trainval", "test")}
    assert classes["test"] == {"Gurmukhi/character42", "ULOG/character01"}
    assert classes["val"] == {"Hebrew/character01"}
    assert len(classes["train"]) == 4
    assert classes["trainval"] == classes["train"] | classes["val"]


def test_downloads_are_checked(tmp_path, monkeypatch):
    (tmp_path / "set.zip").write_bytes(b"content")
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/set.zip"
        with pytest.raises(lt.LatentuneError, match="checksum is wrong"):
            named.download("set", url, "0" * 32)
        assert named.download("set", url, hashlib.md5(b"content").hexdigest()).read_bytes() == b"content"
        events = []
        with lt.listening(events.append):
            assert named.download("unchecked", url, None).read_bytes() == b"content"
        assert 1 in [event.fraction for event in events if isinstance(event, lt.Progress)]
        server.shutdown()


def test_dsprites_is_packed_as_it_is_read(tmp_path, monkeypatch):
    images = np.zeros((40_000, 64, 64), np.uint8)
    images[np.arange(40_000), np.arange(40_000) % 64, 5] = 1
    classes = np.arange(240_000).reshape(-1, 6) % 7
    np.savez(tmp_path / "d.npz", imgs=images, latents_classes=classes, metadata=np.array({"never": "loaded"}))
    (tmp_path / "dsprites").mkdir()
    shutil.move(tmp_path / "d.npz", tmp_path / "dsprites" / named.DSPRITES_FILE)
    monkeypatch.setenv("LATENTUNE_DATA", str(tmp_path))
    tracemalloc.start()
    data = lt.load_data("dsprites")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < images.nbytes / 2
    assert data.factor_names == ("shape", "scale", "orientation", "x", "y")
    np.testing.assert_array_equal(data.factors, classes[:, 1:])
    np.testing.assert_array_equal(data.read([3, 39_999], (64, 64, 1))[..., 0], images[[3, 39_999]] * 255)


def test_sprites_follow_their_factors():
    data = lt.load_data("sprites")
    assert len(data) == 737_280

    def ink(*factors):
        position = np.ravel_multi_index(factors, (3, 6, 40, 32, 32))
        assert data.factors[position].tolist() == list(factors)
        return np.argwhere(data.read([position], (64, 64, 1))[0, ..., 0])

    np.testing.assert_allclose(ink(0, 5, 0, 0, 31).mean(0), [47.5, 15.5], atol=0.6)
    for shape, extent in enumerate([(19, 19), (15, 25), (19, 19)]):
        np.testing.assert_allclose(np.ptp(ink(shape, 5, 0, 9, 9), axis=0) + 1, extent, atol=1)
    np.testing.assert_allclose(np.ptp(ink(1, 5, 10, 9, 9), axis=0) + 1, (25, 15), atol=1)
    assert len(ink(1, 0, 0, 9, 9)) / len(ink(1, 5, 0, 9, 9)) == pytest.approx(0.25, abs=0.03)


def test_factor_sampler_fixes_one_factor_only():
    factors = np.random.default_rng(0).integers(0, [2, 5, 9], (500, 3))
    groups = factors[FactorSampler(factors, np.random.default_rng(1)).sharing(1, 200, 30)]
    assert (np.ptp(groups, axis=1) > 0).tolist() == [[True, False, True]] * 200
    assert set(groups[:, 0, 1]) == set(range(5))


def test_skip_bad_names_a_corrupt_image_and_goes_on(cli, tmp_path, capsys):
    for name in ("a/1.png", "b/2.png"):
        write_image(tmp_path / "images" / name, np.zeros((4, 4), np.uint8))
    (tmp_path / "images/a/0.png").write_bytes(b"broken")
    assert "--skip-bad" in cli("pretrain", "images", "-o", "model", status=2)
    assert lt.load_data("images", skip_bad=True).ids.tolist() == ["a/1.png", "b/2.png"]
    assert "0.png" in capsys.readouterr().err
    cli("pretrain", "images", "-o", "model", "--skip-bad", "--steps", 1)


def test_limits_are_refused_before_anything_is_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr("latentune.io.readers.archives.ALWAYS_ALLOWED", 1000)
    np.savez_compressed(tmp_path / "zeros.npz", x=np.zeros((1000, 1000)))
    (tmp_path / "zeros.zip").write_bytes((tmp_path / "zeros.npz").read_bytes())
    (tmp_path / "huge.pbm").write_bytes(b"P4 13100 13100 ")
    for name, message in (("zeros.npz", "500 times"), ("zeros.zip", "500 times"), ("huge.pbm", "170,000,000 pixels")):
        with pytest.raises(lt.LatentuneError, match=message):
            lt.load_data(tmp_path / name).describe()


def test_a_slight_overshoot_keeps_the_pixel_range_and_a_faint_one_is_doubted(base, digits):
    pixels = digits.read(slice(20), (8, 8, 1)) / 255
    np.testing.assert_allclose(base.embed(pixels * 1.0002 - 1e-4).mean, base.embed(pixels).mean, atol=0.01)
    with pytest.warns(UserWarning, match="values from 0 to 16"):
        base.embed(pixels * 16)


def test_image_files_cannot_feed_a_model_of_four_channels(saved):
    with pytest.raises(lt.LatentuneError, match="takes 4 channels"):
        lt.pretrain(np.ones((4, 8, 8, 4)), steps=1).embed(saved.queries)


def test_accents_match_however_they_are_composed(tmp_path):
    write_image(tmp_path / "images/cafe\u0301/a.png", np.zeros((4, 4), np.uint8))
    (tmp_path / "labels.csv").write_text("id,label\ncafé/a.png,x\n", encoding="utf-8")
    assert lt.load_data(tmp_path / "images").classes == ("café",)
    assert lt.load_data(tmp_path / "images", labels=tmp_path / "labels.csv").classes == ("x",)
