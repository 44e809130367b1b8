"""CorrVAE (thesis chapter 5): the affine map that gives the aggregate posterior the prior's moments."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import torch
from torch import Tensor

from latentune.distributions import Gaussian
from latentune.vae.training import ranks

# An eigenvalue this far below the largest is rounding error, which whitening must not blow up.
SMALLEST_EIGENVALUE = 1e-10


@dataclass(frozen=True)
class Moments:
    """The moments of a set of posteriors, in float64. Adding two gives those of the union of their sets."""

    count: int
    centre: Tensor  # (d,) the mean of the means
    scatter: Tensor  # (d, d) the sum of outer products of the centred means
    variance_sum: Tensor  # (d,)

    @staticmethod
    def of(chunks: Iterable[Gaussian]) -> "Moments":
        return reduce(Moments.__add__, map(Moments._of_chunk, chunks))

    @staticmethod
    def _of_chunk(chunk: Gaussian) -> "Moments":
        mean, variance = chunk.mean.cpu().double(), chunk.variance.cpu().double()
        centred = mean - mean.mean(0)
        return Moments(len(mean), mean.mean(0), centred.T @ centred, variance.sum(0))

    def __add__(self, other: "Moments") -> "Moments":
        count, gap = self.count + other.count, other.centre - self.centre
        scatter = self.scatter + other.scatter + gap.outer(gap) * (self.count * other.count / count)
        centre = self.centre + gap * (other.count / count)
        return Moments(count, centre, scatter, self.variance_sum + other.variance_sum)

    def over_ranks(self) -> "Moments":
        """Of every rank's posteriors together. Each rank adds them in one order, so all get the same bits."""
        parts = map(ranks.stacked, (torch.tensor(self.count), self.centre, self.scatter, self.variance_sum))
        return reduce(Moments.__add__, (Moments(int(count), *rest) for count, *rest in zip(*parts, strict=True)))

    @property
    def covariance_of_means(self) -> Tensor:
        return self.scatter / self.count

    @property
    def aggregate_covariance(self) -> Tensor:
        """Equation 5.2."""
        return (self.scatter + self.variance_sum.diag()) / self.count

    def kl_gain(self) -> float:
        """KL(N(μ, Σagg) ‖ N(0, I)), which is just what whitening takes off the mean KL."""
        values = _eigen(self.aggregate_covariance)[0]
        return float((values - 1 - values.log()).sum() + self.centre.square().sum()) / 2

    def whitening(self) -> Tensor:
        """A = Σagg^(-1/2), the whitening that moves the axes least: (d, d)."""
        values, vectors = _eigen(self.aggregate_covariance)
        return (vectors * values.rsqrt()) @ vectors.T


def _eigen(covariance: Tensor) -> tuple[Tensor, Tensor]:
    values, vectors = torch.linalg.eigh(covariance)
    return values.clamp(min=SMALLEST_EIGENVALUE * values[-1]), vectors
