"""The Bayes factor as a kernel for scikit-learn (thesis 3.3)."""

import numpy as np
import torch

from latentune.distributions import Gaussian, pairwise, similarity
from latentune.errors import LatentuneError


def bayes_factor_kernel(left: np.ndarray, right: np.ndarray, power: float | None = None) -> np.ndarray:
    """For `SVC(kernel=...)`. A row is a posterior, means then variances: (N, 2d), (M, 2d) -> (N, M).

    The Bayes factor B spans hundreds of orders of magnitude, so this is (B(p, q) / √(B(p, p) B(q, q)))^power.
    Both steps keep it positive semi-definite. `power` is 1/d unless given; it acts as an RBF's gamma.
    """
    p, q = _posteriors(left), _posteriors(right)
    own_p, own_q = (similarity("lvbf", each, each) for each in (p, q))
    log_kernel = pairwise("lvbf", p, q) - (own_p[:, None] + own_q) / 2
    return (log_kernel * (1 / p.shape[1] if power is None else power)).exp().numpy()


def _posteriors(rows: np.ndarray) -> Gaussian:
    rows = np.asarray(rows, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] % 2 or not (rows[:, rows.shape[1] // 2 :] > 0).all():
        raise LatentuneError(
            "Each row must be d means, then d variances above 0: numpy.hstack([embedding.mean, embedding.variance])."
        )
    return Gaussian(*torch.tensor(rows).chunk(2, 1)).capped()
