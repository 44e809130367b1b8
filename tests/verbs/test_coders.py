"""Several `--labels` files: which labels are used, the agreement beside two libraries', and the audit."""

from pathlib import Path

import krippendorff
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

import latentune as lt
from latentune.labelling.inference.agreement import alpha, kappa
from latentune.labelling.targets import TARGETS, with_target

ROWS = np.eye(200)[:, :5]


def written(folder, *codings):
    paths = [folder / f"coder-{number}.csv" for number in range(len(codings))]
    for path, labels in zip(paths, codings, strict=True):
        pd.DataFrame({"id": range(len(labels)), "label": labels}).to_csv(path, index=False)
    return paths


def some_codings(seed, coders, names="abcd"):
    """Each coder errs on a third of the items, and skips a fifth."""
    random = np.random.default_rng(seed)
    truth = random.choice(len(names), len(ROWS), p=random.dirichlet([3] * len(names)))
    shape = (coders, len(ROWS))
    numbers = np.where(random.random(shape) < 0.33, random.integers(len(names), size=shape), truth)
    is_skipped = random.random(shape) < 0.2
    return np.where(is_skipped, "", np.array(list(names))[numbers]), np.where(is_skipped, np.nan, numbers)


@pytest.mark.parametrize("seed", range(3))
def test_kappa_is_scikit_learns(seed, tmp_path):
    codings, _ = some_codings(seed, 2)
    found = lt.agreement(lt.load_data(ROWS, labels=written(tmp_path, *codings)))
    first, second = codings[:, (codings != "").all(0)]
    assert found["kappa"] == pytest.approx(cohen_kappa_score(first, second))
    assert (found["coders"]["items"], found["coders"]["disputed"]) == (len(first), np.sum(first != second))
    by_class = {name: own["kappa"] for name, own in found["coders"]["by_class"].items()}
    assert by_class == pytest.approx({name: cohen_kappa_score(first == name, second == name) for name in "abcd"})


@pytest.mark.parametrize("coders", [2, 3, 5])
def test_alpha_is_the_krippendorff_packages(coders, tmp_path):
    codings, numbers = some_codings(coders, coders)
    found = lt.agreement(lt.load_data(ROWS, labels=written(tmp_path, *codings)))
    assert found["alpha"] == pytest.approx(krippendorff.alpha(numbers, level_of_measurement="nominal"))
    of_b = krippendorff.alpha(np.where(np.isnan(numbers), np.nan, numbers == 1), level_of_measurement="nominal")
    assert found["coders"]["by_class"]["b"]["alpha"] == pytest.approx(of_b)
    assert (found["kappa"] is None) == (coders > 2)
    last = found["coders"]["pairs"][-1]
    assert last["kappa"] == pytest.approx(cohen_kappa_score(*codings[-2:, (codings[-2:] != "").all(0)]))


def test_of_numbers_they_are_the_weighted_kappa_and_the_interval_alpha():
    random = np.random.default_rng(0)
    scores = (random.integers(7, size=100) + random.integers(-1, 2, (2, 100))).clip(0, 6)
    large = 1e9 + scores[..., None]
    assert kappa(*large).overall == pytest.approx(cohen_kappa_score(*scores, weights="quadratic"))
    interval = krippendorff.alpha(scores, level_of_measurement="interval")
    assert alpha(large.reshape(200, 1), np.tile(np.arange(100), 2)).overall == pytest.approx(interval)


def test_the_interval_holds_the_true_kappa():
    """Each coder copies a fair coin 80% of the time, so kappa is 0.6 squared."""
    random = np.random.default_rng(0)
    holds = []
    for _ in range(60):
        sides = random.integers(2, size=80) ^ (random.random((2, 80)) < 0.2)
        low, high = kappa(*np.eye(2)[sides]).interval
        holds.append(low <= 0.36 <= high and high - low < 0.5)
    assert np.mean(holds) >= 0.88


def test_a_label_is_used_if_most_of_an_items_coders_gave_it(tmp_path):
    first, second, third = ["a", "a", "a", "a", "", "tbd"], ["A", "b", "b", "b", "", "b"], ["", "", "b", "c", "c", ""]
    data = lt.load_data(np.eye(6), labels=written(tmp_path, first, second, third), unlabelled="tbd")
    assert data.label_names.tolist() == ["a", "", "b", "", "c", "b"]
    assert lt.agreement(data)["coders"] | {"disputed": 3, "unsettled": 2} == lt.agreement(data)["coders"]
    assert lt.load_data(data, labels=list("aabbcc")).coders == ()


