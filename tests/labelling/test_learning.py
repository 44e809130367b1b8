"""Folds, and the members' weights."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import softmax

import latentune as lt
from latentune.data.sampling import hold_out, replicate_sets
from latentune.labelling.heads.ensemble.head import MISTYPED, STIFFNESS, Ensemble, stacked_weights, weights_by_fold


@pytest.mark.parametrize("seed", range(5))
def test_folds_keep_groups_whole_and_a_label_of_every_class(seed):
    random = np.random.default_rng(seed)
    labels = np.concatenate([np.arange(6), random.integers(5, size=40)])
    groups = np.array(["", *"abcdefghijklmnop"])[random.integers(17, size=46)]
    folds = hold_out(labels, replicate_sets(46, groups), seed)
    assert len(set(np.concatenate(folds))) == sum(map(len, folds)) > 20
    for fold in folds:
        rest = np.delete(np.arange(46), fold)
        assert set(labels[rest]) == set(range(6))
        assert set(groups[fold]) & set(groups[rest]) <= {""}


def log_probabilities(shares_right, count):
    random = np.random.default_rng(0)
    truth = random.integers(4, size=count)
    guesses = [np.where(random.random(count) < share, truth, random.integers(4, size=count)) for share in shares_right]
    return np.log(np.eye(4)[guesses] * 0.6 + 0.1).transpose(1, 2, 0), truth


def test_many_labels_find_the_right_member_and_a_few_move_little():
    usual = np.array([0.5, 0.5])
    assert stacked_weights(usual, *log_probabilities((0.8, 0.0), 500))[0] > 0.8
    assert 0.5 < stacked_weights(usual, *log_probabilities((0.8, 0.0), 4))[0] < 0.7


def test_the_weights_minimise_their_loss():
    usual = np.array([0.6, 0.3, 0.4])
    held_out, truth = log_probabilities((0.6, 0.4, 0.5), 60)

    def loss(weights):
        right = softmax(held_out @ weights, 1)[np.arange(60), truth]
        return STIFFNESS * np.square(weights - usual).sum() / 2 - np.log(right + MISTYPED).sum()

    best = minimize(loss, usual, method="Nelder-Mead").x
    np.testing.assert_allclose(stacked_weights(usual, held_out, truth), best * usual.sum() / best.sum(), atol=2e-3)


def test_each_fold_is_scored_under_the_weights_of_the_others():
    usual = np.array([0.5, 0.5])
    folds = [log_probabilities(shares_right, 100) for shares_right in ((0.8, 0.0), (0.0, 0.8))]
    first, second = weights_by_fold(usual, *([*map(torch.tensor, each)] for each in zip(*folds, strict=True)))
    assert first[1] > 0.8 and second[0] > 0.8


@pytest.mark.parametrize(("share", "logits"), [(0.1, "of_held_out"), (0.17, "untuned")])
def test_a_held_out_label_has_no_part_in_its_own_prediction(blobs, blob_base, share, logits):
    training = lt.Labeller(blob_base, augment="none").fit(blobs.keep_labels(share))._own.fit.training
    fold = training.folds[0]
    labels = training.labels.clone()
    labels[fold] = labels[fold].roll(1)
    before, after = (Ensemble.cross_validate(each) for each in (training, replace(training, labels=labels)))
    own = [getattr(each, logits)[: len(fold)] - each.head.bias for each in (before, after)]
    torch.testing.assert_close(*own)
    assert not torch.allclose(before.head.weights, after.head.weights, atol=0.01)


@pytest.mark.slow
def test_among_more_labels_the_weights_hardly_flatter_noise():
    random = np.random.default_rng(0)
    blank, right = lt.Labeller(target="class").fit(random.normal(size=(200, 8))), []
    for _ in range(30):
        labels = random.permutation(np.tile(["a", "b"], 30))
        held_out = copy(blank).update(dict(enumerate(labels))).out_of_fold
        right.append(np.mean(held_out.idxmax(axis=1) == labels[held_out.index.astype(int)]))
    assert np.mean(right) < 0.54
