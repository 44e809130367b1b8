"""Sound files as people have them."""

import shutil
import tracemalloc
import wave
import zipfile

import av
import numpy as np
import pytest
from conftest import write_image
from recordings import call, write_calls, write_sound

import latentune as lt
from latentune.io.readers.files import dataset_of_paths


def heard(path):
    return lt.load_data(path).items.file(0).heard()


def likeness(one, other):
    """The best correlation at any delay, since an encoder may add one."""
    return np.correlate(one, other, "full").max() / np.linalg.norm(one) / np.linalg.norm(other)


@pytest.mark.parametrize(
    ("name", "rate", "gains", "options"),
    [
        ("a.wav", 8000, [1], {"subtype": "PCM_U8"}),
        ("a.WAV", 96_000, [1, 1], {"subtype": "PCM_24"}),
        ("a.wav", 22_050, [0, 1], {"subtype": "DOUBLE"}),
        ("a.wav", 16_000, [1, -1], {"subtype": "PCM_32"}),
        ("a.wav", 16_000, [1] * 11, {}),
        ("a.wav", 8000, [1], {"subtype": "ULAW"}),
        ("a.flac", 44_100, [1] * 6, {}),
        ("a.mp3", 44_100, [1, 1], {}),
        ("a.ogg", 32_000, [1], {}),
        ("a.opus", 48_000, [1], {"format": "OGG", "subtype": "OPUS"}),
        ("a.aiff", 11_025, [1], {}),
    ],
)
def test_any_format_rate_depth_and_channels_give_the_same_sound(tmp_path, name, rate, gains, options):
    sound = heard(write_sound(tmp_path / name, np.outer(call("rising", rate), gains), rate, **options))
    assert likeness(sound.at(8000), call("rising")) > 0.93
    assert sound.seconds == pytest.approx(0.3, abs=0.03)


def test_an_mp3_with_no_index_is_heard_to_its_end_whatever_its_tags(tmp_path):
    samples = np.append(np.random.default_rng(0).normal(0, 0.2, 8000), np.zeros(40_000))
    frame = av.AudioFrame.from_ndarray(samples[None].astype("f4"), format="fltp", layout="mono")
    frame.rate = 16_000
    with av.open(tmp_path / "a.mp3", "w", options={"write_xing": "0"}) as container:
        stream = container.add_stream("mp3", 16_000, layout="mono")
        stream.codec_context.qscale = True
        container.mux([*stream.encode(frame), *stream.encode()])
    content = (tmp_path / "a.mp3").read_bytes()
    (tmp_path / "a.mp3").write_bytes(content + b"TAG" + bytes(125) + content)
    assert heard(tmp_path / "a.mp3").seconds == pytest.approx(6, abs=0.4)


def test_a_zip_and_a_list_are_read_as_a_folder_is(tmp_path):
    folder = lt.load_data(write_calls(tmp_path / "calls", 4))
    packed = lt.load_data(shutil.make_archive(tmp_path / "calls", "zip", tmp_path, "calls"))
    listed = lt.load_data([tmp_path / "calls" / name for name in folder.ids])
    assert (folder.classes, len(folder.labelled), len(folder)) == (("falling", "level", "rising"), 9, 12)
    assert packed.ids.tolist() == folder.ids.tolist()
    assert folder.describe().items() >= {"holds": "sounds", "sample_rates": [8000], "channels": 1}.items()
    for other in (packed, listed):
        assert np.array_equal(other.items.file(5).heard().samples, folder.items.file(5).heard().samples)


def test_a_list_may_repeat_a_file_but_not_mix_kinds(tmp_path):
    path = write_sound(tmp_path / "a.wav", call("level"))
    assert dataset_of_paths([path, path], ["x", "y"]).ids.tolist() == ["x", "y"]
    with pytest.raises(lt.LatentuneError, match="only sounds, or only images"):
        dataset_of_paths([path, tmp_path / "b.png"])


def test_the_kind_that_is_in_a_clear_majority_is_read(tmp_path, capsys):
    write_calls(tmp_path, 1)
    for number, holds in enumerate(["sounds", None, None, None, None, "8×8 images with 1 channel"]):
        write_image(tmp_path / f"level/cover{number}.png", np.eye(8, dtype=np.uint8) * 99)
        if holds:
            assert lt.load_data(tmp_path).describe()["holds"] == holds
            assert "leaving out" in capsys.readouterr().err
        else:
            with pytest.raises(lt.LatentuneError, match=f"3 sounds and {number + 1} images.*Move the other"):
                lt.load_data(tmp_path)


@pytest.mark.parametrize("fault", ["empty.wav", "text.mp3", "text.flac", "cut.flac", "nan.wav", "no samples.wav"])
def test_a_damaged_file_is_named_or_skipped(tmp_path, capsys, fault):
    write_calls(tmp_path, 1)
    samples = {"nan.wav": np.full(99, np.nan), "no samples.wav": np.zeros(0)}.get(fault, call("level", seconds=3))
    path = write_sound(tmp_path / fault, samples, **{"subtype": "FLOAT"} if fault == "nan.wav" else {})
    content = path.read_bytes()
    path.write_bytes({"empty": b"", "text": b"Not found. " * 99, "cut": content[:-3000]}.get(path.stem, content))
    with pytest.raises(lt.LatentuneError, match=f"Cannot read the sound .*{fault}.*--skip-bad"):
        lt.pretrain(tmp_path, steps=2)
    assert len(lt.load_data(tmp_path, skip_bad=True)) == 3
    assert fault in capsys.readouterr().err


def test_a_damaged_member_of_a_zip_is_named(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(write_sound(tmp_path / "a.wav", call("rising", seconds=9)), "a.wav")
    content = (tmp_path / "a.zip").read_bytes()
    (tmp_path / "a.zip").write_bytes(content[:70_000] + bytes(500) + content[70_500:])
    with pytest.raises(lt.LatentuneError, match=r"Cannot read the sound a\.wav in"):
        heard(tmp_path / "a.zip")


@pytest.mark.slow
def test_one_call_in_an_hour_is_heard_in_little_memory(tmp_path):
    minute = np.random.default_rng(0).normal(0, 30, 60 * 8000).astype("<i2")
    with wave.open(str(tmp_path / "hour.wav"), "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(
            minute.tobytes() * 47 + (call("rising") * 9000).astype("<i2").tobytes() + minute.tobytes() * 13
        )
    tracemalloc.start()
    sound = heard(tmp_path / "hour.wav")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert (len(sound.samples), round(sound.seconds)) == (30 * 8000, 3600)
    assert likeness(sound.samples, call("rising")) > 0.95
