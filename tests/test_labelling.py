from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from latentune.evaluation.held_out import wilson_interval
from latentune.methods.labelling.committee import USUAL_POWER, Committee, hold_out
from latentune.methods.labelling.readers import Space
from scipy.stats import binomtest
from sklearn.neighbors import NearestCentroid

import latentune as lt
from latentune.workflows import labelling

QUICK = {"steps": 15, "batch_size": 32, "latents": 8, "device": "cpu"}


@pytest.fixture(scope="module")
def rows(digits):
    part = digits.subset(slice(800))
    return lt.load_data(part.read(slice(None), (8, 8, 1)).reshape(-1, 64), labels=part.label_names)


def right(table, data):
    return table["label"].to_numpy() == data.label_names[data.positions_of(table["id"].tolist(), "the table")]


def test_label_beats_class_averages_and_knows_how_well(rows):
    few = rows.keep_labels(0.04)
    result, x, known = lt.label(few, **QUICK), rows.read(slice(None), (64,)), few.labels >= 0
    assert result.table["id"].tolist() == few.ids[~known].tolist()
    accuracy = right(result.table, rows).mean()
    with pytest.warns(UserWarning, match="zero standard deviation"):
        assert (
            accuracy > NearestCentroid().fit(x[known], few.labels[known]).score(x[~known], rows.labels[~known]) + 0.04
        )
    low, high = result.summary["accuracy_interval"]
    assert low < accuracy < high + 0.02
    assert result.summary["baseline_accuracy"] == pytest.approx(0.1)
    assert result.summary["mean_confidence"] == pytest.approx(accuracy, abs=0.1)
    assert result.table["confidence"][right(result.table, rows)].mean() > result.summary["mean_confidence"]


def test_labels_that_mean_nothing_are_estimated_at_chance(rows):
    names = np.where(np.arange(len(rows)) < 90, np.random.default_rng(0).permutation(len(rows)).astype(int) % 3, -1)
    summary = lt.label(lt.load_data(rows, labels=names), **QUICK | {"steps": 80}).summary
    assert summary["estimated_accuracy"] < 0.5


def test_replicates_flatter_the_estimate_unless_they_are_grouped():
    random, animal = np.random.default_rng(0), np.arange(240) // 6
    frame = pd.DataFrame(random.normal(size=(40, 12))[animal] + 0.05 * random.normal(size=(240, 12)))
    frame = frame.assign(
        animal=[f"m{n}" for n in animal], label=np.where(animal < 30, np.array(["a", "b"])[animal % 2], "")
    )
    loose, grouped = (
        lt.label(lt.load_data(frame, **reading), **QUICK).summary["estimated_accuracy"]
        for reading in ({"drop_columns": "animal"}, {"group_column": "animal"})
    )
    assert grouped < 0.8 < 0.95 < loose


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_a_label_of_every_class(seed):
    random = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(6), random.integers(-1, 5, 40)])
    groups = np.array(["", *"abcdefghijklmnop"])[random.integers(17, size=46)]
    folds = hold_out(labels, groups, random)
    assert len(set(np.concatenate(folds))) == sum(map(len, folds)) > 20
    for fold in folds:
        rest = np.setdiff1d(np.flatnonzero(labels >= 0), fold)
        assert set(labels[rest]) == set(range(6))
        assert set(groups[fold]) & set(groups[rest]) <= {""}


def test_the_committee_trusts_the_right_member_and_tempers_a_rash_one():
    random = np.random.default_rng(0)
    truth = random.integers(4, size=300)
    good, bad = (np.where(random.random(300) < share, truth, (truth + 1) % 4) for share in (0.7, 0.3))
    chances = np.eye(4)[[good, bad]] * 0.9 + 0.025
    committee = Committee.judged_on(chances, truth)
    assert committee.weights[0] > 0.99
    assert committee.power < USUAL_POWER
    assert committee(chances).max(1).mean() == pytest.approx(0.7, abs=0.05)


def test_each_reader_has_data_that_suits_it():
    random, truth = np.random.default_rng(0), np.arange(400) % 2
    labels, angle = np.where(np.arange(400) < 4, truth, -1), random.uniform(0, 2 * np.pi, 400)
    rings = np.column_stack([np.cos(angle), np.sin(angle), 0.4 * truth]) + random.normal(0, 0.02, (400, 3))
    assert (Space(rings).propagation(labels, 0).argmax(1) == truth).mean() > 0.99
    clouds = random.normal(size=(400, 30)) + 1.2 * truth[:, None]
    linear, *_, clustered = (Space(clouds).read(labels).argmax(2) == truth).mean(1)
    assert 0.7 < linear <= clustered > 0.99


