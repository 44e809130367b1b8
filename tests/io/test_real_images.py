"""Images as microscopes, drawing programs and data-set authors leave them."""

import io

import av
import numpy as np
import pandas as pd
import pytest
import tifffile
from conftest import write_image, write_video
from PIL import Image

import latentune as lt
from latentune.preprocessing import fit_preprocessing

RAMP = np.linspace(0, 1, 48).reshape(6, 8)
BYTES = (255 * RAMP).round().astype(np.uint8)


def prepared(source, preprocessing=None):
    data = lt.load_data(source)
    return (preprocessing or fit_preprocessing(data, None)).prepare(data, slice(None)).numpy().astype(int)


@pytest.mark.parametrize(
    ("suffix", "dtype", "low", "high", "rounded_low"),
    [
        (".png", "u2", 5, 800, 0),
        (".tif", "u2", 5, 800, 0),
        (".tif", "f4", -3, 900, -10),
        (".tif", "f8", 0, 1e-3, 0),
        (".tif", "i2", -900, 900, -900),
    ],
)
def test_deep_images_are_read_over_the_collections_own_range(tmp_path, suffix, dtype, low, high, rounded_low):
    write = tifffile.imwrite if suffix == ".tif" else write_image
    for name, share in (("a", 1), ("b", 0.5)):
        write(tmp_path / f"{name}{suffix}", (low + share * (high - low) * RAMP).astype(dtype))
    expected = [255 * (low - rounded_low + share * (high - low) * RAMP) / (high - rounded_low) for share in (1, 0.5)]
    np.testing.assert_allclose(prepared(tmp_path)[:, 0], expected, atol=1.5)
    lt.pretrain(tmp_path, steps=1).save(tmp_path / ".model")
    later = prepared(tmp_path / f"b{suffix}", lt.load_model(tmp_path / ".model").config.preprocessing)
    np.testing.assert_allclose(later[0, 0], expected[1], atol=1.5)


@pytest.mark.parametrize(("channels", "dtype"), [(2, "u2"), (3, "u2"), (4, "u1"), (4, "u2"), (5, "u1")])
@pytest.mark.parametrize("as_pages", [False, True])
def test_every_channel_is_read(tmp_path, channels, dtype, as_pages):
    planes = np.stack([np.roll(BYTES, shift, 1) for shift in range(channels)]).astype(dtype)
    for number in range(33):  # enough to be cached
        if as_pages:
            tifffile.imwrite(tmp_path / f"{number}.tif", planes, imagej=True, metadata={"axes": "CYX"})
        else:
            tifffile.imwrite(
                tmp_path / f"{number}.tif", np.dstack(planes), photometric="minisblack", planarconfig="contig"
            )
    np.testing.assert_array_equal(prepared(tmp_path), [planes] * 33)
    assert len(lt.pretrain(tmp_path, steps=1).embed(tmp_path)) == 33


def test_saturated_and_no_data_pixels_do_not_set_the_range(tmp_path):
    pixels = (400 * RAMP).astype("f4")
    pixels[2, 2:4] = -9999, 65535
    tifffile.imwrite(tmp_path / "a.tif", pixels)
    np.testing.assert_allclose(prepared(tmp_path)[0, 0, 3:], BYTES[3:], atol=1)


@pytest.mark.parametrize("channels", [4, 5])
def test_an_array_saved_with_no_word_on_its_axes_is_one_image(tmp_path, channels):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((20, 24, channels), np.uint8))
    assert prepared(tmp_path).shape == (1, channels, 20, 24)


def test_white_shapes_on_a_clear_ground_are_kept(tmp_path):
    write_image(tmp_path / "a.png", np.dstack([np.full_like(BYTES, 255)] * 3 + [BYTES]))
    np.testing.assert_allclose(prepared(tmp_path)[0, 0], 128 + 127 * RAMP, atol=1.5)


def test_what_pillow_reads_is_read_and_the_rest_is_counted(tmp_path, capsys):
    names = ["a/no suffix", "a/x.jp2", "a/x.jpe", "a/x.pnm", "a/x.tga"]
    for name in names:
        write_image(tmp_path / name, BYTES, format=None if "." in name else "png")
    (tmp_path / "empty").mkdir()
    for name in ("a/x.heic", "README"):
        (tmp_path / name).write_text("no image")
    assert lt.load_data(tmp_path).ids.tolist() == names
    assert "2 files" in (said := capsys.readouterr().err) and "'empty'" in said


@pytest.mark.parametrize(("path", "choice"), [("{part}/{kind}", "last"), ("{kind}/{part}", "first")])
def test_one_of_nested_folders_may_name_the_class(tmp_path, path, choice, capsys):
    for folder in ["unlabelled", *(path.format(part=part, kind=kind) for part in "12" for kind in ("box", "ring"))]:
        write_image(tmp_path / folder / "x.png", BYTES)
    assert len(lt.load_data(tmp_path).classes) == 4
    assert "--class-folder" in capsys.readouterr().err
    assert lt.load_data(tmp_path, class_folder=choice).classes == ("box", "ring")


@pytest.mark.parametrize("form", ["{}.png", "{}", "C:\\data\\train\\{}.png"])
def test_a_table_may_name_files_loosely(tmp_path, form):
    for name in ("test/0.png", "train/0.png", "train/1.png"):
        write_image(tmp_path / name, BYTES)
    pd.DataFrame({"Image": map(form.format, "01"), "target": ["box", "ring"]}).to_csv(
        tmp_path / "train.csv", index=False
    )
    data = lt.load_data(tmp_path, labels=tmp_path / "train.csv", id_column="Image", label_column="target")
    assert data.label_names.tolist() == ["", "box", "ring"]


def test_a_name_that_two_files_have_is_refused(tmp_path):
    for name in ("a/0.png", "b/0.png"):
        write_image(tmp_path / name, BYTES)
    (tmp_path / "labels.csv").write_text("id,label\n0.png,box\n")
    with pytest.raises(lt.LatentuneError, match="may be any of"):
        lt.load_data(tmp_path, labels=tmp_path / "labels.csv")


def test_skip_bad_skips_a_damaged_video(tmp_path, capsys):
    write_video(tmp_path / "good.mp4", [10, 200])
    (tmp_path / "bad.mp4").write_bytes(b"broken")
    with pytest.raises(lt.LatentuneError, match="--skip-bad"):
        lt.load_data(tmp_path)
    assert len(lt.load_data(tmp_path, skip_bad=True)) == 2
    assert "bad.mp4" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("matrix", "shown"),
    [((-1, 0, 0, 1), np.fliplr), ((1, 0, 0, -1), np.flipud), ((0, 1, 1, 0), np.transpose), ((0, -1, 1, 0), np.rot90)],
)
def test_a_video_is_read_as_it_is_shown(tmp_path, matrix, shown):
    pixels, content = np.zeros((16, 32), np.uint8), io.BytesIO()
    pixels[:8, :8] = 255
    with av.open(content, "w", "mp4") as container:
        stream = container.add_stream("mpeg4", 10, width=32, height=16)
        container.mux([*stream.encode(av.VideoFrame.from_image(Image.fromarray(pixels))), *stream.encode()])
    video = bytearray(content.getvalue())
    start = video.index(b"tkhd") + 44  # the track header's display matrix
    video[start : start + 20] = (np.insert(matrix, 2, 0) << 16).astype(">i4").tobytes()
    (tmp_path / "clip.mp4").write_bytes(video)
    np.testing.assert_array_equal(prepared(tmp_path / "clip.mp4")[0, 0] > 128, shown(pixels) > 128)
