"""TIFF stacks as microscopes write them, and videos as cameras do."""

import socket
from itertools import permutations

import av
import numpy as np
import pytest
import tifffile
from conftest import write_video
from PIL import Image

import latentune as lt
from latentune.preprocessing import fit_preprocessing

HEIGHT, WIDTH = 16, 24
pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def noise(*leading, dtype="u1"):
    return np.random.default_rng(0).integers(0, 256, (*leading, HEIGHT, WIDTH)).astype(dtype)


def stored(source):
    """(N, C, H, W), before any scaling. They are read last to first, as a reader that keeps its place might not."""
    items = lt.load_data(source).items
    frames = [np.atleast_3d(items.file(row).open()) for row in reversed(range(len(items)))]
    return np.stack(frames[::-1]).transpose(0, 3, 1, 2)


def write_pages(path, *pages, **options):
    with tifffile.TiffWriter(path) as tiff:
        for pixels, own in pages:
            tiff.write(pixels, **options | own)


@pytest.mark.parametrize("order", [*map("".join, permutations("TZC"))])
@pytest.mark.parametrize("options", [{"ome": True}, {"compression": "zlib"}], ids=["ome", "shaped"])
def test_channels_stay_together_in_any_order_of_axes(tmp_path, order, options):
    values = noise(*({"T": 5, "Z": 3, "C": 2}[axis] for axis in order), dtype="u2")
    tifffile.imwrite(tmp_path / "a.tif", values, photometric="minisblack", metadata={"axes": order + "YX"}, **options)
    expected = np.moveaxis(values, order.index("C"), 2).reshape(15, 2, HEIGHT, WIDTH)
    np.testing.assert_array_equal(stored(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"truncate": True, "byteorder": ">"}], ids=str)
@pytest.mark.parametrize(("axes", "dtype"), [("TYX", "u1"), ("TYX", "u2"), ("ZYX", "f4"), ("TCYX", "u2")])
def test_imagej_stacks_are_read_whole(tmp_path, axes, dtype, options):
    values = noise(5, len(axes) - 2, dtype=dtype)
    tifffile.imwrite(tmp_path / "a.tif", values.squeeze(), imagej=True, metadata={"axes": axes}, **options)
    np.testing.assert_array_equal(stored(tmp_path), values)
    data = lt.load_data(tmp_path)
    np.testing.assert_allclose(fit_preprocessing(data, None).prepare(data, slice(None)), values, atol=1)


@pytest.mark.parametrize("dtype", ["u1", "u2"])
@pytest.mark.parametrize("planar", [True, False])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_colour_stacks_keep_their_colours(tmp_path, compression, planar, dtype):
    values = noise(5, 3, dtype=dtype)
    layout = {"planarconfig": "separate" if planar else "contig", "photometric": "rgb", "metadata": None}
    tifffile.imwrite(
        tmp_path / "a.tif", values if planar else np.moveaxis(values, 1, -1), compression=compression, **layout
    )
    np.testing.assert_array_equal(stored(tmp_path / "a.tif"), values)


def test_pages_in_colour_are_frames_even_on_the_axis_of_channels(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(noise(5, 3), 1, -1), imagej=True)
    np.testing.assert_array_equal(stored(tmp_path / "a.tif"), noise(5, 3))


def test_an_array_with_its_channels_last_is_a_stack(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.moveaxis(noise(6, 2), 1, -1))
    np.testing.assert_array_equal(stored(tmp_path / "a.tif"), noise(6, 2))


