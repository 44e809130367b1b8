"""The five similarities between Gaussians of thesis 4.2. Larger is always more alike."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn.functional import normalize

from latentune.distributions.gaussian import Gaussian, full_precision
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
