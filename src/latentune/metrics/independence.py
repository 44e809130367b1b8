"""How far the codes depend on one another. These need no factors, and lower is better."""

import numpy as np
from numpy.typing import ArrayLike

from latentune.metrics.arrays import as_codes, binned, varying_codes, warn
from latentune.metrics.information import discrete_information

SMALLEST_EIGENVALUE = 1e-12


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
