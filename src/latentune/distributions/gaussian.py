"""Diagonal Gaussians."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class Gaussian:
    """A batch of diagonal Gaussians, indexed like a tensor, and held in float32 or wider.

    Args:
        mean: (..., d).
        variance: (..., d), above 0.

    Example:
        >>> lt.distributions.Gaussian(torch.zeros(5, 2), torch.ones(5, 2))[:3].sample().shape
        torch.Size([3, 2])
    """

    mean: Tensor
    variance: Tensor

    def __post_init__(self) -> None:
        for name in ("mean", "variance"):
            value = torch.as_tensor(getattr(self, name))
            object.__setattr__(self, name, value.to(torch.promote_types(value.dtype, torch.float32)))

    def __len__(self) -> int:
        return len(self.mean)

    def __getitem__(self, index: Any) -> "Gaussian":
        return Gaussian(self.mean[index], self.variance[index])

    @property
    def shape(self) -> torch.Size:
        return self.mean.shape

    def map(self, rearrange: Callable[[Tensor], Tensor]) -> "Gaussian":
        """Reshape, move or detach both parameters alike."""
        return Gaussian(rearrange(self.mean), rearrange(self.variance))

    @staticmethod
    def cat(parts: Sequence["Gaussian"], dim: int = 0) -> "Gaussian":
        return Gaussian(torch.cat([p.mean for p in parts], dim), torch.cat([p.variance for p in parts], dim))

    def capped(self) -> "Gaussian":
        """With variances of at most 1. An imported model's may be larger, where a Bayes factor can diverge."""
        return Gaussian(self.mean, self.variance.clamp(max=1))

    def sample(self) -> Tensor:
        """One reparameterised draw from each: (..., d)."""
        return self.mean + self.variance.sqrt() * torch.randn_like(self.mean)

    def log_density(self, z: Tensor) -> Tensor:
        """The log-density at `z`, for each dimension separately: (..., d)."""
        return -0.5 * ((z - self.mean).square() / self.variance + self.variance.log() + math.log(2 * math.pi))


def full_precision(like: Tensor) -> AbstractContextManager[Any]:
    """Turns mixed precision off: bf16 keeps three digits, too few to tell close posteriors apart."""
    return torch.autocast(like.device.type, enabled=False)


def kl_divergence(p: Gaussian, q: Gaussian) -> Tensor:
    """KL(p ‖ q) in nats, for each dimension separately: (..., d).

    Args:
        p, q: Gaussians (..., d), which broadcast together.

    Example:
        >>> p, q = lt.distributions.Gaussian([0.0], [1.0]), lt.distributions.Gaussian([2.0], [1.0])
        >>> lt.distributions.kl_divergence(p, q)
        tensor([2.])
    """
    log_ratio = p.variance.log() - q.variance.log()
    return 0.5 * ((p.variance + (p.mean - q.mean).square()) / q.variance - 1 - log_ratio)


def kl_to_prior(p: Gaussian) -> Tensor:
    """KL(p ‖ N(0, I)) in nats, for each dimension separately: (..., d).

    Args:
        p: Gaussians (..., d).

    Example:
        >>> lt.distributions.kl_to_prior(lt.distributions.Gaussian([0.0, 2.0], [1.0, 1.0]))
        tensor([0., 2.])
    """
    return 0.5 * (p.variance + p.mean.square() - 1 - p.variance.log())


def barycentre(members: Gaussian, weights: Tensor | None = None) -> Gaussian:
    """The 2-Wasserstein barycentre (thesis 4.4): the mean of the means and of the standard deviations.

    Args:
        members: Sets of S Gaussians (..., S, d). Each set gives one barycentre: (..., d).
        weights: (..., K, S), for K weighted barycentres of each set: (..., K, d). They need not sum to 1.

    Example:
        >>> lt.distributions.barycentre(lt.distributions.Gaussian([[0.0], [2.0]], [[1.0], [9.0]]))
        Gaussian(mean=tensor([1.]), variance=tensor([4.]))
    """
    deviation = members.variance.sqrt()
    if weights is None:
        return Gaussian(members.mean.mean(-2), deviation.mean(-2).square())
    with full_precision(deviation):
        weights = weights.to(deviation.dtype)
        weights = weights / weights.sum(-1, keepdim=True)
        return Gaussian(weights @ members.mean, (weights @ deviation).square())
