"""The latent variable Bayes factor, log ∫ q(z|x) q(z|Q) / p(z) dz, for any exponential family."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus


@dataclass(frozen=True)
class ExponentialFamily:
    """Densities h(z) exp(θ·T(z) - A(θ)), independent over the d latent dimensions.

    Args:
        natural: Maps the usual parameters, each (..., d), to θ.
        log_normaliser: A, which maps θ to (..., d).

    Example:
        >>> poisson = lt.distributions.ExponentialFamily(natural=torch.log, log_normaliser=torch.exp)
        >>> poisson.natural(torch.ones(2))
        tensor([0., 0.])
    """

    natural: Callable[..., Tensor]
    log_normaliser: Callable[[Tensor], Tensor]


def _gaussian_natural(mean: Tensor, variance: Tensor) -> Tensor:
    return torch.stack([mean / variance, -0.5 / variance], dim=-1)


def _gaussian_log_normaliser(theta: Tensor) -> Tensor:
    linear, precision = theta[..., 0], -2 * theta[..., 1]
    return torch.where(precision <= 0, torch.inf, 0.5 * (linear.square() / precision - precision.log()))


GAUSSIAN = ExponentialFamily(_gaussian_natural, _gaussian_log_normaliser)
BERNOULLI = ExponentialFamily(torch.logit, softplus)
POISSON = ExponentialFamily(torch.log, torch.exp)


def log_bayes_factor(family: ExponentialFamily, item: Tensor, group: Tensor, prior: Tensor) -> Tensor:
    """The log Bayes factor for an item belonging to a group (the thesis's Proposition 1), summed over d: (...).

    Args:
        family: `GAUSSIAN`, `BERNOULLI`, `POISSON` or another `ExponentialFamily`.
        item: The natural parameters of q(z|x), from `family.natural`: (..., d), or (..., d, 2) for `GAUSSIAN`.
        group, prior: Those of q(z|Q) and of p(z), which broadcast with `item`.

    Example:
        >>> item, group, prior = lt.distributions.BERNOULLI.natural(torch.tensor([[0.9], [0.8], [0.5]]))
        >>> lt.distributions.log_bayes_factor(lt.distributions.BERNOULLI, item, group, prior).exp()
        tensor(1.4800)
    """
    normaliser = family.log_normaliser
    joint = normaliser(item + group - prior)
    return (joint - normaliser(item) - normaliser(group) + normaliser(prior)).sum(-1)
