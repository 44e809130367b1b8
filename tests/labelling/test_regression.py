"""The formulas behind a predicted number, against slow versions and by simulation."""

import numpy as np
import pytest
import torch
from scipy import sparse
from scipy.optimize import approx_fprime
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import DotProduct, Matern, WhiteKernel

from latentune.labelling.heads.regression import process
from latentune.labelling.heads.regression.process import Kernel, Prior, Process, evaluated
from latentune.labelling.inference.errors import conformal_multiple, error_sizes
from latentune.labelling.inference.shares import Checks
from latentune.labelling.targets.number import Numbers
from latentune.labelling.warp import Warp

RANDOM = np.random.default_rng(0)
POINTS, PARAMETERS = RANDOM.normal(size=(60, 3)), RANDOM.normal(size=7) / 2
TARGETS = np.sin(POINTS[:, 0]) + POINTS[:, 1]
PRIOR = Prior(np.zeros(3), sparse.csr_array(np.eye(3)), np.array([1, 2, 0.5]), np.zeros((1, 3)))
KERNEL = Kernel.of(PARAMETERS, PRIOR)
SCALED = POINTS * np.sqrt(KERNEL.relevances)


def theirs(rows):
    covariance = KERNEL.linear * DotProduct(KERNEL.linear**-0.5) + KERNEL.curved * Matern(
        KERNEL.sharpness**-0.5, nu=2.5
    )
    return GaussianProcessRegressor(covariance + WhiteKernel(KERNEL.noise), optimizer=None).fit(
        SCALED[rows], TARGETS[rows]
    )


def test_the_evidence_its_gradient_and_the_left_out_errors():
    loss, gradient, errors = evaluated(PARAMETERS, POINTS, TARGETS, PRIOR)
    constant = len(POINTS) / 2 * np.log(2 * np.pi) - PARAMETERS @ PARAMETERS / 2
    assert loss + constant == pytest.approx(-theirs(slice(None)).log_marginal_likelihood())
    slow = approx_fprime(PARAMETERS, lambda each: evaluated(each, POINTS, TARGETS, PRIOR).loss, 1e-6)
    np.testing.assert_allclose(gradient, slow, atol=1e-3)
    mean, deviation = theirs(slice(1, None)).predict(SCALED[:1], return_std=True)
    assert errors[0] == pytest.approx((TARGETS[0] - mean.item()) / deviation.item())


@pytest.mark.parametrize(("centres", "tolerance"), [(50, 1e-6), (35, 0.05)])
def test_the_posterior_is_scikit_learns(centres, tolerance, monkeypatch):
    monkeypatch.setattr(process, "MOST_CENTRES", centres)
    fitted = Process.fit(torch.tensor(POINTS[:50]), torch.tensor(TARGETS[:50]), KERNEL)
    mean, variance = fitted.predict(torch.tensor(POINTS[50:]))
    expected = theirs(slice(50)).predict(SCALED[50:], return_std=True)
    assert len(fitted.centres) == centres
    assert np.abs(np.array([mean.numpy(), variance.sqrt().numpy()]) - expected).mean() < tolerance


@pytest.mark.parametrize("knee", [None, 1.0, 0.125])
def test_a_warp_can_be_undone_and_knows_its_slope(knee):
    warp = Warp.fit(np.exp(np.linspace(0, 5, 30)), knee)
    values = torch.linspace(-900, 900, 61, dtype=torch.float64)
    scores = warp.forward(values)
    np.testing.assert_allclose(warp.inverse(scores), values, atol=1e-9)
    np.testing.assert_allclose(warp.log_slopes(values).exp(), (warp.forward(values + 1e-5) - scores) / 1e-5, rtol=1e-4)


@pytest.mark.parametrize("count", [9, 15, 40])
def test_conformal_intervals_hold_nine_in_ten(count):
    scores = np.random.default_rng(count).random((2000, count))  # so that a multiple is its own coverage
    assert np.mean(list(map(conformal_multiple, scores))) == pytest.approx(0.9, abs=0.01)


def test_the_interval_of_the_rmse_holds_for_heavy_tails():
    errors = np.random.default_rng(0).standard_t(5, (400, 40))
    low, high = np.array([error_sizes(each, 0 * each)["rmse_interval"] for each in errors]).T
    assert np.mean((low < (5 / 3) ** 0.5) & (high > (5 / 3) ** 0.5)) > 0.94
    assert np.median(high / low) < 2.5


@pytest.mark.parametrize(("skew", "checks"), [(0.1, 10), (1.0, 30), (1.5, 100)])
def test_the_interval_of_the_mean_holds_for_skewed_values_and_biased_guesses(skew, checks):
    random, target = np.random.default_rng(0), Numbers((), None)
    rows = []
    for _ in range(400):
        known, noise = skew * random.normal(size=(2, 1000, 1)) * np.array([0.9, 0.44])[:, None, None]
        truth, guessed = np.exp(known + noise), 0.8 * np.exp(known)
        sample = Checks(guessed[:checks], truth[:checks])
        rows.append(target.totals(guessed[checks:], sample, sample, 0)[0] / truth[checks:].sum())
    estimate, low, high = np.array(rows).T
    assert np.mean((low < 1) & (high > 1)) > 0.93
    assert estimate.mean() == pytest.approx(1, abs=0.05)
    assert np.median(high - low) < skew


def test_left_out_errors_mend_the_variance_of_a_kernel_with_the_wrong_noise():
    points = torch.tensor(np.random.default_rng(1).normal(size=(500, 3)))
    targets = points[:, 0].sin() + torch.tensor(np.random.default_rng(2).normal(0, 0.5, 500))
    fitted = Process.fit(points[:300], targets[:300], KERNEL._replace(noise=0.03), is_tuned_on_all=False)
    mean, variance = fitted.predict(points[300:])
    assert float(((targets[300:] - mean).square() / variance).mean()) == pytest.approx(1, abs=0.3)
