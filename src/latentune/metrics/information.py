"""Metrics on the information that codes share with the factors, and with one another."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import entropy

from latentune.messages import LatentuneError
from latentune.metrics.arrays import as_codes, as_matrix, as_rows, binned, top_two_gap, varying_codes, warn

ROUNDING_ERROR = 1e-12
SMALLEST_EIGENVALUE = 1e-12


def discrete_information(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Between each column of `left` (N, a) and of `right` (N, b), both numbered from 0: (a, b)."""
    joint = np.array([[entropy(np.bincount(x * (y.max() + 1) + y)) for y in right.T] for x in left.T])
    information = _entropies(left)[:, None] + _entropies(right) - joint
    return np.where(information > ROUNDING_ERROR, information, 0)


def _entropies(columns: np.ndarray) -> np.ndarray:
    return np.array([entropy(np.bincount(column)) for column in columns.T])


def shares_told_by_codes(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Of the entropy of each factor in `y` (N, K), the share that each binned code in `z` (N, d) holds: (d, K)."""
    return discrete_information(binned(z), y) / _entropies(y)


def shares_told_by_states(states: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The same for each group's `states` (N, G), corrected for chance: (G, K)."""
    states = np.stack([np.unique(column, return_inverse=True)[1] for column in states.T], 1)
    chance = discrete_information(np.random.default_rng(0).permutation(states), y)
    return (discrete_information(states, y) - chance) / np.maximum(_entropies(y) - chance, ROUNDING_ERROR)


def mutual_information(codes: ArrayLike, factors: ArrayLike) -> np.ndarray:
    """The mutual information of each code, cut into 20 equal bins, with each factor that varies, in nats: (d, K).

    Args:
        codes, factors: (N, d) numbers from any model, and (N, K) the ground truth.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.mutual_information(codes, factors).round(2).tolist()
        [[0.69, 0.0], [0.0, 0.69]]
    """
    z, y = as_rows(codes, factors)
    return discrete_information(binned(z), y)


def mig(codes: ArrayLike, factors: ArrayLike) -> float:
    """Mutual information gap (Chen et al., 2018): the best code's lead over the next, over the factor's entropy.

    Args:
        codes, factors: (N, d) numbers from any model, and (N, K) the ground truth.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> round(lt.metrics.mig(codes, factors), 2)
        1.0
    """
    return float(np.mean(top_two_gap(shares_told_by_codes(*as_rows(codes, factors)))))


def group_mig(codes: ArrayLike, factors: ArrayLike, states: ArrayLike | None = None) -> float:
    """`mig`, where a group of axes counts as one code, whose value is its state. With no groups, it is `mig`.

    Many states seem to tell of any factor. So what they tell of shuffled rows is taken off both their information
    and the factor's entropy, as in the adjusted mutual information (Vinh et al., 2010).

    Args:
        codes, factors: (N, d) the axes that are in no group, of which there may be none, and (N, K) the ground truth.
        states: (N, G) whole numbers: each item's state in each group, as in `Embedding.state`.

    Example:
        >>> factors = np.arange(1000) % 100
        >>> round(lt.metrics.group_mig(np.empty((1000, 0)), factors, states=factors * 7 % 100), 2)
        1.0
    """
    if states is None:
        return mig(codes, factors)
    groups = as_matrix(states, "states")
    if len(groups) != len(np.asarray(codes)):
        raise LatentuneError("The codes and the states must both have one row an item.")
    z, y = as_rows(np.column_stack([groups, np.asarray(codes)]), factors)
    groups, z = np.hsplit(z, [groups.shape[1]])
    shares = shares_told_by_states(groups, y)
    if z.shape[1]:
        shares = np.vstack([shares, shares_told_by_codes(z, y)])
    return float(np.mean(top_two_gap(shares)))


def modularity(codes: ArrayLike, factors: ArrayLike) -> float:
    """How far each code informs on one factor only (Ridgeway and Mozer, 2018). An uninformative code scores 0.

    Args:
        codes, factors: (N, d) numbers from any model, and (N, K) the ground truth.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> round(lt.metrics.modularity(codes, factors), 2)
        1.0
    """
    squared = mutual_information(codes, factors) ** 2
    best, rivals = squared.max(1), squared.shape[1] - 1
    if not rivals:
        warn("With one factor, every informative code is perfectly modular.")
    leak = (squared.sum(1) - best) / (max(rivals, 1) * np.where(best > 0, best, 1))
    return float(np.mean((1 - leak) * (best > 0)))


def gaussian_tc(codes: ArrayLike) -> float:
    """The total correlation of a Gaussian fitted to the codes that are not constant, in nats. Lower is better.

    Args:
        codes: (N, d) numbers from any model.

    Example:
        >>> round(lt.metrics.gaussian_tc(np.tile([[0, 0], [1, 1], [1, 0]], (400, 1))), 2)
        0.14
    """
    z = as_codes(codes)
    z = z[:, varying_codes(z)]
    if z.shape[1] < 2:
        return 0.0
    eigenvalues = np.linalg.eigvalsh(np.corrcoef(z, rowvar=False))
    if eigenvalues[0] < SMALLEST_EIGENVALUE:
        warn("Some codes are duplicates or mixtures of others, so gaussian_tc is infinite. Each counts 13.8 nats.")
    return float(max(0, -np.log(eigenvalues.clip(min=SMALLEST_EIGENVALUE)).sum() / 2))


def mi_score(codes: ArrayLike) -> float:
    """The mean mutual information between distinct pairs of binned codes, in nats. Lower is better.

    Args:
        codes: (N, d) numbers from any model.

    Example:
        >>> round(lt.metrics.mi_score(np.tile([[0, 0], [1, 1]], (500, 1))), 2)
        0.69
    """
    bins = binned(as_codes(codes))
    pairs = discrete_information(bins, bins)[np.triu_indices(bins.shape[1], 1)]
    return float(pairs.mean()) if len(pairs) else 0.0