def test_axes_without_names_are_mentioned(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", noise(6, 2))
    with pytest.warns(UserWarning, match="do not name their axes"):
        assert len(lt.load_data(tmp_path / "a.tif")) == 12


FULL, SMALL, MARKED = noise(), noise()[::3, ::5], {"subfiletype": 1}
PREVIEWS = {
    "after": [(FULL, {}), (SMALL, MARKED)],
    "before": [(SMALL, MARKED), (FULL, {})],
    "in colour": [(FULL, {}), (np.dstack([SMALL] * 3), MARKED)],
    "pyramid": [(FULL, {}), (FULL[::2, ::2], MARKED), (FULL[::4, ::4], MARKED)],
    "pyramid below the page": [(FULL, {"subifds": 1}), (FULL[::2, ::2], MARKED)],
    "image below its preview": [(SMALL, MARKED | {"subifds": 1}), (FULL, {})],
}


@pytest.mark.parametrize("kind", PREVIEWS)
def test_previews_are_not_items(tmp_path, kind):
    write_pages(tmp_path / "a.tif", *PREVIEWS[kind], metadata=None)
    assert lt.load_data(tmp_path).ids.tolist() == ["a.tif"]
    np.testing.assert_array_equal(stored(tmp_path), [[FULL]])


def test_a_preview_that_is_not_marked_is_mentioned(tmp_path):
    write_pages(tmp_path / "a.tif", (FULL, {}), (SMALL, {}))
    with pytest.warns(UserWarning, match="left out as previews"):
        np.testing.assert_array_equal(stored(tmp_path), [[FULL]])


@pytest.mark.parametrize("options", [{}, {"metadata": None}], ids=["a series each", "plain"])
def test_pages_keep_their_order_whatever_their_size(tmp_path, options):
    pages = [(np.full((HEIGHT, WIDTH + grey % 2), grey, "u1"), {}) for grey in range(5)]
    write_pages(tmp_path / "a.tif", *pages[:2], (SMALL, MARKED), *pages[2:], **options)
    assert lt.load_data(tmp_path).read(slice(None), (1, 1, 1)).ravel().tolist() == list(range(5))


def test_frames_that_were_never_recorded_are_not_items(tmp_path):
    values = noise(5, 2)
    tifffile.imwrite(tmp_path / "a.ome.tif", values, metadata={"axes": "TCYX"})
    planned = tifffile.tiffcomment(tmp_path / "a.ome.tif").replace('SizeT="5"', 'SizeT="9"')
    tifffile.tiffcomment(tmp_path / "a.ome.tif", planned)
    np.testing.assert_array_equal(stored(tmp_path), values)


@pytest.mark.parametrize("options", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}, {}], ids=str)
def test_a_stack_that_was_cut_short_is_refused(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", noise(40), metadata={"axes": "TYX"}, **options)
    (tmp_path / "a.tif").write_bytes((tmp_path / "a.tif").read_bytes()[:8000])
    with pytest.raises(lt.LatentuneError, match=r"Cannot read the image .*a\.tif"):
        lt.pretrain(tmp_path, steps=1)


def test_a_frame_that_was_saved_with_its_stacks_description_is_an_image(tmp_path):
    description = tifffile.imagej_description((40, HEIGHT, WIDTH), axes="TYX")
    Image.fromarray(FULL).save(tmp_path / "a.tif", description=description)
    np.testing.assert_array_equal(stored(tmp_path), [[FULL]])


def test_a_recording_in_two_files_has_each_frame_once(tmp_path):
    values, uuid = noise(2, 3, 2), "urn:uuid:00000000-0000-0000-0000-00000000000{}".format
    parts = "".join(
        f'<TiffData FirstT="{3 * n}" IFD="0" PlaneCount="6"><UUID FileName="{n}.tif">{uuid(n)}</UUID></TiffData>'
        for n in range(2)
    )
    sizes = f'SizeX="{WIDTH}" SizeY="{HEIGHT}" SizeC="2" SizeZ="1" SizeT="6"'
    image = f'<Image><Pixels DimensionOrder="XYCZT" Type="uint8" {sizes}>{parts}</Pixels></Image>'
    for number in range(2):
        description = f'<?xml version="1.0"?><OME UUID="{uuid(number)}">{image}</OME>'
        tifffile.imwrite(tmp_path / f"{number}.tif", values[number], description=description, metadata=None)
    np.testing.assert_array_equal(stored(tmp_path), values.reshape(6, 2, HEIGHT, WIDTH))


def encode(path, frames, codec, pixels="yuv420p", container=None, title="a title"):
    with av.open(path, "w", container) as video:
        video.metadata["title"] = title
        stream = video.add_stream(codec, 25, width=frames[0].width, height=frames[0].height, pix_fmt=pixels)
        for frame in [*frames, None]:
            video.mux(stream.encode(frame))


GREYS = list(range(0, 240, 12))


def greys():
    return [av.VideoFrame.from_image(Image.new("RGB", (32, 16), (grey,) * 3)) for grey in GREYS]


@pytest.mark.parametrize(
    ("name", "codec", "container"),
    [
        ("00001.MTS", "mpeg2video", "mpegts"),
        ("a.ts", "mpeg2video", "mpegts"),
        ("a.mj2", "jpeg2000", "mov"),
        ("a.3gp", "mpeg4", None),
        ("a.flv", "flv", None),
        ("a.m2v", "mpeg2video", None),
        ("no suffix", "mpeg4", "avi"),
    ],
)
def test_what_pyav_reads_is_read(tmp_path, name, codec, container):
    encode(tmp_path / name, greys(), codec, container=container)
    for source in (tmp_path, tmp_path / name):
        np.testing.assert_allclose(stored(source).mean((1, 2, 3)), GREYS, atol=4)


@pytest.mark.parametrize("name", ["a.avi", "a.mkv"])
def test_a_title_in_an_old_encoding_is_harmless(tmp_path, name):
    encode(tmp_path / name, greys(), "mpeg4", title="cafe noir")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"cafe noir", "café noir".encode("cp1252")))
    assert len(lt.load_data(tmp_path / name)) == len(GREYS)