def test_agreement_that_cannot_be_measured_is_not_made_up(tmp_path):
    apart = lt.agreement(lt.load_data(np.eye(2), labels=written(tmp_path, ["a", ""], ["", "b"])))
    alike = lt.agreement(lt.load_data(np.eye(2), labels=written(tmp_path, ["a", "a"], ["a", "a"])))
    assert [apart["kappa"], apart["alpha"], alike["kappa"], alike["alpha"]] == [None] * 4
    with pytest.raises(lt.LatentuneError, match="one file twice"):
        lt.load_data(np.eye(2), labels=[tmp_path / "coder-0.csv"] * 2)


def test_files_of_one_name_are_told_apart_by_their_folders(tmp_path):
    for name in "xy":
        (tmp_path / name).mkdir()
    paths = [written(tmp_path / name, ["a", "b"])[0] for name in "xy"]
    assert lt.load_data(np.eye(2), labels=paths).coders == ("x/coder-0.csv", "y/coder-0.csv")


def test_through_the_command(cli, blobs, blob_base):
    np.save("rows.npy", blobs.read(slice(None), (10,)))
    blob_base.save("base")
    truth = np.array(list("uvwxyz"))[blobs.labels]
    second = truth[:60].copy()
    second[[3, 20]] = truth[[4, 21]]
    paths = written(Path(), truth[:48], second)
    flags = ["rows.npy", "--labels", paths[0], "--labels", paths[1]]
    expected = cohen_kappa_score(truth[:48], second[:48])
    assert cli("info", *flags, "--json")["kappa"] == pytest.approx(expected)
    flags += ["-m", "base", "--augment", "none"]

    assert f"Cohen's kappa is {expected:.2f}" in cli("label", *flags, "-o", "out.csv", "--save-model", "saved")
    guesses = pd.read_csv("out.csv", index_col="id")["label"]
    assert guesses.index.tolist() == [3, 20, *range(60, 360)]
    assert not any(b"coder-0" in path.read_bytes() for path in Path("saved").iterdir())

    audit = cli("audit", *flags, "--json")
    assert audit["kappa"] == pytest.approx(expected)
    for row, at in zip(audit["rows"], (3, 20), strict=False):
        codings = {"coder-0.csv": truth[at], "coder-1.csv": second[at]}
        assert row == {"id": str(at), "label": "", "suggested": truth[at], "score": 1, **codings}
    assert "also an input" in cli("label", *flags, "-o", paths[1], "--force", status=2)


@pytest.mark.parametrize("form", ["{:.2f}", "{:.2f} kg", "{:.2f}%", "${:.2f}"])
@pytest.mark.parametrize("mark", ".,")
def test_close_measurements_give_their_mean(form, mark, tmp_path):
    first = np.arange(10.5, 30)
    second = np.append(first[:-2] + 0.25, [2800, 20])  # a slip does not widen what is close
    paths = written(tmp_path, *([form.format(each).replace(".", mark) for each in own] for own in (first, second)))
    data, name = with_target(lt.load_data(ROWS[:20], labels=paths), None, None)
    assert name == "number" and lt.agreement(data)["coders"]["disputed"] == 2
    assert TARGETS[name].of(data).amounts(data)["mean"].dropna().tolist() == (first[:-2] + 0.125).tolist()


def test_of_three_measurements_the_odd_one_is_listed_and_not_used(cli, blobs, blob_base):
    np.save("rows.npy", rows := blobs.read(slice(None), (10,)))
    blob_base.save("base")
    first = rows[:20, 0].astype(float).round()
    paths = written(Path(), first, first + 1, [first[0] + 500])
    flags = ["rows.npy", *(each for path in paths for each in ("--labels", path)), "--target", "number", "--json"]
    assert cli("info", *flags)["labelled"] == 20
    worst = cli("audit", *flags, "-m", "base", "--augment", "none")["rows"][0]
    assert (worst["id"], worst["label"], worst["score"]) == ("0", first[0] + 0.5, 1)


def test_a_coders_codes_1_1_and_1_10_stay_apart(tmp_path):
    labels = ["1.1", "1.10", "1.1;1.10"]
    assert lt.load_data(np.eye(3), labels=written(tmp_path, labels, labels)).label_names.tolist() == labels


def test_coders_with_different_decimal_marks_are_not_misread(tmp_path):
    paths = written(tmp_path, ["1.5", "2.5", "3.5", ""], ["1,5", "", "", "4,125"])
    with pytest.raises(lt.LatentuneError, match="'4,125' could be either"):
        lt.agreement(lt.load_data(np.eye(4), labels=paths), target="number")
