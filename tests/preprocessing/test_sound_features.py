"""From sounds to vectors, and the verbs over those. Small random networks stand for models from the hub."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
from encoders import save_dino
from recordings import call, share_right, write_calls, write_sound

import latentune as lt
from latentune.data.sounds.files import Sound, SoundFile
from latentune.data.sounds.spectra import Spectrogram, statistics
from latentune.preprocessing import defaults, fit_preprocessing, sound_backbones

QUICK = {"steps": 2, "backbone": "none"}
SMALL = {"hidden_size": 16, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 16}


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    return write_calls(tmp_path_factory.mktemp("calls"))


def save_model(kind, folder):
    torch.manual_seed(0)
    if kind == "whisper":
        sizes = {f"{part}coder_{size}": 3 for part in ("en", "de") for size in ("layers", "attention_heads", "ffn_dim")}
        config, extractor = transformers.WhisperConfig(d_model=12, **sizes), transformers.WhisperFeatureExtractor()
    elif kind == "wav2vec2":
        config = transformers.Wav2Vec2Config(conv_dim=[8] * 7, num_conv_pos_embedding_groups=2, **SMALL)
        extractor = transformers.Wav2Vec2FeatureExtractor()
    elif kind == "ast":
        config, extractor = (
            transformers.ASTConfig(max_length=64, **SMALL),
            transformers.ASTFeatureExtractor(max_length=64),
        )
    else:
        audio = {"patch_embeds_hidden_size": 4, "hidden_size": 32, "depths": [1] * 4, "num_attention_heads": [1] * 4}
        config = transformers.ClapConfig(text_config=SMALL, audio_config=audio)
        extractor = transformers.ClapFeatureExtractor(truncation="rand_trunc")
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    extractor.save_pretrained(folder)
    return str(folder)


def test_a_tone_is_in_the_band_of_its_frequency():
    mels = np.linspace(*2595 * np.log10(1 + np.array([20, 0.475 * 16_000]) / 700), 66)[1:-1]
    for band in (5, 30, 60):
        tone = np.sin(2 * np.pi * 700 * (10 ** (mels[band] / 2595) - 1) * np.arange(22_050) / 44_100)
        assert Spectrogram(Sound(tone, 44_100, 0.5), 16_000).levels.mean(0).argmax() == band


def test_only_the_loudness_depends_on_the_gain_and_silence_around_a_call_hardly_counts():
    def of(samples):
        return statistics(Spectrogram(Sound(samples, 8000, 1), 8000))

    plain, faint, late, other = map(
        of, (call("rising"), call("rising") / 10, np.pad(call("rising"), (8000, 0)), call("falling"))
    )
    assert [name for name in plain if not np.allclose(plain[name], faint[name], atol=0.01)] == ["loudness"]
    for name in ("spectro-temporal modulation", "time course"):
        assert np.linalg.norm(plain[name] - late[name]) < np.linalg.norm(plain[name] - other[name]) / 4


def test_features_are_cached_until_a_file_changes(tmp_path, monkeypatch):
    data = lt.load_data(write_calls(tmp_path, 2))
    preprocessing = fit_preprocessing(data, None)
    before, heard, decode = preprocessing.prepare(data, slice(None)), [], SoundFile.heard
    write_sound(tmp_path / data.ids[1], call("level"))
    monkeypatch.setattr(SoundFile, "heard", lambda file, *given: heard.append(file.path) or decode(file, *given))
    assert (preprocessing.prepare(data, slice(None)) != before).any(1).tolist() == [False, True, *[False] * 4]
    assert heard == [str(tmp_path / data.ids[1])]


@pytest.mark.slow
def test_calls_are_labelled_at_any_rate_and_silence_is_not_sure(calls, tmp_path):
    shutil.copytree(calls, tmp_path, dirs_exist_ok=True)
    for name, rate in [("rising.mp3", 44_100), ("falling.flac", 96_000), ("level.ogg", 16_000)]:
        write_sound(tmp_path / name, call(Path(name).stem, rate), rate)
    write_sound(tmp_path / "silent.wav", np.zeros(8000))
    write_sound(tmp_path / "tick.wav", [0.5])
    with pytest.warns(UserWarning, match=r"(silent|tick)\.wav is silent"):
        table = lt.Labeller(**QUICK).fit(tmp_path).assess()
    is_odd = table["id"].isin(["silent.wav", "tick.wav"])
    assert share_right(table[~is_odd]) == 1
    assert set(table["status"][is_odd]) == {"unsure"}


@pytest.mark.slow
@pytest.mark.parametrize(("rate", "pitch", "slowing"), [(250_000, 50, 10), (192_000, 40, 10), (192_000, 1, 1)])
def test_bats_are_slowed_and_music_at_their_rate_is_not(tmp_path, rate, pitch, slowing):
    labeller = lt.Labeller(**QUICK, keep_examples=True).fit(write_calls(tmp_path, 6, rate, pitch, 0.3 / slowing))
    assert labeller.model.config.preprocessing.slowing == slowing
    assert share_right(labeller.predict()) == 1


def test_a_faint_bat_is_found_over_wind_and_so_is_a_steady_whine(tmp_path):
    time = np.arange(192_000) / 192_000
    noise = 0.5 * np.sin(2 * np.pi * 90 * time) + np.random.default_rng(0).normal(0, 0.001, len(time))
    bat = np.pad(call("falling", 192_000, 0.01, 40) / 20, (0, 190_080))
    for samples, expected in [(noise, False), (noise + bat, True), (np.sin(2 * np.pi * 40_000 * time) / 9, True)]:
        assert SoundFile(str(write_sound(tmp_path / "a.wav", samples, 192_000))).is_ultrasonic() == expected


def test_silence_alone_is_refused(tmp_path):
    with pytest.raises(lt.LatentuneError, match="are silent"), pytest.warns(UserWarning, match="is silent"):
        lt.pretrain(write_sound(tmp_path / "a.wav", np.zeros(99)), steps=2)


def test_what_a_model_cannot_hear_is_mentioned(calls, tmp_path):
    bats = lt.load_data(write_calls(tmp_path / "bats", 1, 250_000, 50, 0.03))
    assert "ultrasonic" in fit_preprocessing(lt.load_data(calls), None).differences(bats)[0]
    assert "end at 4 kHz" in fit_preprocessing(bats, None).differences(lt.load_data(calls))[0]
    with pytest.warns(UserWarning, match="loudest 30 seconds"):
        fit_preprocessing(lt.load_data(write_sound(tmp_path / "long.wav", call("level", seconds=33))), None)


@pytest.mark.slow
def test_sounds_and_other_items_are_not_taken_for_each_other(calls, digits):
    for model in (lt.pretrain(digits, steps=2), lt.pretrain(np.eye(5), steps=2)):
        with pytest.raises(lt.LatentuneError, match="sounds, but the model takes"):
            model.embed(calls)
    with pytest.raises(lt.LatentuneError, match="but the model takes sounds"):
        lt.pretrain(calls, steps=2).embed(digits)


@pytest.mark.slow
def test_whisper_on_the_real_frames_is_whisper(tmp_path):
    encoder = transformers.WhisperModel.from_pretrained(save_model("whisper", tmp_path)).encoder
    spectrogram = torch.randn(1, 80, 3000)
    ours = sound_backbones._whisper_states(encoder, spectrogram, 2)
    assert torch.allclose(ours[2], encoder(spectrogram, output_hidden_states=True).hidden_states[2], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["whisper", "wav2vec2", "ast", "clap"])
def test_a_named_backbone_joins_the_spectra(tmp_path, kind):
    write_calls(tmp_path / "calls", 1)
    for name, samples in {"tick": [0.5], "silent": np.zeros(999), "long": call("rising", seconds=12)}.items():
        write_sound(tmp_path / f"calls/{name}.wav", samples)
    data = lt.load_data(tmp_path / "calls")
    lt.pretrain(data, steps=2, backbone=save_model(kind, tmp_path / kind)).save(tmp_path / "model")
    both, alone = lt.load_model(tmp_path / "model").as_seen(data), lt.pretrain(data, steps=2).as_seen(data)
    assert np.allclose(both[:, : alone.shape[1]], alone, atol=1e-3)
    assert len(np.unique(both[:3, alone.shape[1] :], axis=0)) == 3
    assert np.isfinite(both).all()


@pytest.mark.slow
def test_the_default_is_used_if_it_can_be_had(calls, tmp_path, monkeypatch):
    save_dino(tmp_path / "dino")
    with pytest.raises(lt.LatentuneError, match="cannot read sounds"):
        lt.pretrain(calls, steps=2, backbone=tmp_path / "dino")
    (tmp_path / "whisper").mkdir()
    monkeypatch.setattr(defaults, "SOUND", defaults.Default(str(tmp_path / "whisper"), "", 1))
    summary = lt.Labeller(steps=2).fit(calls).summary
    assert summary["encoders"] == ["spectra"]
    assert "does better" in summary["advice"][0]
    save_model("whisper", tmp_path / "whisper")
    assert lt.Labeller(steps=2).fit(calls).summary["encoders"] == ["spectra", "whisper"]


@pytest.mark.slow
def test_the_verbs(cli, calls):
    quick = ("--steps", 2, "--backbone", "none")
    cli("label", calls, "-o", "full.csv", "--full", "--into", "sorted", "--save-model", "labeller", *quick)
    assert share_right(pd.read_csv("full.csv").eval("label = latentune_label")) == 1
    assert {file.read_bytes() for file in Path("sorted").glob("*/*")} == {f.read_bytes() for f in calls.glob("*/*")}
    assert cli("info", "labeller", "--json")["takes"] == cli("info", calls, "--json")["holds"] == "sounds"
    cli("suggest", calls, "-o", "next.csv", *quick)
    cli("audit", calls, "-o", "audit.csv", *quick)
    cli("pretrain", calls, "-o", "base", "--steps", 100, "--latents", 4)
    cli("finetune", calls, "-m", "base", "-o", "tuned", "--steps", 20)
    cli("decorrelate", calls, "-m", "base", "-o", "decorrelated")
    for model in ("labeller", "tuned"):
        cli("classify", calls / "unlabelled", "-m", model, "-o", f"{model}.csv")
        assert share_right(pd.read_csv(f"{model}.csv")) > 0.9
    cli(
        "search",
        calls,
        "-m",
        "base",
        "--like",
        write_sound(Path("query.flac"), call("level", 22_050), 22_050),
        "-o",
        "found.csv",
    )
    assert pd.read_csv("found.csv")["id"][:3].str.contains("level").all()
    cli("embed", calls, "-m", "decorrelated", "-o", "embedded.npz")
    assert np.load("embedded.npz")["mean"].shape == (24, 4)


@pytest.mark.slow
def test_an_axis_can_follow_the_frequency(tmp_path):
    for number, pitch in enumerate(np.geomspace(0.3, 3, 60)):
        write_sound(tmp_path / f"{number}.wav", call("level", pitch=pitch))
    assert lt.axes(lt.pretrain(tmp_path, steps=100, latents=2), tmp_path)["follows"].str.contains("frequency").any()


@pytest.mark.slow
def test_an_exported_labeller_takes_the_features(calls, tmp_path):
    import onnxruntime

    model, data = lt.Labeller(**QUICK).fit(calls).model, lt.load_data(calls)
    lt.export(model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    (probabilities,) = session.run(["probabilities"], {"x": model.as_seen(data).astype("float32")})
    assert share_right({"id": data.ids, "label": np.array(data.classes)[probabilities.argmax(1)]}) == 1
