"""Choosing items, and the walk that finds those with no label near."""

import numpy as np
import pytest
import torch

from latentune.labelling import novelty
from latentune.labelling.label_errors import chance_of_error
from latentune.labelling.selection import covering, pool_of
from latentune.labelling.spaces import NEIGHBOURS, Sample


def test_a_pool_stands_for_all_the_weight():
    weights = np.append(np.zeros(50), np.random.default_rng(0).exponential(size=450) ** 2)
    stood_for = np.zeros(500)
    for seed in range(1000):
        positions, own = pool_of(weights, 100, np.random.default_rng(seed))
        stood_for[positions] += own / 1000
    assert len(positions) == 100
    np.testing.assert_allclose(stood_for.reshape(10, 50).sum(1), weights.reshape(10, 50).sum(1), rtol=0.05)


def test_the_heaviest_cluster_that_is_not_covered_comes_first():
    clusters = np.arange(300) % 3
    points = torch.tensor(20 * np.eye(3)[clusters] + np.random.default_rng(0).normal(size=(300, 3))).float()
    weights = np.array([1.0, 1.5, 2.0])[clusters]
    assert clusters[covering(points, weights, points[:0], 3)].tolist() == [2, 1, 0]
    assert clusters[covering(points, weights, points[[2, 5, 8]], 2)].tolist() == [1, 0]


def test_the_steps_are_a_random_walks_hitting_times():
    sample = Sample(torch.tensor(np.random.default_rng(0).normal(size=(200, 3))).float())
    examples = sample.points[:20]
    rest = np.setdiff1d(np.arange(200), examples.neighbours[:, 0])
    walk = sample.graph(NEIGHBOURS).walk.toarray()[np.ix_(rest, rest)]
    exact = np.linalg.solve(np.eye(180) - walk, np.ones(180))
    np.testing.assert_allclose(novelty.steps_to(examples, sample)[rest], exact, rtol=0.05)


def test_suspicion_is_the_share_of_such_labels_that_are_wrong():
    random = np.random.default_rng(0)
    truth = random.choice(3, 200_000, p=[0.9, 0.09, 0.01])
    given = (truth + (random.random(len(truth)) < 0.05) * random.integers(1, 3, len(truth))) % 3
    shares = [np.mean(truth[given == each] != each) for each in range(3)]
    assert chance_of_error(np.array([0.9, 0.09, 0.01]), 3) == pytest.approx(shares, abs=0.02)
