"""The latent variable Bayes factor, log ∫ q(z|x) q(z|Q) / p(z) dz, beyond its Gaussian closed form."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus

from latentune.distributions.gaussian import Gaussian, full_precision


@dataclass(frozen=True)
class ExponentialFamily:
    """Densities h(z) exp(θ·T(z) - A(θ)), independent over the d latent dimensions.

    `natural` maps the usual parameters, each (..., d), to θ; `log_normaliser` is A, from θ to (..., d).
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
    """Proposition 1, from three natural parameters that broadcast; summed over d: (...)."""
    normaliser = family.log_normaliser
    joint = normaliser(item + group - prior)
    return (joint - normaliser(item) - normaliser(group) + normaliser(prior)).sum(-1)


def sampled_log_bayes_factor(items: Gaussian, groups: Gaussian, noise: Tensor) -> Tensor:
    """The Monte Carlo estimate of thesis 3.2, all against all: (..., N, d), (..., M, d) -> (..., N, M).

    `noise` (draws, d) holds standard normal numbers.
    """
    with full_precision(items.mean):
        z = (items.mean[..., None, :] + items.variance.sqrt()[..., None, :] * noise).flatten(-3, -2)
        precision = 1 / groups.variance
        # log q(z|Q) - log p(z), multiplied out so that no (N, draws, M, d) tensor is needed.
        constant = (groups.mean.square() * precision + groups.variance.log()).sum(-1)[..., None, :]
        log_ratio = z @ (groups.mean * precision).mT + 0.5 * (z.square() @ (1 - precision).mT - constant)
        return log_ratio.unflatten(-2, (-1, len(noise))).logsumexp(-2) - math.log(len(noise))
