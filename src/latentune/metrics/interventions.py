"""Metrics that hold one factor fixed and watch which codes keep still."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from latentune.data.sampling import FactorSampler
from latentune.metrics.arrays import as_rows, as_split, binned, varying_codes, warn
from latentune.metrics.predictors import fit_logistic

TRAINING_VOTES, TEST_VOTES = 10_000, 5_000
GROUP = 64
VOTES_AT_ONCE = 250
ACTIVE_DEVIATION = 0.05


def irs(codes: ArrayLike, factors: ArrayLike) -> float:
    """Interventional robustness (Suter et al., 2019): how little a code moves while its factor is held fixed.

    Args:
        codes, factors: (N, d) numbers from any model, and (N, K) the ground truth.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.irs(codes, factors)
        1.0
    """
    z, y = as_rows(codes, factors, discrete=False)
    z = z[:, varying_codes(z)]
    if not z.size:
        return 0.0
    reach = abs(z - z.mean(0)).max(0)
    deviations = []  # for each factor, how far each code strays while that factor is held fixed
    for bins in binned(y).T:
        groups = (z[bins == each] for each in np.unique(bins))
        deviations.append(np.mean([np.percentile(abs(g - g.mean(0)), 99, axis=0) for g in groups], 0))
    return float(np.average(1 - np.min(deviations, axis=0) / reach, weights=reach))


def factor_vae(
    codes: ArrayLike, factors: ArrayLike, test_codes: ArrayLike, test_factors: ArrayLike, seed: int = 0
) -> float:
    """How well the code that varies least in a group predicts the factor that it shares (Kim and Mnih, 2018).

    Args:
        codes, factors, test_codes, test_factors: As for `dci`.
        seed: Seeds the random groups.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.factor_vae(codes, factors, codes, factors)
        1.0
    """
    z, y, test_z, test_y = as_split(codes, factors, test_codes, test_factors)
    deviation = z.std(0, ddof=1)
    active = deviation >= ACTIVE_DEVIATION
    if not active.any():
        warn(f"No code has a standard deviation of {ACTIVE_DEVIATION}, so factor_vae is 0.")
        return 0.0
    random, tallies = np.random.default_rng(seed), []
    for rows, classes, votes in ((z, y, TRAINING_VOTES), (test_z, test_y, TEST_VOTES)):
        tally = np.zeros((active.sum(), y.shape[1]))
        for factor, groups in _groups(rows[:, active] / deviation[active], classes, votes, GROUP, random):
            np.add.at(tally, (groups.var(1).argmin(1), factor), 1)
        tallies.append(tally)
    training, test = tallies
    return float(np.take_along_axis(test, training.argmax(1)[:, None], 1).sum() / TEST_VOTES)


def beta_vae(
    codes: ArrayLike, factors: ArrayLike, test_codes: ArrayLike, test_factors: ArrayLike, seed: int = 0
) -> float:
    """How well the mean difference within pairs predicts the factor that they share (Higgins et al., 2017).

    Args:
        codes, factors, test_codes, test_factors: As for `dci`.
        seed: Seeds the random groups.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.beta_vae(codes, factors, codes, factors)
        1.0
    """
    z, y, test_z, test_y = as_split(codes, factors, test_codes, test_factors)
    if y.shape[1] == 1:
        warn("With one factor there is nothing to tell apart, so beta_vae is 1.")
        return 1.0
    random = np.random.default_rng(seed)
    fitted = fit_logistic(*_pair_differences(z, y, TRAINING_VOTES, random))
    return float(fitted.score(*_pair_differences(test_z, test_y, TEST_VOTES, random)))


def _pair_differences(
    codes: np.ndarray, factors: np.ndarray, votes: int, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Features (votes, d) and the shared factors (votes,). Each pair has its own value of that factor."""
    features, shared = [], []
    for factor, pairs in _groups(codes, factors, votes, 2, random, groups_a_vote=GROUP):
        features.append(abs(pairs[:, 0] - pairs[:, 1]).reshape(-1, GROUP, codes.shape[1]).mean(1))
        shared += [factor] * len(features[-1])
    return np.vstack(features), np.array(shared)


def _groups(
    codes: np.ndarray, factors: np.ndarray, votes: int, size: int, random: np.random.Generator, groups_a_vote: int = 1
) -> Iterator[tuple[int, np.ndarray]]:
    """Deals the votes evenly to the factors. Yields a factor, and codes (groups, size, d) that share it."""
    sampler, count = FactorSampler(factors, random), factors.shape[1]
    for factor in range(count):
        own = len(range(factor, votes, count))
        for start in range(0, own, VOTES_AT_ONCE):
            yield factor, codes[sampler.sharing(factor, min(VOTES_AT_ONCE, own - start) * groups_a_vote, size)]
