from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestCentroid

import latentune as lt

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
    draws = [np.random.default_rng(seed).permutation(len(rows)) % 3 for seed in range(8)]
    labellings = [lt.label(lt.load_data(rows, labels=np.where(rows.rows < 90, draw, -1)), **QUICK) for draw in draws]
    assert np.mean([each.summary["estimated_accuracy"] for each in labellings]) < 0.43
    assert sum("no better than guessing" in str(each) for each in labellings) >= 6


def summaries_of_replicates(spread):
    """Of labels that are noise, without the column of groups and with it."""
    random, animal = np.random.default_rng(0), np.arange(240) // 6
    frame = pd.DataFrame(random.normal(size=(40, 12))[animal] + spread * random.normal(size=(240, 12)))
    frame = frame.assign(
        animal=[f"m{n}" for n in animal], label=np.where(animal < 30, np.array(["a", "b"])[animal % 2], "")
    )
    readings = ({"drop_columns": "animal"}, {"group_column": "animal"})
    return [lt.label(lt.load_data(frame, **reading), **QUICK).summary for reading in readings]


def test_close_replicates_never_flatter_the_estimate():
    loose, grouped = summaries_of_replicates(0.05)
    assert grouped["estimated_accuracy"] < 0.65
    for summary in (loose, grouped):
        assert summary["by_class"]["a"]["accuracy"] < 0.9 and summary["accuracy_interval"][0] < 0.5
        assert np.ptp(summary["accuracy_interval"]) > 0.3  # as wide as for 30 animals, and not for 180 rows


def test_loose_replicates_flatter_the_estimate_unless_they_are_grouped():
    loose, grouped = summaries_of_replicates(0.7)
    assert grouped["accuracy_interval"][0] < 0.5 < loose["accuracy_interval"][0]
    assert grouped["estimated_accuracy"] < loose["estimated_accuracy"] - 0.1


def with_a_rare_class(labelled):
    """20 rows of 1,000 lie apart from the rest, which fill the centre. `labelled` is how many of each have labels."""
    random, truth = np.random.default_rng(0), (np.arange(1000) >= 980).astype(int)
    values = random.normal(size=(1000, 8)) + 2.5 * truth[:, None] * random.choice([-1, 1], 8)
    is_given = (np.arange(1000) < labelled[0]) | (np.arange(1000) >= 1000 - labelled[1])
    return lt.label(lt.load_data(values, labels=np.where(is_given, truth, -1)), **QUICK), truth[~is_given]


def test_a_rare_class_is_not_inflated():
    result, truth = with_a_rare_class((5, 5))
    assert np.mean(result.table["label"].astype(int) == truth) >= 0.98
    assert (result.table["label"][truth == 1] == "1").mean() > 0.8
    assert result.summary["by_class"]["1"]["share"] < 0.05


def test_few_labels_of_a_rare_class_raise_no_doubt():
    summary = with_a_rare_class((38, 2))[0].summary
    assert summary["caveats"] == []
    assert list(summary["by_class"]) == ["0"]


@pytest.mark.parametrize("gap", [1, 7])
def test_a_number_given_out_by_class_is_left_out_or_named(gap, capsys):
    random, place = np.random.default_rng(0), np.arange(300)
    frame = pd.DataFrame(random.normal(size=(300, 4))).add_prefix("x")
    frame["x2"] += 2 * (place % 3)
    frame["patient_number"] = np.where(place < 30, 1000 * (place % 3) + gap * (place // 3), 4000 + gap * place)
    result = lt.label(lt.load_data(frame, labels=np.where(place < 30, place % 3, -1)), **QUICK)
    assert "x2" in result.summary["columns"][:2]
    if gap == 1:
        assert "Leaving out 'patient_number'" in capsys.readouterr().err
    else:
        assert result.summary["leaks"] == ["patient_number"]
        assert "By 'patient_number' alone" in str(result)


@pytest.mark.filterwarnings("ignore:Training did not learn")
@pytest.mark.parametrize("items", [np.zeros((5, 3)), np.zeros((4, 1, 1))])
def test_items_that_are_all_alike_get_no_preference(items):
    table = lt.label(lt.load_data(items, labels=[0, 1] + [-1] * (len(items) - 2)), steps=2).table
    assert table["confidence"].tolist() == pytest.approx([0.5] * (len(items) - 2), abs=0.05)


@pytest.mark.parametrize("items", [[[0.0, 5], [9, 1], [8, 2]], [[0.0], [5], [6], [7]]])
def test_the_smallest_data(items):
    table = lt.label(lt.load_data(np.array(items), labels=[0, 1] + [-1] * (len(items) - 2)), steps=2).table
    assert set(table["label"]) == {"1"}


def test_nothing_to_label(rows):
    with pytest.raises(lt.LatentuneError, match="has a label already"):
        lt.label(rows)
    with pytest.raises(lt.LatentuneError, match="Store them under 'y'"):
        lt.label(replace(rows, labels=rows.labels * 0 - 1, classes=()))
    with pytest.raises(lt.LatentuneError, match="--label-column 'species'"):
        lt.label(pd.DataFrame({"weight": [1.5, 2.0, 3.1], "species": ["cat", "dog", None]}))


@pytest.mark.slow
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


def test_a_wild_cell_and_an_empty_row():
    random, truth = np.random.default_rng(0), np.arange(150) % 3
    frame = pd.DataFrame(random.normal(size=(150, 3))).assign(telling=8 * truth + random.normal(size=150))
    frame.loc[100, "telling"], frame.loc[149] = 9999, np.nan
    table = lt.label(lt.load_data(frame, labels=np.where(np.arange(150) < 18, truth, -1)), **QUICK).table
    assert np.mean(table["label"].astype(int) == truth[18:]) > 0.7
    assert table["confidence"].iloc[-1] == pytest.approx(1 / 3, abs=1e-3)
