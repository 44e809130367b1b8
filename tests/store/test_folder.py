"""The model folder: what is in it, and what happens when it is damaged."""

import hashlib
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from conftest import same_weights

import latentune as lt
from latentune.store.checksums import write_checksums

CHECKED = ["config.json", "model.safetensors", "predictor.json", "predictor.safetensors"]


def test_reloads_to_identical_outputs(saved, tuned, digits):
    reloaded = lt.load_model(saved.tuned)
    assert sorted(path.name for path in saved.tuned.iterdir()) == ["README.md", "SHA256SUMS", *CHECKED]
    assert json.loads((saved.tuned / "config.json").read_text())["format_version"] == 3
    assert reloaded.config == tuned.config
    np.testing.assert_equal(vars(reloaded.embed(digits)), vars(tuned.embed(digits)))
    np.testing.assert_array_equal(lt.generate(reloaded), lt.generate(tuned))
    assert lt.classify(reloaded, digits).equals(lt.classify(tuned, digits))


@pytest.fixture
def folder(saved, tmp_path):
    return shutil.copytree(saved.tuned, tmp_path / "model")


def test_the_checksums_are_those_of_sha256sum(folder):
    expected = [f"{hashlib.sha256((folder / name).read_bytes()).hexdigest()}  {name}" for name in CHECKED]
    assert (folder / "SHA256SUMS").read_text().splitlines() == expected


@pytest.mark.parametrize("name", [*CHECKED, "SHA256SUMS"])
def test_one_changed_bit_or_one_lost_file_is_refused(folder, cli, name):
    whole = (folder / name).read_bytes()
    for place in np.random.default_rng(0).integers(len(whole), size=10):
        (folder / name).write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(lt.LatentuneError, match="is damaged"):
            lt.load_model(folder)
    assert "is damaged" in cli("info", "-m", folder, status=2)
    (folder / name).unlink()
    with pytest.raises(lt.LatentuneError, match=name):
        lt.load_model(folder)


def test_an_edited_card_and_other_line_endings_are_no_damage(folder, tuned):
    (folder / "README.md").write_text("Our lab's model")
    for name in ("config.json", "predictor.json", "SHA256SUMS"):
        (folder / name).write_bytes((folder / name).read_bytes().replace(b"\n", b"\r\n"))
    assert lt.load_model(folder).describe() == tuned.describe()


def edited(name, **changes):
    def edit(folder):
        (folder / name).write_text(json.dumps(json.loads((folder / name).read_text()) | changes))

    return edit


def with_tensor(file, name, tensor):
    def edit(folder):
        safetensors.torch.save_file(
            safetensors.torch.load((folder / file).read_bytes()) | {name: tensor}, folder / file
        )

    return edit


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "model.safetensors").write_bytes(b"cut short"), "damaged: model.safetensors"),
        (lambda folder: (folder / "config.json").write_text("{"), "damaged: config.json"),
        (lambda folder: (folder / "config.json").write_text("[]"), "format_version"),
        (edited("config.json", format_version=99, new_field=1), "newer.*Upgrade"),
        (edited("config.json", latents=3), "damaged"),
        (edited("config.json", architecture="unheard of"), "architecture"),
        (edited("predictor.json", target={"kind": "class", "classes": ["one"]}), "does not match the classes"),
        (edited("predictor.json", head={"kind": "oracle", "prototypes": {"gaussians": {}}, "weights": {}}), "oracle"),
        (with_tensor("model.safetensors", "head.log_temperature", torch.tensor(torch.nan)), "NaN"),
        (with_tensor("predictor.safetensors", "head.prototypes.gaussians.mean", torch.zeros(2)), "damaged"),
    ],
)
def test_files_that_do_not_fit_together_are_refused_even_with_right_checksums(folder, damage, message):
    damage(folder)
    write_checksums(folder, CHECKED)
    with pytest.raises(lt.LatentuneError, match=message):
        lt.load_model(folder)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(lt.LatentuneError, match="no such folder"):
        lt.load_model(tmp_path / "model")


def test_a_failed_save_leaves_the_old_model(base, tuned, tmp_path, monkeypatch):
    base.save(tmp_path / "model")

    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", full_disk)
        with pytest.raises(lt.LatentuneError, match="No space left"):
            tuned.save(tmp_path / "model", force=True)
    assert same_weights(lt.load_model(tmp_path / "model"), base)
    tuned.save(tmp_path / "model", force=True)
    assert same_weights(lt.load_model(tmp_path / "model"), tuned)
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("name", ["thesis.tex", "README.md", "config.json"])
def test_force_never_replaces_other_files(base, tmp_path, name):
    (tmp_path / name).write_text("years of work")
    with pytest.raises(lt.LatentuneError, match=name):
        base.save(tmp_path, force=True)
    assert (tmp_path / name).read_text() == "years of work"