def test_large_data_is_read_in_blocks(rows, monkeypatch):
    monkeypatch.setattr(labelling, "UNLABELLED_AT_ONCE", 300)
    assert right(lt.label(rows.keep_labels(0.06), **QUICK).table, rows).mean() > 0.85


@pytest.mark.parametrize("items", [np.zeros((5, 3)), np.eye(3), np.arange(4.0)[:, None], np.zeros((4, 1, 1))])
def test_tiny_and_degenerate_data(items):
    table = lt.label(lt.load_data(items, labels=[0, 1] + [-1] * (len(items) - 2)), steps=2).table
    assert table["confidence"].between(0.5, 1).all()


def test_nothing_to_label(rows):
    with pytest.raises(lt.LatentuneError, match="has a label already"):
        lt.label(rows)
    with pytest.raises(lt.LatentuneError, match="Store them under 'y'"):
        lt.label(replace(rows, labels=rows.labels * 0 - 1, classes=()))
    with pytest.raises(lt.LatentuneError, match="--label-column 'species'"):
        lt.label(pd.DataFrame({"weight": [1.5, 2.0, 3.1], "species": ["cat", "dog", None]}))


def test_a_spreadsheet_from_the_command_line(cli, rows):
    frame, few = pd.DataFrame(rows.read(slice(None), (64,))).add_prefix("p"), rows.keep_labels(0.05)
    frame.assign(label=few.label_names)[:600].to_csv("t.csv", index=False)
    frame[600:].to_csv("later.csv", index=False)
    said = cli(
        "label",
        "t.csv",
        "-o",
        "labels.csv",
        "--save-model",
        "model",
        "--steps",
        100,
        "--batch-size",
        60,
        "--checkpoint-every",
        50,
    )
    assert "Estimated accuracy" in said
    assert right(pd.read_csv("labels.csv", dtype=str), rows).mean() > 0.8
    later = pd.DataFrame(cli("classify", "later.csv", "-m", "model", "--json")["rows"])
    assert (later["label"] == rows.label_names[600:]).mean() > 0.7
    assert "--force" in cli("label", "t.csv", "-o", "labels.csv", status=2)
    assert sorted(path.name for path in Path().iterdir()) == ["labels.csv", "later.csv", "model", "t.csv"]


def test_a_folder_with_one_example_a_class(cli, saved):
    pd.DataFrame({"id": ["3-060.png", "7-061.png"], "label": ["+/+", "007"]}).to_csv("two.csv", index=False)
    label = ("label", saved.queries, "--labels", "two.csv", "-m", saved.base, "--steps", 3)
    assert "too few labels" in cli(*label, "-o", "labels.xlsx")
    assert set(lt.load_data(saved.queries, labels="labels.xlsx").classes) == {"+/+", "007"}
    assert cli(*label, "--json")["estimated_accuracy"] is None


@pytest.fixture(scope="module")
def noise():
    return lt.load_data(np.random.default_rng(0).normal(size=(200, 8)), labels=[*np.arange(40) % 4, 4, *[-1] * 159])


def test_noise_gets_caveats_and_low_confidence(noise):
    summary = lt.label(noise, **QUICK).summary
    assert "only 4 of the 5 classes" in summary["caveats"][0]
    assert "no better than guessing" in summary["caveats"][1]
    assert summary["mean_confidence"] < 0.5


def test_a_model_that_has_seen_the_labels_gives_no_estimate(noise):
    summary = lt.label(noise, lt.finetune(lt.pretrain(noise, steps=1), noise, steps=1), steps=1).summary
    assert summary["estimated_accuracy"] is None
    assert "fine-tuned on these classes" in summary["caveats"][0]


def test_a_wild_cell_and_an_empty_row():
    random, truth = np.random.default_rng(0), np.arange(150) % 3
    frame = pd.DataFrame(random.normal(size=(150, 3))).assign(telling=8 * truth + random.normal(size=150))
    frame.loc[100, "telling"], frame.loc[149] = 9999, np.nan
    table = lt.label(lt.load_data(frame, labels=np.where(np.arange(150) < 18, truth, -1)), **QUICK).table
    assert np.mean(table["label"].astype(int) == truth[18:]) > 0.7
    assert table["confidence"].iloc[-1] == pytest.approx(1 / 3, abs=1e-3)


def test_the_interval_is_wilsons():
    assert wilson_interval(0.75, 20) == pytest.approx(binomtest(15, 20).proportion_ci(method="wilson"), abs=1e-4)
