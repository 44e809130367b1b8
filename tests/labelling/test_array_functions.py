"""Novelty, label errors and selection as functions of plain arrays."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict

import latentune as lt

TRUTH = np.arange(400) % 4
X = np.random.default_rng(0).normal(size=(400, 6)) + 7 * np.eye(6)[TRUTH]
EVEN = np.full((400, 2), 0.5)


def test_a_class_with_no_label_is_novel():
    labels = np.where((np.arange(400) < 60) & (TRUTH < 3), TRUTH, -1)
    probabilities = LogisticRegression().fit(X[labels >= 0], labels[labels >= 0]).predict_proba(X)
    scores = lt.novelty_scores(X, labels, probabilities)
    assert roc_auc_score(TRUTH == 3, scores) > 0.98
    assert np.mean(scores[TRUTH == 3] >= 1.35) > 0.9
    assert np.mean(scores[TRUTH < 3] >= 1.35) < 0.1


def test_changed_labels_score_highest():
    labels = np.where(np.arange(400) < 10, (TRUTH + 1) % 4, TRUTH)
    probabilities = cross_val_predict(LogisticRegression(), X, labels, method="predict_proba")
    scores = lt.label_error_scores(probabilities, np.append(labels[:-1], -1))
    assert set(np.argsort(-scores)[:10]) == set(range(10))
    assert np.isnan(scores[-1])


def test_selection_covers_the_clusters_without_a_label_and_then_follows_uncertainty():
    assert sorted(TRUTH[lt.select_to_label(X, 4)]) == [0, 1, 2, 3]
    assert sorted(TRUTH[lt.select_to_label(X, 2, labelled=[0, 1])]) == [2, 3]
    probabilities = np.where((TRUTH == 2)[:, None], EVEN, [1, 0])
    assert set(TRUTH[lt.select_to_label(X, 5, probabilities=probabilities)]) == {2}
    assert sorted(lt.select_to_label(X[:3], 10, labelled=[1])) == [0, 2]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: lt.label_error_scores(X, TRUTH), "add up to 1"),
        (lambda: lt.label_error_scores(EVEN, TRUTH), "0 to 1, or -1"),
        (lambda: lt.label_error_scores(EVEN, ["a"] * 400), "whole numbers"),
        (lambda: lt.novelty_scores(X, TRUTH % 2, EVEN[:5]), "each of the 400 items"),
        (lambda: lt.novelty_scores(X, TRUTH * 0, EVEN), "needs a labelled item"),
        (lambda: lt.select_to_label(X * np.nan, 3), "NaN"),
        (lambda: lt.select_to_label([["a"]], 3), "array of numbers"),
        (lambda: lt.select_to_label(X, 3, labelled=TRUTH == 0), "positions"),
        (lambda: lt.select_to_label(X, 0), "count"),
    ],
)
def test_bad_arrays_are_named(call, message):
    with pytest.raises(lt.LatentuneError, match=message):
        call()
