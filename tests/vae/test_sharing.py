"""The mask and the averages, worked by hand."""

import math

import pytest
import torch

from latentune.distributions import Gaussian
from latentune.vae.pairs.adaptive import Sharing

# KL(first ‖ second) by dimension: 1/2 (1/2 + 1/2 - 1 + log 2), 9/2, 0 and 1/2 (4 + 1 - 1 - log 4).
MEANS = [[[0.0, 0.0, 1.0, 2.0]], [[1.0, 3.0, 1.0, 2.5]]]
VARIANCES = [[[1.0, 1.0, 0.5, 1.0]], [[2.0, 1.0, 0.5, 0.25]]]
PAIR = Gaussian(torch.tensor(MEANS), torch.tensor(VARIANCES))
TWINS = PAIR[[0, 0]]


def assert_close(actual, expected):
    torch.testing.assert_close(actual.flatten(0, -2).squeeze(0), torch.tensor(expected))


def test_divergences():
    assert_close(Sharing().divergences(PAIR), [math.log(2) / 2, 4.5, 0, 2 - math.log(2)])
    assert_close(Sharing(divergence="symmetric").divergences(PAIR), [0.5, 4.5, 0, 0.875])


@pytest.mark.parametrize(
    ("k", "shared"),
    [(None, [1, 0, 1, 1]), (0, [1, 1, 1, 1]), (1, [1, 0, 1, 1]), (2, [1, 0, 1, 0]), (3, [0, 0, 1, 0]), (4, [0] * 4)],
)
def test_the_mask(k, shared):
    k = None if k is None else torch.tensor([k])
    assert Sharing().shared(PAIR, k)[0].tolist() == shared
    assert Sharing().shared(TWINS, k).all()


def test_each_pair_has_its_own_threshold():
    gaps = torch.tensor([[0.0, 0.07, 0.08, 0.1], [5.0, 7.0, 8.0, 10.0]])  # thresholds at 0.0707 and 7.9
    pairs = Gaussian(torch.stack([gaps * 0, gaps]), torch.ones(2, 2, 4))
    assert Sharing().shared(pairs).tolist() == [[1, 1, 0, 0], [1, 1, 0, 0]]


def test_gvae_takes_the_mean_of_means_and_variances():
    shared = Sharing("gvae")(PAIR)
    assert_close(shared.mean, [[0.5, 0, 1, 2.25], [0.5, 3, 1, 2.25]])
    assert_close(shared.variance, [[1.5, 1, 0.5, 0.625], [1.5, 1, 0.5, 0.625]])


def test_mlvae_takes_the_product():
    shared = Sharing("mlvae")(PAIR)
    assert_close(shared.mean, [[1 / 3, 0, 1, 2.4], [1 / 3, 3, 1, 2.4]])
    assert_close(shared.variance, [[2 / 3, 1, 0.25, 0.2], [2 / 3, 1, 0.25, 0.2]])


@pytest.mark.parametrize("rule", ["hard", "soft"])
@pytest.mark.parametrize(("aggregate", "narrowing"), [("gvae", 1), ("mlvae", 2)])
def test_identical_posteriors_and_k_at_the_top(aggregate, narrowing, rule):
    sharing = Sharing(aggregate, rule=rule)
    torch.testing.assert_close(vars(sharing(TWINS)), {"mean": TWINS.mean, "variance": TWINS.variance / narrowing})
    torch.testing.assert_close(vars(sharing(PAIR, torch.tensor([4]))), vars(PAIR))


def test_the_soft_rule_leaves_part_of_a_difference():
    pair = Gaussian(torch.tensor([[[0.0, 0.0, 0.0]], [[0.4, 2.0, 4.0]]]), torch.ones(2, 1, 3))
    assert_close(Sharing(rule="soft")(pair).mean, [[0.18, 0.5, 0], [0.22, 1.5, 4]])


@pytest.mark.parametrize("rule", ["hard", "soft"])
def test_the_mask_carries_no_gradient(rule):
    mean, sharing = PAIR.mean.clone().requires_grad_(), Sharing(rule=rule)
    sharing(Gaussian(mean, PAIR.variance)).mean[0].sum().backward()
    half = sharing.weights(PAIR) / 2
    torch.testing.assert_close(mean.grad, torch.stack([1 - half, half]))
