"""One fitted object: what is updated, cached and saved is what was measured."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import safetensors.torch
from torch import nn

import latentune as lt
from latentune.labelling import feature_index
from latentune.store.checksums import read_checksums, write_checksums
from latentune.vae import fitting

QUICK = {"steps": 15, "batch_size": 32, "latents": 8, "device": "cpu"}


@pytest.fixture(scope="module")
def sheet():
    """600 rows of 3 classes, with a category and missing cells. The first 30 have labels."""
    random, truth = np.random.default_rng(0), np.arange(600) % 3
    frame = pd.DataFrame(random.normal(size=(600, 5))).add_prefix("x")
    frame["x1"] += 2.5 * truth
    frame["x3"] += 2.5 * (truth == 1)
    frame.loc[::17, "x2"] = np.nan
    frame = frame.assign(site=random.choice(list("pqrs"), 600), id=[f"r{n}" for n in range(600)])
    return frame.assign(label=np.where(frame.index < 30, np.array(list("abc"))[truth], ""))


@pytest.fixture
def labeller(sheet):
    return lt.Labeller(**QUICK).fit(sheet)


def assert_same_answers(one, other):
    assert one["id"].tolist() == other["id"].tolist()
    assert one["label"].tolist() == other["label"].tolist()
    np.testing.assert_allclose(one["confidence"], other["confidence"], atol=2e-3)


def test_an_update_gives_what_a_fresh_fit_gives(labeller, sheet):
    changes = {"r40": "b", "r0": "c", "r1": None, "r2": "", "r50": "new", "r53": "new"}
    before = labeller.model
    labeller.update(changes)
    edited = sheet.assign(label=[changes.get(row.id, row.label) for row in sheet.itertuples()])
    fresh = lt.Labeller(**QUICK).fit(edited)
    assert labeller.classes == ("a", "b", "c", "new")
    assert labeller.predict().equals(fresh.predict())
    assert labeller.summary == fresh.summary
    assert before.describe()["class_names"] == ["a", "b", "c"]


def test_a_refused_update_changes_nothing(labeller):
    before = labeller.predict()
    with pytest.raises(lt.LatentuneError, match="does not have: 'r9999'"):
        labeller.update({"r40": "b", "r9999": "a"})
    assert labeller.update({}).predict().equals(before)


def test_it_says_what_it_lacks(base):
    with pytest.raises(lt.LatentuneError, match=r"Call fit\(data\) first"):
        lt.Labeller().predict()
    with pytest.raises(lt.LatentuneError, match="holds no labeller"):
        lt.Labeller.load(base)


@pytest.mark.parametrize("largest_sample", [10_000, 200])
def test_what_is_saved_is_what_was_measured(sheet, tmp_path, monkeypatch, largest_sample):
    monkeypatch.setattr(feature_index, "LARGEST_SAMPLE", largest_sample)
    labeller = lt.Labeller(**QUICK).fit(sheet)
    assert np.mean(labeller.predict()["label"] == np.array(list("abc"))[np.arange(30, 600) % 3]) > 0.85
    labeller.save(tmp_path / "model", keep_examples=True)
    loaded = lt.Labeller.load(tmp_path / "model")
    assert_same_answers(lt.classify(tmp_path / "model", sheet[30:]), labeller.predict())
    assert_same_answers(loaded.predict(sheet[30:31]), labeller.predict()[:1])
    pd.testing.assert_frame_equal(loaded.predict_proba(sheet[30:]), labeller.predict_proba(), atol=2e-3)
    assert loaded.out_of_fold.equals(labeller.out_of_fold)
    assert str(loaded) == str(labeller)
    assert "holds some of your data" in (tmp_path / "model" / "README.md").read_text()
    monkeypatch.setattr(fitting, "train", None)
    assert loaded.fit(sheet).predict().equals(labeller.predict())


def test_a_mistyped_label_does_not_vouch_for_itself(labeller):
    probabilities = labeller.update({"r0": "c"}).out_of_fold
    assert sorted(probabilities.index) == sorted(f"r{n}" for n in range(30))
    assert probabilities.loc["r0", "c"] < 0.2


@pytest.mark.parametrize(
    "name", ["index.inputs.nodes", "head.members.forest on inputs.classifier.children", "head.bias"]
)
def test_a_damaged_labeller_is_named_even_with_right_checksums(labeller, tmp_path, name):
    folder = tmp_path / "model"
    labeller.save(folder, keep_examples=True)
    tensors = safetensors.torch.load((folder / "predictor.safetensors").read_bytes())
    safetensors.torch.save_file(tensors | {name: tensors[name].flatten()[:2].clone()}, folder / "predictor.safetensors")
    write_checksums(folder, list(read_checksums(folder)))
    with pytest.raises(lt.LatentuneError, match="is damaged: its predictor"):
        lt.load_model(folder)


def test_training_it_further_drops_the_labeller(labeller, sheet):
    assert lt.pretrain(sheet, labeller.model, steps=1).describe()["classes"] == 0
    assert not lt.finetune(labeller.model, sheet, steps=1).describe()["labeller"]
    whitened = lt.decorrelate(labeller.model, sheet)
    assert_same_answers(lt.classify(whitened, sheet), lt.classify(labeller.model, sheet))


@pytest.fixture
def runs(tmp_path, monkeypatch):
    """Lists the runs of training, with an empty cache."""
    monkeypatch.setenv("LATENTUNE_CACHE", str(tmp_path / "cache"))
    started, train = [], fitting.train
    monkeypatch.setattr(fitting, "train", lambda *given: started.append(given) or train(*given))
    return started


def vae_of(sheet, **settings):
    return lt.Labeller(**settings).fit(sheet).without_head.fingerprint()


def test_the_cache_goes_by_the_items_and_the_settings(sheet, runs):
    first = vae_of(sheet, **QUICK)
    assert vae_of(sheet, **QUICK) == first
    vae_of(sheet.assign(label=sheet["label"].where(sheet.index != 99, "a"), id=sheet["id"] + "!"), **QUICK)
    assert len(runs) == 1
    vae_of(sheet.assign(x0=sheet["x0"].where(sheet.index != 99, 0.5)), **QUICK)
    vae_of(sheet, seed=1, **QUICK)
    vae_of(sheet, **QUICK | {"steps": 16})
    assert len(runs) == 4


@pytest.mark.parametrize("damage", ["a changed bit", "cut short", "unwritable"])
def test_a_broken_cache_costs_only_time(sheet, runs, tmp_path, damage):
    first = vae_of(sheet, **QUICK)
    (path,) = (tmp_path / "cache").rglob("run")
    stored = path.read_bytes()
    path.write_bytes(stored[:-9] + bytes([stored[-9] ^ 1]) + stored[-8:] if damage == "a changed bit" else stored[:99])
    if damage == "unwritable":
        shutil.rmtree(tmp_path / "cache")
        (tmp_path / "cache").touch()
    assert vae_of(sheet, **QUICK) == first
    assert len(runs) == 2


@pytest.fixture(scope="module")
def noise():
    return lt.load_data(np.random.default_rng(0).normal(size=(200, 8)), labels=[*np.arange(40) % 2, *[-1] * 160])


@pytest.fixture(scope="module")
def taught(noise):
    """Fine-tuned on the labels, and then trained on as if it never had been."""
    return lt.pretrain(noise, lt.finetune(lt.pretrain(noise, steps=1), noise, steps=1), steps=1)


def test_no_estimate_comes_from_a_label_that_the_model_was_ever_taught(noise, taught, tmp_path):
    taught.save(tmp_path / "model")
    values = noise.read(slice(None), (8,))
    reordered = lt.load_data(values[::-1], labels=[f"x{name}" if name else "" for name in noise.label_names[::-1]])
    rounded = lt.load_data(values.round(2), labels=noise.label_names)
    for data in (noise, reordered, rounded):
        summary = lt.label(data, tmp_path / "model", steps=1).summary
        assert summary["estimated_accuracy"] is None
        assert "fine-tuned on these labels" in summary["caveats"][0]


def test_new_labels_give_an_estimate_again(noise, taught):
    labeller = lt.Labeller(taught, steps=1).fit(noise).update({n: n % 2 for n in range(100, 112)})
    assert sorted(map(int, labeller.out_of_fold.index)) == list(range(100, 112))
    assert "leaves out 40 labels" in str(labeller)


def test_a_model_of_format_1_may_have_seen_any_label_of_its_classes(noise, tmp_path):
    shutil.unpack_archive(Path(__file__).parents[1] / "stored" / "format-1.zip", tmp_path)
    assert json.loads((tmp_path / "table" / "config.json").read_bytes())["format_version"] == 1
    data = lt.load_data(tmp_path / "table.csv")
    other_classes = data.with_labels(["x", "y"] * 9 + ["", ""])
    retrained = lt.pretrain(data, tmp_path / "table", steps=1)
    assert lt.label(data, tmp_path / "table").summary["held_out"] == 0
    assert lt.label(other_classes, tmp_path / "table").summary["held_out"] == 18
    assert lt.label(data, retrained, steps=1).summary["held_out"] == 0
    assert lt.label(other_classes, retrained, steps=1).summary["held_out"] == 18


def test_an_update_reads_labels_as_a_file_would_be_read(noise):
    labeller = lt.Labeller(steps=1).fit(noise).update({100: 1.0, 101: " 0 ", 0: -1, 1: np.nan})
    assert labeller.classes == ("0", "1")
    assert labeller.summary["examples"] == 40


def test_with_every_item_labelled_the_estimate_is_for_later_ones():
    noises = np.random.default_rng(0).normal(size=(4, 60, 20))
    summaries = [lt.Labeller(steps=1).fit(lt.load_data(x, labels=np.arange(60) % 2)).summary for x in noises]
    assert np.mean([summary["estimated_accuracy"] for summary in summaries]) == pytest.approx(0.5, abs=0.1)


def test_a_row_entered_twice_does_not_vouch_for_itself():
    x = np.random.default_rng(0).normal(size=(230, 30))
    data = lt.load_data(np.vstack([x[:30], x]), labels=[*np.arange(60) % 2, *[-1] * 200])
    out_of_fold = lt.Labeller(steps=1).fit(data).out_of_fold
    assert np.mean(out_of_fold.idxmax(axis=1).astype(int) == out_of_fold.index.astype(int) % 2) < 0.7


@pytest.mark.filterwarnings("error")
def test_many_classes_of_one_label_each():
    x = np.random.default_rng(0).normal(size=(30, 1, 8)) + np.random.default_rng(1).normal(0, 0.05, (30, 4, 8))
    data = lt.load_data(x.transpose(1, 0, 2).reshape(120, 8), labels=[*range(30), *[-1] * 90])
    assert np.mean(lt.label(data, steps=1).table["label"].astype(int) == np.arange(90) % 30) > 0.95


@pytest.mark.filterwarnings("ignore:Training did not learn")
def test_the_cache_tells_imported_models_apart(few, runs):
    networks = (nn.Sequential(nn.Flatten(), nn.Linear(64, 8)), nn.Linear(4, 64))
    for pixels in ((0, 1), (-1, 1), (0, 1)):
        lt.label(few.subset(slice(300)), lt.adapt(networks, input_shape=(1, 8, 8), input_range=pixels), steps=1)
    assert len(runs) == 2
