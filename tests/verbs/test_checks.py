"""Statuses, novelty, `audit` and `suggest`, on clusters whose true classes are known."""

from copy import copy

import numpy as np
import pandas as pd
import pytest

import latentune as lt
from latentune.labelling import feature_index

QUICK = {"steps": 15, "batch_size": 32, "latents": 8, "device": "cpu"}
TRUTH = np.array([*"abc" * 130, *"d" * 10])  # d is rare


def rows_of(classes, seed=0):
    centres = 6 * np.eye(8)[[ord(name) - ord("a") for name in classes]]
    return pd.DataFrame(centres + np.random.default_rng(seed).normal(size=centres.shape)).add_prefix("x")


def true_labels(positions):
    return {int(position): TRUTH[int(position)] for position in positions}


def first_of(classes, count):
    return true_labels(np.concatenate([np.flatnonzero(name == TRUTH)[:count] for name in classes]))


@pytest.fixture(scope="module")
def fitted():
    return lt.Labeller(**QUICK).fit(rows_of(TRUTH))


@pytest.fixture
def blank(fitted):
    return copy(fitted)


@pytest.fixture(scope="module")
def without_c(fitted):
    return copy(fitted).update(first_of("abd", 6))


def test_a_class_with_no_example_is_novel_and_the_summary_says_so(without_c):
    items = without_c.assess()
    is_novel = items["status"] == "novel"
    assert is_novel[TRUTH == "c"].mean() > 0.95
    assert is_novel[TRUTH != "c"].mean() < 0.05
    (group,) = without_c.new_classes()
    assert np.mean(TRUTH[list(map(int, group))] == "c") > 0.95
    assert without_c.summary["new_classes"] == [{"size": len(group), "ids": group[:5]}]
    assert f"{len(group)} novel items may be a new class. Look at '{group[0]}'" in str(without_c)
    assert "only the known classes" in str(without_c)
    for status in ("sure", "unsure", "novel", "suspect"):
        assert without_c.summary[status] == (items["status"] == status).sum()


def test_one_label_makes_a_new_class_known(without_c):
    first = without_c.suggest(5).iloc[0]
    assert (TRUTH[int(first["id"])], first["reason"]) == ("c", "may be a new class")
    labeller = copy(without_c).update({first["id"]: "c"}, chosen=True)
    assert np.mean(labeller.assess()["label"] == TRUTH) > 0.98
    assert labeller.summary["novel"] < without_c.summary["novel"] / 4


@pytest.mark.parametrize("keep_examples", [True, False])
def test_a_saved_labeller_assesses_later_items(without_c, tmp_path, keep_examples):
    without_c.save(tmp_path / "model", keep_examples=keep_examples)
    loaded = lt.Labeller.load(tmp_path / "model")
    rest = (without_c.assess()["status"] != "given").to_numpy()
    again, first = loaded.assess(rows_of(TRUTH))[rest], without_c.assess()[rest]
    if keep_examples:
        pd.testing.assert_frame_equal(again, first, atol=0.02)
    assert np.mean(again["label"] == first["label"]) > 0.92
    assert again["confidence"].mean() == pytest.approx(first["confidence"].mean(), abs=0.02)
    assert again["novelty"].corr(first["novelty"]) > 0.95
    later = loaded.assess(rows_of("acbbb", seed=1).assign(label=["", "", "b", "a", "unheard of"]))
    assert later["label"].drop(1).tolist() == ["a", "b", "a", "unheard of"]
    assert later["status"].tolist()[1:] == ["novel", "given", "suspect", "given"]
    assert later["runner_up"].tolist()[3:] == ["b", "b"]
    assert np.isnan(later["confidence"][4])


def test_with_every_item_labelled_only_a_strange_later_one_is_novel(blank):
    labeller = blank.update(true_labels(range(400)))
    assert labeller.suggest().empty
    assert "novel" not in set(labeller.assess(rows_of("abc" * 10, seed=1))["status"])
    assert set(labeller.assess(3 * rows_of("efg", seed=1))["status"]) == {"novel"}


def test_sure_is_a_threshold_on_the_confidence_that_rises_with_the_promise(blank):
    labeller = blank.update(first_of("abcd", 6))
    known = labeller.assess(sure=0.93).query("status in ('sure', 'unsure')")
    data = rows_of(TRUTH).assign(label=pd.Series(first_of("abcd", 6)))
    summary = lt.Labeller(sure=0.93).fit(data).summary
    assert ((known["status"] == "sure") == (known["confidence"] >= summary["sure_from"])).all()
    assert summary["sure_from"] >= 0.93 and known["status"].nunique() == 2
    assert summary["sure"] == (known["status"] == "sure").sum() < labeller.summary["sure"]
    assert "unsure" not in set(labeller.assess(sure=0)["status"])


@pytest.mark.parametrize("sure", [-0.1, 90, np.nan])
def test_sure_is_from_0_to_1(without_c, sure):
    with pytest.raises(lt.LatentuneError, match="from 0 to 1"):
        without_c.assess(sure=sure)
    with pytest.raises(lt.LatentuneError, match="from 0 to 1"):
        lt.Labeller(sure=sure)


