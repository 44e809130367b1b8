"""When an update keeps the last cross-validation, and how it then judges a new label."""

from copy import copy

import numpy as np
import pandas as pd
import pytest

import latentune as lt
from latentune.labelling.heads.ensemble.head import Ensemble

TRUTH = np.array(list("abc"))[np.arange(600) % 3]
ROWS = pd.DataFrame(np.random.default_rng(0).normal(size=(600, 3)) + 2 * np.eye(3)[np.arange(600) % 3]).add_prefix("x")


def fitted(labels, **columns):
    sheet = ROWS.assign(label=pd.Series(labels), **columns)
    return lt.Labeller().fit(lt.load_data(sheet, group_column="animal" if columns else None))


def right(rows):
    return {row: TRUTH[row] for row in rows}


@pytest.fixture(scope="module")
def first():
    return fitted(right(range(90)))


def test_a_few_more_labels_are_learned_from_with_no_new_folds(first, monkeypatch):
    fresh, labeller = fitted(right(range(99))), copy(first)
    monkeypatch.setattr(Ensemble, "cross_validate", None)
    for row in range(90, 99):
        labeller.update(right([row]))
    ours, theirs = labeller.predict_proba(), fresh.predict_proba()
    assert (ours.idxmax(axis=1) == theirs.idxmax(axis=1)).mean() > 0.98
    assert not np.allclose(ours, first.predict_proba().loc[ours.index], atol=0.02)
    assert labeller.summary["held_out"] == 99
    assert labeller.predict().equals(copy(first).update(right(range(90, 99))).predict())


def test_an_added_label_is_judged_by_a_head_that_never_saw_it(first):
    surest = first.predict().sort_values("confidence").iloc[-1]
    wrong = "a" if surest["label"] != "a" else "b"
    worst = copy(first).update({surest["id"]: wrong}).audit(top=1).iloc[0]
    assert (worst["id"], worst["suggested"]) == (surest["id"], surest["label"])


@pytest.mark.parametrize("change", [right(range(90, 100)), {0: "b"}, {0: None}, {90: "new"}], ids=str)
def test_any_other_change_gives_a_fresh_fit(first, change):
    updated, fresh = copy(first).update(right([300])).update(change), fitted(right([*range(90), 300]) | change)
    assert updated.predict().equals(fresh.predict())
    assert updated.summary == fresh.summary


def test_a_replicate_of_an_example_gives_a_fresh_fit():
    animals = np.arange(600) % 300
    updated = fitted(right(range(90)), animal=animals).update(right([300]))
    assert updated.predict().equals(fitted(right([*range(90), 300]), animal=animals).predict())


def test_a_refit_is_always_a_fresh_fit(first):
    refitted = copy(first).refit(lt.load_data(ROWS.assign(label=pd.Series(right(range(92))))))
    assert refitted.predict().equals(fitted(right(range(92))).predict())


def test_a_later_batch_keeps_its_cross_validation_although_it_repeats_earlier_ids(monkeypatch):
    earlier = lt.Labeller(keep_examples=True, steps=1).fit(ROWS[:300].assign(label=pd.Series(right(range(90)))))
    later = lt.Labeller(earlier.model).fit(ROWS[300:].reset_index(drop=True))
    monkeypatch.setattr(Ensemble, "cross_validate", None)
    assert later.update(right(range(3))).summary["examples"] == 93
