"""Folds, the members' weights, and the temperature."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.optimize import minimize
from scipy.special import softmax

import latentune as lt
from latentune.data.sampling import hold_out, replicate_sets
from latentune.labelling.calibration import COLDEST, HOTTEST, temperature_for
from latentune.labelling.heads.ensemble.head import MISTYPED, STIFFNESS, Ensemble, stacked_weights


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


def test_a_held_out_label_has_no_part_in_its_own_prediction(blobs, blob_base):
    training = lt.Labeller(blob_base, augment="none").fit(blobs.keep_labels(0.17))._own.fit.training
    fold = training.folds[0]
    labels = training.labels.clone()
    labels[fold] = labels[fold].roll(1)
    before, after = (Ensemble.cross_validate(each) for each in (training, replace(training, labels=labels)))
    own = [each.of_held_out[: len(fold)] - each.head.bias for each in (before, after)]
    torch.testing.assert_close(*own)
    assert not torch.allclose(before.head.weights, after.head.weights, atol=0.01)


@pytest.mark.parametrize("temperature", [0.1, 0.5, 3, 40, 1000])
def test_the_temperature_is_the_nearest_to_that_which_gave_a_mean_confidence(temperature):
    logits = np.random.default_rng(0).normal(100, 10, size=(200, 7))
    logits[::2, 0] = -np.inf
    confidence = softmax(logits / temperature, 1).max(1).mean()
    nearest = np.clip(temperature, COLDEST, HOTTEST)
    assert temperature_for(torch.tensor(logits).float(), confidence) == pytest.approx(nearest, rel=0.01)
