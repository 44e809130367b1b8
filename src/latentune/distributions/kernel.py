"""The Bayes factor as a kernel for scikit-learn (thesis 3.3)."""

import numpy as np
import torch

from latentune.distributions import Gaussian, pairwise, similarity
from latentune.messages import LatentuneError


def bayes_factor_kernel(left: np.ndarray, right: np.ndarray, power: float | None = None) -> np.ndarray:
    """The Bayes factor between posteriors, as a kernel (N, M) for scikit-learn's `SVC(kernel=...)`.

    The Bayes factor B spans hundreds of orders of magnitude, so this is (B(p, q) / √(B(p, p) B(q, q)))^power.
    Both steps keep it positive semi-definite.

    Args:
        left, right: (N, 2d) and (M, 2d), a posterior a row: d means, then d variances.
        power: Acts as an RBF kernel's gamma. By default it is 1/d.

    Example:
        >>> lt.bayes_factor_kernel([[0, 0.5]], [[0, 0.5], [1, 0.5]]).round(2).tolist()
        [[1.0, 0.51]]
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
