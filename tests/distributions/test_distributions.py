"""Each closed form against numerical integration or summation."""

import math
from typing import get_args

import numpy as np
import pytest
import torch
from scipy import integrate, optimize, stats
from torch.utils._python_dispatch import TorchDispatchMode

from latentune import distributions as d
from latentune.options import Similarity

SEEDS = range(25)


def gaussian(mean, variance, dtype=torch.float64):
    return d.Gaussian(torch.tensor(mean, dtype=dtype), torch.tensor(variance, dtype=dtype))


def log_normal(z, mean, variance):
    return -((z - mean) ** 2) / (2 * variance) - math.log(2 * math.pi * variance) / 2


def log_integral(log_density):
    """Finds the peak and its width by search, so nothing here knows a closed form."""
    peak = optimize.minimize_scalar(lambda z: -log_density(z), tol=1e-14).x
    top, width = log_density(peak), 1e-6
    while top - log_density(peak + width) < 40:
        width *= 2
    area, _ = integrate.quad(
        lambda z: math.exp(log_density(z) - top), peak - 2 * width, peak + 2 * width, points=[peak]
    )
    return top + math.log(area)


def random_pair(seed, largest_exponent):
    """Two Gaussians in 3 dimensions, with variances from 1e-6 up. The values are exact in float32."""
    random = np.random.default_rng(seed)
    variances = 10 ** random.uniform(-6, largest_exponent, (2, 3))
    means = random.normal(size=3) + random.normal(size=(2, 3)) * np.sqrt(variances.sum(0)) * 2
    return [values.astype(np.float32).tolist() for values in (means[0], variances[0], means[1], variances[1])]


