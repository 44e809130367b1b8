"""The head for several codes, and the statistics of its answers."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, roc_auc_score

from latentune.features import INPUTS
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads.stack import kernel_ridge
from latentune.labelling.heads.stack.head import Stack, logistic
from latentune.labelling.inference.f1 import LOWEST_THRESHOLD, best_thresholds, constant_f1, f1_scores
from latentune.labelling.label_errors import WRONG, chance_of_wrong_set
from latentune.labelling.spaces import Sample


@pytest.fixture(scope="module")
def mixed():
    """Like embeddings: each of 8 codes adds its own direction. Gives the sample, the items, truth and directions."""
    generator = torch.Generator().manual_seed(0)
    truth = (torch.rand(400, 8, generator=generator) < 0.15).float()
    directions = torch.randn(8, 30, generator=generator)
    values = truth @ directions + 1.2 * torch.randn(400, 30, generator=generator)
    sample = Sample(values)
    return sample, Features({INPUTS: values}, {INPUTS: sample.points}), truth, directions


def training_set(mixed, shown, targets=None):
    sample, items, truth, _ = mixed
    count, never = len(shown), np.zeros(len(shown), bool)
    folds = [np.arange(start, count, 5) for start in range(min(count, 5))]
    examples = (items[shown], torch.zeros(count, dtype=torch.long), folds, np.arange(count), never, never)
    is_unlabelled = ~np.isin(np.arange(400), shown)
    return TrainingSet(items, {INPUTS: sample}, is_unlabelled, *examples, truth[shown] if targets is None else targets)


def test_a_code_with_no_example_is_found_by_its_description(mixed):
    *_, truth, directions = mixed
    training = training_set(mixed, np.flatnonzero(truth[:, 0] == 0)[:40])
    described = Stack.cross_validate(replace(training, anchors={INPUTS: directions})).of_items
    assert f1_score(truth[:, 0].numpy(), described[:, 0].sigmoid().numpy() > LOWEST_THRESHOLD) > 0.6
    assert Stack.cross_validate(training).of_items[:, 0].sigmoid().max() < LOWEST_THRESHOLD


def test_descriptions_alone_will_do_and_wrong_ones_cost_little(mixed):
    *_, truth, directions = mixed

    def score(count, anchors):
        logits = Stack.cross_validate(replace(training_set(mixed, np.arange(count)), anchors=anchors)).of_items
        return roc_auc_score(truth[60:].flatten(), logits[60:].flatten())

    assert score(0, {INPUTS: directions}) > 0.95
    assert score(60, {INPUTS: directions.roll(1, 0)}) > score(60, {}) - 0.01 > 0.9


def test_labels_that_mean_nothing_earn_nothing_out_of_fold(mixed):
    scores = []
    for seed in range(1, 5):  # 0 drew the truth
        noise = (torch.rand(60, 8, generator=torch.Generator().manual_seed(seed)) < 0.3).float()
        training = training_set(mixed, np.arange(60), noise)
        scores.append(roc_auc_score(noise[training.held_out], Stack.cross_validate(training).of_held_out))
    assert np.mean(scores) < 0.55


def test_many_labels_are_learned_from_a_few_centres(mixed, monkeypatch):
    training = training_set(mixed, np.arange(300))
    exact = Stack.cross_validate(training).of_items
    monkeypatch.setattr(kernel_ridge, "MOST_CENTRES", 60)
    bounded = Stack.cross_validate(training)
    assert len(bounded.head.refiner.scorer.ridge.weight) == 60
    assert np.mean(((exact > 0) == (bounded.of_items > 0))[300:].numpy()) > 0.97


def test_logistic_regression_is_scikit_learns():
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 3))
    y = x @ [2, -1, 0] + random.logistic(size=200) > 0
    expected = LogisticRegression(C=1 / 3, fit_intercept=False, tol=1e-8).fit(x, y).coef_[0]
    np.testing.assert_allclose(logistic(torch.tensor(x), torch.tensor(y), torch.zeros(3), 3), expected, atol=1e-3)


def drawn(random, count):
    probabilities = random.beta(0.15, [0.5, 1, 2, 4], size=(count, 4))
    return probabilities, random.random(probabilities.shape) < probabilities


def test_f1_is_scikit_learns_and_its_intervals_hold():
    random = np.random.default_rng(0)
    probabilities, truth = drawn(random, 20_000)
    guesses, covered = probabilities > 0.4, []
    whole = {each: f1_score(truth, guesses, average=each) for each in ("micro", "macro")}
    for rows in np.arange(6000).reshape(60, 100):
        found = f1_scores(truth[rows], guesses[rows], list("abcd"), rows)
        covered.append(
            [found[f"{each}_f1_interval"][0] <= whole[each] <= found[f"{each}_f1_interval"][1] for each in whole]
        )
    for each in whole:
        assert found[f"{each}_f1"] == pytest.approx(f1_score(truth[rows], guesses[rows], average=each))
    assert np.mean(covered, 0).min() >= 0.9
    constants = (np.tile(own, (len(truth), 1)) for own in product([False, True], repeat=4))
    assert constant_f1(truth) == pytest.approx(max(f1_score(truth.ravel(), each.ravel()) for each in constants))


def test_a_few_right_answers_leave_room_for_errors():
    found = f1_scores(np.eye(3, dtype=bool), np.eye(3, dtype=bool), list("abc"), np.arange(3))
    assert max(found["micro_f1_interval"][0], found["macro_f1_interval"][0]) < 0.7


def test_the_thresholds_give_nearly_the_best_f1():
    probabilities, truth = drawn(np.random.default_rng(1), 5000)
    best = max(f1_score(truth.ravel(), probabilities.ravel() > each) for each in np.arange(0.1, 0.9, 0.05))
    assert f1_score(truth.ravel(), (probabilities >= best_thresholds(probabilities)).ravel()) > best - 0.01


def test_the_chance_of_a_wrong_set_follows_from_every_possible_slip():
    probabilities, given = np.array([0.9, 0.05, 0.3, 0.6]), np.array([False, True, False, True])
    slipped = right = 0
    for truth in map(np.array, product([False, True], repeat=4)):
        chance = np.where(truth, probabilities, 1 - probabilities).prod()
        ways = {(1, 0): truth.sum(), (0, 1): 4, (1, 1): 4 * truth.sum()}.get(
            ((truth & ~given).sum(), (given & ~truth).sum())
        )
        slipped += WRONG * chance / 3 / ways if ways else 0
        right += (1 - WRONG) * chance * (truth == given).all()
    assert chance_of_wrong_set(probabilities[None], given[None])[0] == pytest.approx(slipped / (slipped + right))