def test_an_audit_of_fully_labelled_data_puts_the_wrong_labels_first():
    labels = TRUTH.astype(object)
    labels[[3, 100, 200]] = ["b", "d", "a"]
    found = lt.audit(rows_of(TRUTH).assign(label=labels), top=20, **QUICK)
    assert list(found) == ["id", "label", "suggested", "score"]
    assert len(found) == 20
    assert found["score"].is_monotonic_decreasing
    assert set(map(tuple, found.iloc[:3, :3].to_numpy())) == {("3", "b", "a"), ("100", "d", "b"), ("200", "a", "c")}


def test_one_mistyped_label_among_few_is_suspect(blank):
    labeller = blank.update(first_of("abcd", 6) | {0: "b"})
    suspects = labeller.assess().query("status == 'suspect'")
    assert suspects[["id", "label", "runner_up"]].to_numpy().tolist() == [["0", "b", "a"]]
    assert labeller.audit()["id"][0] == "0"
    assert "`audit`" in str(labeller)


def test_a_misspelt_class_of_one_label_is_listed(blank):
    found = blank.update(first_of("abcd", 10) | {0: "aa"}).audit()
    assert found.iloc[0, :3].tolist() == ["0", "aa", "a"]


def test_it_suggests_and_nothing_else_until_two_classes_have_labels(blank, without_c, tmp_path):
    for labels in ({}, {0: "a"}):
        assert not blank.update(labels).can_predict
        assert blank.suggest(3)["guess"].tolist() == [""] * 3
        assert blank.summary.keys() == without_c.summary.keys()
        for refused in (blank.predict, blank.assess, blank.audit, lambda: blank.save(tmp_path / "model")):
            with pytest.raises(lt.LatentuneError, match="at least 2 classes"):
                refused()
    assert blank.update({1: "b"}).can_predict
    assert not blank.update({1: None}).can_predict


def test_suggestions_spread_over_the_classes_and_reach_a_rare_one(blank):
    first = lt.suggest(rows_of(TRUTH), count=3, **QUICK)
    assert sorted(true_labels(first["id"]).values()) == ["a", "b", "c"]
    for _ in range(2):
        blank.update(true_labels(blank.suggest(5)["id"]), chosen=True)
    assert blank.classes == ("a", "b", "c", "d")  # ten random labels find d one time in four


@pytest.mark.parametrize("check", [False, True])
def test_no_item_is_offered_twice_or_once_labelled_or_skipped(without_c, check):
    offered = without_c.suggest(1000, check=check, skip=[50, "51"])["id"].astype(int)
    assert sorted(offered) == sorted(set(range(400)) - set(first_of("abd", 6)) - {50, 51})
    with pytest.raises(lt.LatentuneError, match="1 or more"):
        without_c.suggest(0, check=check)


def test_a_check_goes_by_the_seed_and_not_by_the_labels(blank, without_c):
    drawn = without_c.suggest(20, check=True)["id"].tolist()
    assert [name for name in blank.suggest(40, check=True)["id"] if int(name) not in first_of("abd", 6)][:20] == drawn
    assert lt.suggest(rows_of(TRUTH), blank.model, count=20, check=True, seed=1)["id"].tolist() != drawn


def test_items_past_the_sample_get_the_same_answers_whether_or_not_they_are_kept(fitted, monkeypatch):
    monkeypatch.setattr(feature_index, "LARGEST_SAMPLE", 150)
    monkeypatch.setattr(feature_index, "ANSWERED_AT_ONCE", 128)
    kept = lt.Labeller(fitted.model).fit(rows_of(TRUTH)).update(first_of("ab", 6))
    monkeypatch.setattr(feature_index, "MOST_KEPT", 0)
    streamed = lt.Labeller(fitted.model).fit(rows_of(TRUTH)).update(first_of("ab", 6))
    expected = streamed.assess()
    monkeypatch.setattr(feature_index, "featurised", None)  # nothing is encoded again
    pd.testing.assert_frame_equal(kept.update({}).assess(), expected, atol=1e-3)
    assert np.mean(expected["status"][TRUTH == "c"] == "novel") > 0.9
    assert len(kept.suggest()) == 10


def test_a_long_label_is_held_once(blank):
    labeller = blank.update({0: "a" * 10_000, 1: "b"})
    for table in (labeller.predict(), labeller.assess(), labeller.predict(rows_of("aa"))):
        assert len({id(name) for name in table["label"] if name != "b"}) == 1


def test_chosen_labels_do_not_pass_for_a_random_sample(fitted):
    labels = first_of("abcd", 6)
    drawn = copy(fitted).update(labels)
    chosen = copy(fitted).update(labels, chosen=True).update({0: "a"})
    assert np.ptp(chosen.summary["accuracy_interval"]) > 1.5 * np.ptp(drawn.summary["accuracy_interval"])
    assert "24 of those labels were chosen" in str(chosen)
    assert "chosen" not in str(drawn)
    assert chosen.update(dict.fromkeys(labels)).update(labels).summary == drawn.summary


def test_the_interval_holds_after_active_learning_has_made_the_rest_easy(blank):
    for _ in range(3):
        blank.update(true_labels(blank.suggest(10)["id"]), chosen=True)
    guesses = blank.predict()
    low, high = blank.summary["accuracy_interval"]
    assert low < np.mean(guesses["label"] == TRUTH[guesses["id"].astype(int)]) <= high + 0.003
