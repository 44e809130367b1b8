"""Each classifier against a slow or independent version of itself, and on the data that suits it."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import ExtraTreeClassifier

from latentune.labelling.heads.ensemble.classifiers import CLASSIFIERS, forest, graph, linear
from latentune.labelling.spaces import Evidence, Sample, leaking_columns


def evidence_of(values, truth, labelled, **settings):
    sample = Sample(torch.tensor(values).float(), **settings)
    return Evidence(sample.points[:labelled], torch.tensor(truth[:labelled]), sample)


def probabilities(name, evidence):
    return CLASSIFIERS[name].fit(evidence).predict_proba(evidence.sample.points).numpy()


def clouds(classes, count=300, width=6, apart=1.5):
    random, truth = np.random.default_rng(0), np.arange(count) % classes
    return random.normal(size=(count, width)) + apart * random.normal(size=(classes, width))[truth], truth


@pytest.mark.parametrize("classes", [2, 4])
def test_logistic_regression_is_scikit_learns_on_the_weighted_columns(classes):
    evidence = evidence_of(*clouds(classes), 40)
    x = (evidence.sample.points.values * evidence.scales).numpy()
    expected = LogisticRegression(tol=1e-3).fit(x[:40], evidence.labels).predict_proba(x)
    np.testing.assert_allclose(probabilities("logistic regression", evidence), expected, atol=1e-5)


def test_the_ridge_probe_is_scikit_learns_at_a_fixed_spread():
    values, truth = clouds(3)
    evidence = evidence_of(values, truth, 7)
    x = evidence.sample.standardised(evidence.sample.points).numpy()
    ridge = Ridge(linear.PROBE_RIDGE, fit_intercept=False)
    scores = ridge.fit(x[:7], evidence.one_hot, np.sqrt(7 / 3 / np.array([3, 2, 2]))[truth[:7]]).predict(x)
    scores -= scores.mean(1, keepdims=True)
    expected = softmax(linear.PROBE_SPREAD * scores / scores.std(), 1)
    np.testing.assert_allclose(probabilities("ridge probe", evidence), expected, atol=2e-3)


def test_the_component_probe_finds_what_many_noisy_columns_share():
    values, truth = clouds(2, count=1000, width=200, apart=0.2)
    evidence = evidence_of(values, truth, 6)
    right = {name: np.mean(probabilities(name, evidence).argmax(1) == truth) for name in ("component probe", "forest")}
    assert right["component probe"] > right["forest"] + 0.1


def test_kernel_ridge_is_scikit_learns():
    evidence = evidence_of(*clouds(3), 40)
    x, y = (evidence.sample.points.values * evidence.scales).double().numpy(), evidence.one_hot.numpy()
    ridge = KernelRidge(alpha=linear.RIDGE, kernel="rbf", gamma=1 / 12).fit(x[:40], y - y.mean(0))
    expected = softmax(linear.INVERSE_TEMPERATURE * (ridge.predict(x) + y.mean(0)), 1)
    np.testing.assert_allclose(probabilities("kernel ridge", evidence), expected, atol=5e-3)


@pytest.mark.parametrize(("most_regressed", "votes_apart"), [(0, 0), (10**6, 4)])
def test_the_stored_forest_votes_as_scikit_learns_trees_do(monkeypatch, most_regressed, votes_apart):
    """A regression tree splits alike, but for ties that rounding decides."""
    monkeypatch.setattr(forest, "MOST_REGRESSED", most_regressed)
    evidence = evidence_of(*clouds(4, apart=0.5), 100)
    x = forest._splittable(evidence.sample.points, forest.LOCAL_AXES).numpy()
    tree = ExtraTreeClassifier(max_features=x.shape[1] // 2, random_state=np.random.RandomState(0))
    votes = [tree.fit(x[:100], evidence.labels).predict_proba(x) for _ in range(forest.TREES)]
    tolerance = votes_apart / forest.TREES + 1e-6
    np.testing.assert_allclose(probabilities("forest", evidence), np.mean(votes, 0), atol=tolerance)


def test_propagation_spreads_each_example_once_and_adds_up_to_all_at_once(monkeypatch):
    values, truth = clouds(3, apart=0.7)
    evidence, spread, counts = evidence_of(values, truth, 10), graph.Propagation._spread, []
    monkeypatch.setattr(graph.Propagation, "_spread", lambda *given: counts.append(len(given[1])) or spread(*given))
    probabilities("label propagation", replace(evidence, examples=evidence.examples[:9], labels=evidence.labels[:9]))
    singly = probabilities("label propagation", evidence)
    assert counts == [9, 1]
    np.testing.assert_array_equal(probabilities("label propagation", evidence_of(values, truth, 10)), singly)
    monkeypatch.setattr(graph, "MOST_SINGLY", 0)
    np.testing.assert_allclose(probabilities("label propagation", evidence), singly, atol=1e-5)


def test_propagation_with_momentum_reaches_as_far_as_plain_rounds(monkeypatch):
    evidence = evidence_of(*clouds(3, apart=0.7), 9)
    quick = probabilities("label propagation", evidence)
    monkeypatch.setattr(graph.Propagation, "momentum", 0)
    monkeypatch.setattr(graph.Propagation, "rounds", 4 * graph.Propagation.rounds)
    assert np.mean(quick.argmax(1) == probabilities("label propagation", evidence).argmax(1)) > 0.95


def test_propagation_follows_rings_that_no_flat_boundary_parts():
    random, truth = np.random.default_rng(0), np.arange(600) % 2
    angle = random.uniform(0, 2 * np.pi, 600)
    rings = np.column_stack([np.cos(angle), np.sin(angle)]) * (1 + truth[:, None]) + random.normal(0, 0.04, (600, 2))
    evidence = evidence_of(rings, truth, 10)
    assert np.mean(probabilities("label propagation", evidence).argmax(1) == truth) > 0.9
    assert np.mean(probabilities("logistic regression", evidence).argmax(1) == truth) < 0.75


@pytest.mark.parametrize("name", ["soft k-means", "graph smoothing"])
def test_guesses_that_are_often_wrong_are_mended(name):
    values, truth = clouds(3, apart=3)
    evidence = evidence_of(values, truth, 6)
    is_wrong = np.random.default_rng(1).random(300) < 0.2
    evidence.pseudo_labels = torch.eye(3)[np.where(is_wrong, (truth + 1) % 3, truth)]
    assert np.mean(probabilities(name, evidence).argmax(1) == truth) > 0.97


@pytest.mark.parametrize("name", ["logistic regression", "kernel ridge", "forest", "gaussian mixture"])
def test_noise_columns_do_not_hide_the_one_that_tells(name):
    random, truth = np.random.default_rng(0), np.arange(300) % 2
    values = np.column_stack([6 * truth + random.normal(size=300), random.normal(size=(300, 60))])
    evidence = evidence_of(values, truth, 16, in_one_unit=False)
    assert evidence.column_weights.argmax() == 0
    assert np.mean(probabilities(name, evidence).argmax(1) == truth) > 0.95


def test_the_gaussian_mixture_abstains_when_none_tells():
    evidence = evidence_of(*clouds(3, apart=0), 30)
    np.testing.assert_allclose(probabilities("gaussian mixture", evidence), 1 / 3, atol=1e-6)


@pytest.mark.parametrize(("apart", "leaked", "expected"), [(0.5, True, [6]), (0.5, False, []), (30, True, [])])
def test_a_leak_is_one_column_among_others_that_are_not(apart, leaked, expected):
    values, truth = clouds(3, apart=0)
    values += apart * truth[:, None]
    evidence = evidence_of(np.column_stack([values, truth * leaked + values[:, 0] / 1e3]), truth, 30, in_one_unit=False)
    found = leaking_columns(evidence.examples.values, evidence.labels, evidence.sample.columns, evidence.column_weights)
    assert found == expected


def test_an_item_is_its_own_nearest_node_however_often_it_is_repeated():
    values = torch.tensor(clouds(3)[0]).float()
    sample = Sample(values.repeat(15, 1))
    assert len(sample.space.nodes) == 300
    later = sample.space.transform(values)
    torch.testing.assert_close(sample.space.nodes[later.neighbours[:, 0]], later.local)
