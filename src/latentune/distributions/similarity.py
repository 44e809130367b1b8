"""The five similarities between Gaussians of thesis 4.2, and other forms of the last. Larger is always more alike."""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from latentune.distributions.gaussian import Gaussian, full_precision
from latentune.messages import LatentuneError
from latentune.options import Similarity, check_choice

Closeness = Callable[[Gaussian, Gaussian], Tensor]

# Numbers in one intermediate tensor: on a CPU, few enough to stay in the cache.
CPU_BLOCK, ACCELERATOR_BLOCK = 2**18, 2**25


def log_bhattacharyya(p: Gaussian, q: Gaussian) -> Tensor:
    total = p.variance + q.variance
    joint = ((p.mean - q.mean).square() / total + 2 * total.log()).sum(-1)
    return 0.25 * ((2 * p.variance).log().sum(-1) + (2 * q.variance).log().sum(-1) - joint)


def bhattacharyya(p: Gaussian, q: Gaussian) -> Tensor:
    return log_bhattacharyya(p, q).exp()


def mean_euclidean(p: Gaussian, q: Gaussian) -> Tensor:
    return -(p.mean - q.mean).square().sum(-1)


def mean_cosine(p: Gaussian, q: Gaussian) -> Tensor:
    return (normalize(p.mean, dim=-1) * normalize(q.mean, dim=-1)).sum(-1)


def latent_bayes_factor(p: Gaussian, q: Gaussian) -> Tensor:
    """log ∫ p q / N(0, I) (Corollary 1). It is +inf where the integral diverges, at s + t - st ≤ 0."""
    s, t = p.variance, q.variance
    spread = s + t * (1 - s)
    exponent = p.mean.square() * t + q.mean.square() * s - (p.mean - q.mean).square()
    score = 0.5 * (exponent / spread - spread.log()).sum(-1)
    return torch.where(spread.amin(-1) <= 0, torch.inf, score)


SIMILARITIES: dict[str, Closeness] = {
    "bc": bhattacharyya,
    "logbc": log_bhattacharyya,
    "med": mean_euclidean,
    "mcs": mean_cosine,
    "lvbf": latent_bayes_factor,
}


def similarity(name: Similarity, p: Gaussian, q: Gaussian) -> Tensor:
    """The similarity of each Gaussian of `p` to its counterpart in `q`: (...). Larger is more alike.

    Args:
        name: "bc" or "logbc" (Bhattacharyya), "med" or "mcs" (the means' distance or cosine), "lvbf" (Bayes factor).
        p, q: Gaussians (..., d), which broadcast together.

    Example:
        >>> p, q = lt.distributions.Gaussian([0.0], [1.0]), lt.distributions.Gaussian([2.0], [1.0])
        >>> lt.distributions.similarity("logbc", p, q)
        tensor(-0.5000)
    """
    check_choice("similarity", name, Similarity)
    with full_precision(p.mean):
        return SIMILARITIES[name](p, q)


def pairwise(name: Similarity, p: Gaussian, q: Gaussian) -> Tensor:
    """The similarity of every Gaussian of `p` to every one of `q`: (..., N, M).

    Args:
        name: As for `similarity`.
        p, q: Gaussians (..., N, d) and (..., M, d).

    Example:
        >>> p = lt.distributions.Gaussian([[0.0], [2.0]], [[1.0], [1.0]])
        >>> lt.distributions.pairwise("bc", p[:1], p)
        tensor([[1.0000, 0.6065]])
    """
    return in_blocks(lambda a, b: similarity(name, a, b), p, q)


def in_blocks(closeness: Closeness, p: Gaussian, q: Gaussian) -> Tensor:
    """`pairwise` for any broadcasting function, without ever holding an (N, M, d) tensor."""
    if torch.compiler.is_compiling():  # a loop would fix N in an exported graph
        return closeness(p[..., :, None, :], q[..., None, :, :])
    batch = torch.broadcast_shapes(p.shape[:-2], q.shape[:-2])
    (n, d), m = p.shape[-2:], q.shape[-2]
    block = CPU_BLOCK if p.mean.device.type == "cpu" else ACCELERATOR_BLOCK
    pairs = max(1, block // max(1, batch.numel() * d))
    columns = max(1, min(m, pairs))
    rows = max(1, pairs // columns)
    scores = p.mean.new_empty(*batch, n, m)
    for i in range(0, n, rows):
        for j in range(0, m, columns):
            scores[..., i : i + rows, j : j + columns] = closeness(
                p[..., i : i + rows, None, :], q[..., None, j : j + columns, :]
            )
    return scores


def sampled_log_bayes_factor(items: Gaussian, groups: Gaussian, noise: Tensor) -> Tensor:
    """A Monte Carlo estimate (thesis 3.2) of the log Bayes factor of every item with every group: (..., N, M).

    Args:
        items, groups: Gaussians (..., N, d) and (..., M, d).
        noise: (draws, d) standard normal numbers.

    Example:
        >>> p = lt.distributions.Gaussian(torch.zeros(3, 2), torch.full((3, 2), 0.5))
        >>> lt.distributions.sampled_log_bayes_factor(p, p[:2], torch.randn(32, 2)).shape
        torch.Size([3, 2])
    """
    with full_precision(items.mean):
        z = (items.mean[..., None, :] + items.variance.sqrt()[..., None, :] * noise).flatten(-3, -2)
        precision = 1 / groups.variance
        # log q(z|Q) - log p(z), multiplied out so that no (N, draws, M, d) tensor is needed.
        constant = (groups.mean.square() * precision + groups.variance.log()).sum(-1)[..., None, :]
        log_ratio = z @ (groups.mean * precision).mT + 0.5 * (z.square() @ (1 - precision).mT - constant)
        return log_ratio.unflatten(-2, (-1, len(noise))).logsumexp(-2) - math.log(len(noise))


def bayes_factor_kernel(left: np.ndarray, right: np.ndarray, power: float | None = None) -> np.ndarray:
    """The Bayes factor between posteriors, as a kernel (N, M) for scikit-learn's `SVC(kernel=...)` (thesis 3.3).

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