def integrated_bayes_factor(m1, s, m2, t):
    return log_integral(lambda z: log_normal(z, m1, s) + log_normal(z, m2, t) - log_normal(z, 0, 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_bhattacharyya(seed):
    m1, s, m2, t = pair = random_pair(seed, 4)
    expected = sum(
        log_integral(lambda z, a=a: (log_normal(z, *a[:2]) + log_normal(z, *a[2:])) / 2)
        for a in zip(*pair, strict=True)
    )
    for dtype, tolerance in ((torch.float64, 1e-6), (torch.float32, 1e-4)):
        p, q = gaussian(m1, s, dtype), gaussian(m2, t, dtype)
        assert d.similarity("logbc", p, q).item() == pytest.approx(expected, abs=tolerance)
        assert d.similarity("bc", p, q).item() == pytest.approx(math.exp(expected), rel=tolerance)


@pytest.mark.parametrize("seed", SEEDS)
def test_bayes_factor(seed):
    m1, s, m2, t = pair = random_pair(seed, 0)
    expected = sum(integrated_bayes_factor(*each) for each in zip(*pair, strict=True))
    for dtype, tolerance in ((torch.float64, 1e-6), (torch.float32, 1e-4)):
        score = d.similarity("lvbf", gaussian(m1, s, dtype), gaussian(m2, t, dtype))
        assert score.item() == pytest.approx(expected, abs=tolerance)
    natural = [d.GAUSSIAN.natural(g.mean, g.variance) for g in (gaussian(m1, s), gaussian(m2, t), gaussian(0, 1))]
    assert d.log_bayes_factor(d.GAUSSIAN, *natural).item() == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("seed", SEEDS)
def test_bayes_factor_near_and_past_its_edge(seed):
    random = np.random.default_rng(seed)
    s, margin, (m1, m2) = random.uniform(1.2, 5), 10 ** random.uniform(-4, -1), random.normal(size=2) / 10
    inside, outside = ((s - gap) / (s - 1) for gap in (margin, -margin))  # s + t - st = gap
    p = gaussian([m1], [s])
    expected = integrated_bayes_factor(m1, s, m2, inside)
    assert d.similarity("lvbf", p, gaussian([m2], [inside])).item() == pytest.approx(expected, rel=1e-5)
    assert d.similarity("lvbf", p, gaussian([m2], [outside])).item() == math.inf


def test_bayes_factor_is_infinite_on_its_edge_and_zero_against_the_prior():
    assert d.similarity("lvbf", gaussian([0, 1], [2, 0.5]), gaussian([0, 1], [2, 0.5])).item() == math.inf
    assert d.similarity("lvbf", gaussian([3], [1e-6]), gaussian([0], [1])).item() == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("seed", SEEDS)
def test_kl(seed):
    m1, s, m2, t = random_pair(seed, 4)

    def integrated(mean, variance, *other):
        def integrand(u):
            z = mean + u * math.sqrt(variance)
            return stats.norm.pdf(u) * (log_normal(z, mean, variance) - log_normal(z, *other))

        return integrate.quad(integrand, -12, 12)[0]

    p = gaussian(m1, s)
    assert d.kl_divergence(p, gaussian(m2, t))[0].item() == pytest.approx(integrated(m1[0], s[0], m2[0], t[0]))
    assert d.kl_to_prior(p)[0].item() == pytest.approx(integrated(m1[0], s[0], 0, 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_mean_similarities(seed):
    m1, s, m2, t = random_pair(seed, 4)
    p, q = gaussian(m1, s), gaussian(m2, t)
    assert d.similarity("med", p, q).item() == pytest.approx(-(math.dist(m1, m2) ** 2))
    assert d.similarity("mcs", p, q).item() == pytest.approx(np.dot(m1, m2) / math.hypot(*m1) / math.hypot(*m2))


@pytest.mark.parametrize("seed", SEEDS)
def test_barycentre_averages_quantiles(seed):
    """In one dimension, the Wasserstein barycentre's quantile function is the mean of its members'."""
    means, variances, *_ = random_pair(seed, 4)
    members = gaussian(means, variances)[:, None]
    weights = np.random.default_rng(seed).random(3)
    levels = np.linspace(0.01, 0.99, 9)
    quantiles = stats.norm.ppf(levels[:, None], means, np.sqrt(variances))
    for given, used in ((None, None), (torch.tensor(weights[None]), weights)):
        centre = d.barycentre(members, given)
        found = stats.norm.ppf(levels, centre.mean.item(), centre.variance.sqrt().item())
        np.testing.assert_allclose(found, np.average(quantiles, 1, used), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("family", "law", "outcomes", "largest"),
    [(d.BERNOULLI, stats.bernoulli, 2, 0.99), (d.POISSON, stats.poisson, 900, 2)],
)
def test_proposition_1_for_discrete_posteriors(seed, family, law, outcomes, largest):
    item, group, prior = parameters = np.random.default_rng(seed).uniform(0.02, largest, (3, 4))
    z = np.arange(outcomes)[:, None]
    expected = np.log(np.exp(law.logpmf(z, item) + law.logpmf(z, group) - law.logpmf(z, prior)).sum(0)).sum()
    assert d.log_bayes_factor(family, *family.natural(torch.tensor(parameters))).item() == pytest.approx(expected)


def random_batch(*shape, seed=0):
    generator = torch.Generator().manual_seed(seed)
    return d.Gaussian(torch.randn(shape, generator=generator) / 2, torch.rand(shape, generator=generator) * 0.6 + 0.3)


def test_monte_carlo_converges_to_the_closed_form():
    p, q = random_batch(4, 3), random_batch(5, 3, seed=1)
    noise = torch.randn(100_000, 3, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(d.sampled_log_bayes_factor(p, q, noise), d.pairwise("lvbf", p, q), atol=0.02, rtol=0)


@pytest.mark.parametrize("name", get_args(Similarity))
def test_pairwise_equals_each_pair_apart(name, monkeypatch):
    monkeypatch.setitem(d.pairwise.__globals__, "CPU_BLOCK", 50)
    p, q = random_batch(2, 5, 4), random_batch(2, 7, 4, seed=1)
    scores = d.pairwise(name, p, q)
    for b, i, j in np.ndindex(2, 5, 7):
        torch.testing.assert_close(scores[b, i, j], d.similarity(name, p[b, i], q[b, j]))


@pytest.mark.parametrize("name", get_args(Similarity))
def test_float32_under_mixed_precision(name):
    p = random_batch(6, 8).map(torch.Tensor.bfloat16)
    with torch.autocast("cpu", torch.bfloat16):
        scores = d.pairwise(name, p, d.barycentre(p, torch.eye(6) + 0.3))
    assert scores.dtype == torch.float32
    assert torch.equal(scores, d.pairwise(name, p, d.barycentre(p, torch.eye(6) + 0.3)))


def test_pairwise_holds_nothing_larger_than_its_result():
    sizes = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            result = operation(*args, **(kwargs or {}))
            sizes.append(result.numel() if torch.is_tensor(result) else 0)
            return result

    p = random_batch(600, 64)
    with Watch():
        d.pairwise("logbc", p, p)
    assert max(sizes) == 600 * 600
