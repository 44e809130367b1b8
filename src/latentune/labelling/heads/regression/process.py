"""Gaussian process regression with automatic relevance determination (Rasmussen and Williams, 2006).

The kernel is a constant, plus a linear part, plus a Matérn 5/2 part. Those weigh each coordinate by its relevance.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.optimize import minimize
from torch import Tensor

from latentune.store.contents import Part

#: The mean and deviation of the normal priors on the logs of a `Kernel`'s first four fields, for targets of variance 1.
PRIOR_MEANS, PRIOR_DEVIATIONS = np.array([-0.5, -0.5, -0.8, -2.0]), np.array([1.5, 1.5, 1.75, 2.0])
FARTHEST, ITERATIONS = 6, 20
#: In deviations of a leave-one-out prediction.
OUTLYING = 4.5
JITTER, TINY = 1e-6, 1e-12
#: More centres follow many labels more closely, at a cost that grows with their square.
MOST_CENTRES = 768


class Prior(NamedTuple):
    """The log relevances (D,) are the `offsets` (D,) plus the `design` (D, P) times P standard normal parameters.

    They are then scaled, so that coordinates with these `variances` (D,) have a total variance of 1. The search for
    the parameters begins at the best of the `starts` (S, P).
    """

    offsets: np.ndarray
    design: sparse.csr_array
    variances: np.ndarray
    starts: np.ndarray


class Kernel(NamedTuple):
    """The variances of its `linear` and `curved` parts, a factor on squared distances, and the `noise`'s variance."""

    linear: float
    curved: float
    sharpness: float
    noise: float
    relevances: np.ndarray

    @classmethod
    def of(cls, parameters: np.ndarray, prior: Prior) -> Self:
        linear, curved, sharpness, noise = np.exp(PRIOR_MEANS + PRIOR_DEVIATIONS * parameters[:4]).tolist()
        logs = prior.offsets + prior.design @ parameters[4:]
        relevances = np.exp(logs - logs.max())
        return cls(linear, curved, sharpness, noise + JITTER, relevances / (relevances @ prior.variances + 1e-300))


class Evaluation(NamedTuple):
    """The negative log posterior of some parameters, its gradient, and the leave-one-out errors (n,) in deviations."""

    loss: float
    gradient: np.ndarray
    errors: np.ndarray


def evaluated(parameters: np.ndarray, points: np.ndarray, targets: np.ndarray, prior: Prior) -> Evaluation:
    """For `points` (n, D) with `targets` (n,)."""
    linear, curved, sharpness, noise, relevances = Kernel.of(parameters, prior)
    products = (points * relevances) @ points.T
    lengths = products.diagonal()
    squares = sharpness * (lengths[:, None] + lengths - 2 * products).clip(min=0)
    distances = np.sqrt(5 * squares)
    decay = np.exp(-distances)
    likeness = (1 + distances + 5 / 3 * squares) * decay
    identity = np.eye(len(points))
    factor = cho_factor(1 + linear * products + curved * likeness + noise * identity, check_finite=False)
    inverse = cho_solve(factor, identity, check_finite=False)
    weights = inverse @ targets
    loss = targets @ weights / 2 + np.log(factor[0].diagonal()).sum() + parameters @ parameters / 2

    by_covariance = (inverse - np.outer(weights, weights)) / 2
    by_squares = -5 / 6 * curved * by_covariance * (1 + distances) * decay
    by_products = linear * by_covariance + 2 * sharpness * (np.diag(by_squares.sum(1)) - by_squares)
    by_relevances = (by_products @ points * points).sum(0) * relevances
    by_logs = by_relevances - by_relevances.sum() * relevances * prior.variances
    by_fields = [
        linear * np.vdot(by_covariance, products),
        curved * np.vdot(by_covariance, likeness),
        np.vdot(by_squares, squares),
        (noise - JITTER) * by_covariance.trace(),
    ]
    gradient = np.append(PRIOR_DEVIATIONS * by_fields, by_logs @ prior.design) + parameters
    return Evaluation(float(loss), gradient, weights / np.sqrt(inverse.diagonal()))


