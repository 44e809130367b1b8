"""A run that any release left unfinished goes on.

Each archive holds what its release saved after two steps of some of `RUNS`, with every float set to 0.01 so that it
packs. tests/stored/write_checkpoints.py writes them.
"""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import same_weights

import latentune as lt

DIGITS = lt.load_data("digits").subset(slice(300))
COLOURED = np.random.default_rng(0).integers(256, size=(300, 8, 8, 3), dtype=np.uint8)
TABLE = pd.DataFrame({"length": np.arange(300) / 4, "colour": ["red", "green", "blue"] * 100})
SHORT = {"steps": 4, "checkpoint_every": 2, "device": "cpu", "precision": "fp32"}
RUNS = {
    "pretrain": lambda _, **run: lt.pretrain(DIGITS, **run),
    "finetune": lambda base, **run: lt.finetune(base, DIGITS.keep_labels(0.3, 0), **run),
    "disentangle": lambda _, **run: lt.disentangle(None, COLOURED, pairs=np.arange(300).reshape(-1, 2), **run),
    "contrastive": lambda _, **run: lt.pretrain(DIGITS, objective="views", augment="mild", **run),
    "table": lambda _, **run: lt.pretrain(TABLE, **run),
}
STORED = [(1, "pretrain"), (1, "finetune"), (1, "disentangle"), *((release, run) for release in (2, 3) for run in RUNS)]


def resumed(release, run, folder):
    shutil.unpack_archive(Path(__file__).parents[2] / "stored" / f"checkpoints-{release}.zip", folder)
    return RUNS[run](folder / "base", checkpoint=folder / run, resume=True, **SHORT)


@pytest.mark.parametrize(("release", "run"), STORED)
def test_a_stored_checkpoint_resumes(release, run, tmp_path):
    model = resumed(release, run, tmp_path)
    assert model.config.history[-1].curves["step"] == [2, 4]
    assert model.vae.encoder.last_layer.weight.median().item() == pytest.approx(0.01, abs=0.005)


def test_a_run_of_the_papers_loss_goes_on_with_it_however_many_pairs_there_are(tmp_path):
    run = SHORT | {"sequence": True, "checkpoint": tmp_path / "state"}
    whole = lt.disentangle(None, DIGITS, sparsity=0, **run)
    assert same_weights(lt.disentangle(None, DIGITS, resume=True, **run), whole)


@pytest.mark.parametrize("release", [2, 3])
@pytest.mark.parametrize("run", ["contrastive", "finetune"])
def test_a_resumed_run_keeps_its_positive_pairs(release, run, tmp_path, monkeypatch):
    rounds = []
    update = "latentune.vae.contrastive.loss.PositivePairs.update"
    monkeypatch.setattr(update, lambda pairs, *_: rounds.append(int(pairs.round)))
    resumed(release, run, tmp_path)
    assert rounds[-1] == 2  # of ten: the second step began a quarter of the way in