@pytest.mark.parametrize(
    ("given", "pixels"), [("gray16le", "gray16le"), ("gray16le", "gray12le"), ("rgb48le", "gbrp16le")]
)
def test_deep_videos_are_read_over_their_own_range(tmp_path, given, pixels):
    ramp = np.linspace(0, 1, 4 * 16 * 32).reshape(4, 16, 32)
    values = (2000 * ramp).astype("u2") if given == "gray16le" else np.stack([2000 * ramp] * 3, -1).astype("u2")
    encode(tmp_path / "a.mkv", [av.VideoFrame.from_ndarray(each, format=given) for each in values], "ffv1", pixels)
    data = lt.load_data(tmp_path / "a.mkv")
    np.testing.assert_allclose(fit_preprocessing(data, None).prepare(data, slice(None))[:, 0], 255 * ramp, atol=3)


def write_sound(path, codec, cover=False):
    with av.open(path, "w") as sound:
        stream = sound.add_stream(codec, 8000, layout="mono")
        if cover:
            picture = sound.add_stream("png", width=32, height=16, pix_fmt="rgb24")
            picture.disposition = av.stream.Disposition.attached_pic.value
            sound.mux([*picture.encode(greys()[1]), *picture.encode()])
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 4000), "i2"), format="s16", layout="mono")
        silence.rate = 8000
        sound.mux([*stream.encode(silence), *stream.encode()])


def test_stray_files_beside_videos_are_not_items(tmp_path, capsys):
    write_video(tmp_path / "clip.mp4", GREYS)
    (tmp_path / "clip.LRV").write_bytes((tmp_path / "clip.mp4").read_bytes())
    pictures = [Image.fromarray(each) for each in noise(6)]
    pictures[0].save(tmp_path / "clip.THM", "jpeg")
    pictures[0].save(tmp_path / "report.pdf", save_all=True, append_images=pictures[1:])
    for name in ("notes.txt", "clip.nfo", "script.ts", "README"):
        (tmp_path / name).write_text("Filmed by the river, in May.\n" * 400)
    (tmp_path / "clip.srt").write_text("1\n00:00:00,000 --> 00:00:01,000\nA heron\n")
    (tmp_path / "data.bin").write_bytes(np.random.default_rng(0).bytes(64_000))
    write_sound(tmp_path / "voice.wav", "pcm_s16le")
    write_sound(tmp_path / "voice.mp4", "aac")
    write_sound(tmp_path / "album.flac", "flac", cover=True)
    assert set(lt.load_data(tmp_path).sequence) == {"clip.mp4"}
    assert "leaving out 12 files" in capsys.readouterr().err


PLAYLISTS = {
    "list.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{}\n#EXT-X-ENDLIST\n",
    "list.ffconcat": "ffconcat version 1.0\nfile {}\n",
    "list": "ffconcat version 1.0\nfile {}\n",
}


def test_a_playlist_leads_to_no_other_file_and_no_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    encode(tmp_path / "real.ts", greys(), "mpeg2video")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        for target in ("real.ts", f"http://127.0.0.1:{server.getsockname()[1]}/real.ts"):
            for name, text in PLAYLISTS.items():
                (tmp_path / name).write_text(text.format(target))
            assert set(lt.load_data(tmp_path).sequence) == {"real.ts"}
        with pytest.raises(BlockingIOError):
            server.accept()