@dataclass(frozen=True, eq=False)
class Tuning:
    """Finds the kernel that is likeliest under the `prior`, for `points` (n, D) with `targets` (n,)."""

    points: np.ndarray
    targets: np.ndarray
    prior: Prior

    @cached_property
    def _start(self) -> tuple[np.ndarray, Evaluation]:
        starts = np.pad(np.unique(self.prior.starts, axis=0), ((0, 0), (4, 0)))
        tried = [(each, evaluated(each, self.points, self.targets, self.prior)) for each in starts]
        return min(tried, key=lambda each: each[1].loss)

    @cached_property
    def _parameters(self) -> np.ndarray:
        return minimize(
            lambda parameters: evaluated(parameters, self.points, self.targets, self.prior)[:2],
            self._start[0],
            jac=True,
            bounds=[(-FARTHEST, FARTHEST)] * len(self._start[0]),
            options={"maxiter": ITERATIONS, "ftol": 1e-4},
        ).x

    @property
    def kernel(self) -> Kernel:
        return Kernel.of(self._parameters, self.prior)

    @cached_property
    def result(self) -> Evaluation:
        return evaluated(self._parameters, self.points, self.targets, self.prior)

    def are_outliers(self) -> np.ndarray:
        """(n,): the others miss it by far. The untuned kernel judges too, since tuning can bend to a wrong label."""
        untuned = abs(self._start[1].errors)
        usual = max(np.median(untuned) / 0.674, 1)  # their deviation, as a normal distribution has it
        return (abs(self.result.errors) > OUTLYING) | (untuned > OUTLYING * usual)


class Process(Part):
    """The posterior, through m `centres`. It is exact while those are all the examples.

    It is in double precision, since a close fit is a small difference of large terms.
    """

    scales: Tensor  # (D,)
    centres: Tensor  # (m, D), scaled
    weights: Tensor  # (m,)
    explaining: Tensor  # (m, r): a root of the matrix by which the examples lower the variance
    linear: float
    curved: float
    sharpness: float
    noise: float
    inflation: float = 1.0  # of the variance

    @classmethod
    def fit(cls, points: Tensor, targets: Tensor, kernel: Kernel, is_tuned_on_all: bool = True) -> Self:
        """On `points` (n, D) with `targets` (n,), by Nyström's features of evenly spaced examples.

        A kernel that was tuned on only some of them misjudges the noise, so leave-one-out errors scale the variance.
        """
        scales = torch.tensor(kernel.relevances).sqrt()
        points = points * scales
        centres = points[torch.linspace(0, len(points) - 1, min(len(points), MOST_CENTRES)).round().long()]
        fields = kernel[:4]
        sizes, directions = torch.linalg.eigh(_covariance(centres, centres, *fields[:3]))
        is_real = sizes > TINY * sizes.max()
        basis = directions[:, is_real] / sizes[is_real].sqrt()
        features = torch.cat([_covariance(part, centres, *fields[:3]) @ basis for part in points.split(4096)])
        sizes, directions = torch.linalg.eigh(features.T @ features)
        sizes, features = sizes.clamp(min=0), features @ directions
        weights = targets @ features / (sizes + kernel.noise)
        explaining = basis @ directions * (sizes / (sizes + kernel.noise)).sqrt()
        fitted = cls(scales, centres, basis @ directions @ weights, explaining, *fields)
        if is_tuned_on_all:
            return fitted
        unexplained = (1 - features.square() @ (1 / (sizes + kernel.noise))).clamp(min=TINY)
        errors = (targets - features @ weights) / unexplained
        beyond_centres = (fitted._prior_variances(points) - features.square().sum(1)).clamp(min=0)
        return replace(
            fitted, inflation=float((errors.square() / (kernel.noise / unexplained + beyond_centres)).mean())
        )

    def _prior_variances(self, points: Tensor) -> Tensor:
        return 1 + self.linear * points.square().sum(1) + self.curved

    def predict(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The mean (n,) and the variance (n,) of a new measurement at each of the `points` (n, D)."""
        points = points * self.scales
        between = _covariance(points, self.centres, self.linear, self.curved, self.sharpness)
        left = self._prior_variances(points) - (between @ self.explaining).square().sum(1)
        return (between * self.weights).sum(1), self.inflation * (left.clamp(min=0) + self.noise)


def _covariance(left: Tensor, right: Tensor, linear: float, curved: float, sharpness: float) -> Tensor:
    """(n, D) and (m, D) to (n, m)."""
    products = left @ right.T
    squares = left.square().sum(1, keepdim=True) + right.square().sum(1) - 2 * products
    distances = (5 * sharpness * squares.clamp(min=0)).sqrt()
    return 1 + linear * products + curved * (1 + distances + distances.square() / 3) * (-distances).exp()
