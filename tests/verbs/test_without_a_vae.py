"""A table is labelled without a VAE, and whatever needs one gets one that is trained."""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import heard, same_weights

import latentune as lt
from latentune.io.readers import table_files
from latentune.vae import fitting

QUICK = {"steps": 3, "latents": 4}
TRUTH = np.array(list("abc"))[np.arange(150) % 3]


@pytest.fixture(scope="module")
def sheet():
    values = np.random.default_rng(0).normal(size=(150, 4)) + 4 * (np.arange(150)[:, None] % 3 == np.arange(4))
    frame = pd.DataFrame(values).add_prefix("x").assign(site=list("pq") * 75)
    return frame.assign(label=np.where(frame.index < 15, TRUTH, ""))


@pytest.fixture
def no_training(monkeypatch):
    monkeypatch.setattr(fitting.Fitting, "run_once", None)


def test_the_verbs_and_estimators_train_nothing(sheet, no_training):
    result = lt.label(sheet)
    assert np.mean(result.table["label"] == TRUTH[15:]) > 0.95 and result.summary["encoders"] == []
    assert len(result.labeller.predict(sheet)) == 150 and len(result.labeller.out_of_fold) == 15
    drawn = lt.shares(sheet, count=20)["id"]
    assert len(lt.shares(sheet, checked={name: TRUTH[int(name)] for name in drawn})) == 3
    assert len(lt.suggest(sheet)) == 10 and len(lt.audit(sheet, top=2)) == 2
    x = sheet.filter(like="x").to_numpy()
    assert lt.FewShotClassifier().fit(x, sheet["label"]).score(x, TRUTH) > 0.95
    assert lt.FewShotRegressor().fit(x, np.where(sheet.index < 12, x[:, 0], np.nan)).score(x, x[:, 0]) > 0.9


def test_what_leaves_the_labeller_has_the_vae_that_pretrain_gives(sheet, tmp_path):
    labeller, said = heard(lt.Labeller(**QUICK).fit, sheet)
    assert "--steps, --latents: these labels need no VAE" in said
    before = labeller.predict()
    with torch.inference_mode():
        labeller.save(tmp_path / "model")
    expected = lt.pretrain(sheet, objective="views", **QUICK)
    for model in (lt.load_model(tmp_path / "model"), labeller.model, labeller.in_use, labeller.without_head):
        assert same_weights(model, expected)
    assert [step["verb"] for step in labeller.model.describe()["history"]] == ["pretrain", "label"]
    assert labeller.predict().equals(before)
    assert lt.Labeller.load(tmp_path / "model").fit(sheet).predict().equals(before)


def test_an_estimator_trains_its_vae_when_asked_and_reads_rows_as_at_fit(sheet):
    x = sheet.filter(like="x").to_numpy(copy=True)
    fitted, rows = lt.FewShotClassifier(**QUICK).fit(x, sheet["label"]), x.copy()
    x *= 100
    model = pickle.loads(pickle.dumps(fitted)).model_
    assert model.describe()["history"][0]["results"]["steps"] == 3
    np.testing.assert_array_equal(model.predict_proba(lt.load_data(rows)), fitted.predict_proba(rows))
    assert same_weights(model.alone(), lt.pretrain(rows, objective="views", **QUICK))


def test_showing_an_estimator_trains_nothing(sheet, no_training):
    fitted = lt.FewShotClassifier().fit(sheet.filter(like="x"), sheet["label"])
    assert "FewShotClassifier" in fitted._repr_mimebundle_()["text/html"]


def test_a_frame_that_is_changed_after_the_fit_does_not_change_the_vae(sheet):
    changed = sheet.copy()
    labeller = lt.Labeller(**QUICK).fit(changed)
    changed.loc[:, "x0"] *= 100
    assert same_weights(labeller.without_head, lt.pretrain(sheet, objective="views", **QUICK))


def test_a_given_vae_is_read_and_so_is_one_of_text_or_counts(sheet):
    words = np.random.default_rng(0).choice(["red", "green", "tall", "short", "old", "new", "wet"], (150, 5))
    with_text = lt.Labeller(backbone="none", **QUICK).fit(sheet.assign(note=list(map(" ".join, words))))
    counts = np.random.default_rng(0).poisson(3, (150, 6))
    of_counts = lt.Labeller(**QUICK).fit(lt.load_data(counts, labels=sheet["label"], counts=True))
    given = lt.Labeller(lt.pretrain(sheet, objective="views", **QUICK)).fit(sheet)
    for labeller in (with_text, of_counts, given):
        assert "linear probe on learned features" in labeller.summary["weights"]


@pytest.mark.parametrize("setting", [{"arch": "conv"}, {"augment": "photos"}, {"size": 8}])
def test_settings_for_images_are_refused_before_any_vae_is_wanted(sheet, setting, no_training):
    with pytest.raises(lt.LatentuneError, match="is for images"):
        lt.label(sheet, **setting)


def test_the_vae_of_a_report_leaves_no_checkpoint_and_gets_no_credit(sheet, cli):
    sheet.to_csv("rows.csv", index=False)
    cli("label", "rows.csv", "-o", "labels.csv", "--report", "page.html", "--steps", 4, "--checkpoint-every", 2)
    assert {path.name for path in Path().iterdir()} == {"rows.csv", "labels.csv", "page.html"}
    assert "features of a variational autoencoder" not in Path("page.html").read_text()


def test_a_table_of_labels_is_parsed_once(sheet, tmp_path, monkeypatch):
    pd.DataFrame({"id": [0, 1], "guess": "", "reason": "unsure", "label": ["a", "b"]}).to_csv(tmp_path / "labels.csv")
    read_pages, paths = table_files.read_pages, []
    monkeypatch.setattr(table_files, "read_pages", lambda path, *more: paths.append(path) or read_pages(path, *more))
    assert lt.load_data(sheet, labels=tmp_path / "labels.csv").is_chosen.sum() == 2
    assert len(paths) == 1


@pytest.mark.slow
def test_label_imports_nothing_for_drawing_training_or_exporting(sheet, tmp_path):
    sheet.to_csv(tmp_path / "rows.csv", index=False)
    command = [sys.executable, "-X", "importtime", "-m", "latentune", "label", tmp_path / "rows.csv"]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    assert not {line.split("|")[-1].strip() for line in lines} & {"matplotlib", "torch._dynamo", "torch.onnx"}
