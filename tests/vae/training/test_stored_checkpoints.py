"""A run that release 1 left unfinished goes on.

The archive holds what release 1 saved after two steps of each of `RUNS`, with every float set to 0.01 so that it packs.
"""

import shutil
from pathlib import Path

import numpy as np
import pytest

import latentune as lt

DIGITS = lt.load_data("digits").subset(slice(300))
COLOURED = np.random.default_rng(0).integers(256, size=(300, 8, 8, 3), dtype=np.uint8)
SHORT = {"steps": 4, "checkpoint_every": 2, "device": "cpu", "precision": "fp32"}
RUNS = {
    "pretrain": lambda _, **run: lt.pretrain(DIGITS, **run),
    "finetune": lambda base, **run: lt.finetune(base, DIGITS.keep_labels(0.3, 0), **run),
    "disentangle": lambda _, **run: lt.disentangle(None, COLOURED, pairs=np.arange(300).reshape(-1, 2), **run),
}


@pytest.mark.parametrize("verb", RUNS)
def test_a_checkpoint_of_release_1_resumes(verb, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[2] / "stored" / "checkpoints-1.zip", tmp_path)
    model = RUNS[verb](tmp_path / "base", checkpoint=tmp_path / verb, resume=True, **SHORT)
    assert model.config.history[-1].curves["step"] == [2, 4]
    assert model.vae.encoder.last_layer.weight.median().item() == pytest.approx(0.01, abs=0.005)


def test_a_run_of_release_1_is_not_made_to_drop_axes_when_it_resumes(tmp_path, monkeypatch):
    shutil.unpack_archive(Path(__file__).parents[2] / "stored" / "checkpoints-1.zip", tmp_path)
    monkeypatch.setattr("latentune.vae.pairs.adaptive.drop_echoes", lambda *_: pytest.fail("axes were dropped"))
    RUNS["disentangle"](tmp_path / "base", checkpoint=tmp_path / "disentangle", resume=True, **SHORT)
