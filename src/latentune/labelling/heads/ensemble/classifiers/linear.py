"""Classifiers that are linear: in the values, or in a kernel of them."""

import warnings
from collections.abc import Callable
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import normalize

from latentune.distributions.classes import discriminative, soft_k_means, softmax
from latentune.labelling.heads.ensemble.classifiers import Classifier
from latentune.labelling.spaces import ROUNDING, Evidence, Points, shrunk
from latentune.machine import LOWEST_EXPONENT

#: More rounds follow the clusters further, and drift from the labels where the classes are not clusters.
CLUSTERING_ROUNDS = 1
MIXTURE_ROUNDS = 4
#: At 0 soft k-means trusts the guessed classes' covariance wholly. At 1 it takes them for spheres.
CLASS_SHRINKAGE = 0.1
PROBE_C = 60
#: Of the sample's total variance; and the deviation of the logits on the sample.
PROBE_RIDGE, PROBE_SPREAD = 0.2, 2.0
#: More centres follow many labels more closely, at a cost that grows with their square.
MOST_CENTRES = 768
RIDGE = 0.1
INVERSE_TEMPERATURE = 6


class Linear(Classifier):
    weight: Tensor  # (D, K)
    bias: Tensor  # (K,)

    def predict_proba(self, points: Points) -> Tensor:
        return softmax(points.values @ self.weight + self.bias)


class Logistic(Linear):
    """On the columns, weighted by what the labels show."""

    goes_first = True

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        weight, bias = _logistic(evidence.examples.values * evidence.scales, evidence.labels, C=1)
        return cls(evidence.scales[:, None] * weight, bias)


class LinearProbe(Linear):
    """Logistic regression in the local metric."""

    goes_first = True

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        return cls(*_logistic(evidence.examples.local, evidence.labels, PROBE_C))

    def predict_proba(self, points: Points) -> Tensor:
        return softmax(points.local @ self.weight + self.bias)


class RidgeProbe(LinearProbe):
    """Ridge regression in the local metric, which is solved in one step."""

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        return cls(*_ridge(evidence.examples.local, evidence.sample.points.local, evidence))


class ComponentProbe(Linear):
    """Ridge regression on the principal components, each times its variance.

    That mutes the noise of single columns, and leaves what many of them share, much as contrastive pretraining does.
    """

    goes_first = True

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        sample = evidence.sample
        gains = normalize(sample.principal_gram.diagonal(), dim=0)
        axes = sample.principal_axes * gains
        weight, bias = _ridge(evidence.examples.values @ axes, sample.principal * gains, evidence)
        return cls(axes @ weight, bias)


def _ridge(examples: Tensor, sample: Tensor, evidence: Evidence) -> tuple[Tensor, Tensor]:
    """The weight (D, K) and the bias (K,) for the `examples` (n, D). Logits on the `sample` (N, D) get one spread."""
    centre = sample.mean(0)
    examples, sample = examples - centre, sample - centre
    ridge = (PROBE_RIDGE * sample.square().sum() / len(sample) + ROUNDING) * torch.eye(len(centre))
    counts = evidence.one_hot.sum(0)
    weighted = examples * (counts.mean() / counts).sqrt()[evidence.labels, None]  # so that a rare class is heard
    weight = torch.linalg.solve(weighted.T @ examples + ridge, weighted.T @ evidence.one_hot)
    weight = weight - weight.mean(1, keepdim=True)
    weight = weight * PROBE_SPREAD / ((weight.T @ sample.T).std() + ROUNDING)
    return weight, -centre @ weight


class SoftKMeans(Linear):
    """From the others' pseudo-labels, with the classes' shares and in their shared covariance."""

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        assert evidence.pseudo_labels is not None
        axes, sample = evidence.sample.principal_axes, evidence.sample.principal
        examples = evidence.examples.values @ axes
        points = torch.cat([examples, sample])
        gram = examples.T @ examples + evidence.sample.principal_gram

        def boundaries(memberships: Tensor) -> tuple[Tensor, Tensor]:
            sizes = memberships.sum(0)
            centres = (memberships.T @ points).T / sizes
            within = shrunk((gram - centres * sizes @ centres.T) / len(points), CLASS_SHRINKAGE)
            weight = torch.linalg.solve(within, centres) / 2  # tempered, since classes are seldom Gaussian
            return weight, sizes.log() - (centres * weight).sum(0) / 2

        # A tie is split. Else the first class would take all the items that nothing tells apart.
        is_likeliest = evidence.pseudo_labels >= evidence.pseudo_labels.amax(1, keepdim=True) - ROUNDING
        guessed = is_likeliest / is_likeliest.sum(1, keepdim=True)
        weight, bias = _settled(boundaries, sample, evidence.one_hot, guessed, CLUSTERING_ROUNDS)
        return cls(axes @ weight, bias)


class GaussianMixture(Linear):
    """A mixture of Gaussians in the columns that tell the classes apart on their own. With none, it abstains."""

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        is_relevant = discriminative(evidence.examples.values, evidence.labels)
        sample = evidence.sample.points.values
        points = torch.cat([evidence.examples.values, sample])
        # Tempered, since the columns partly repeat one another.
        relevance = is_relevant / is_relevant.sum().clamp(min=1).sqrt()

        def boundaries(memberships: Tensor) -> tuple[Tensor, Tensor]:
            sizes = memberships.sum(0)
            centres = points.T @ memberships / sizes
            within = (memberships.sum(1) @ points.square() - centres.square() @ sizes) / sizes.sum()
            weight = centres * (relevance / (within.clamp(min=0) + points.var(0) / 100 + ROUNDING**2))[:, None]
            return weight, -(centres * weight).sum(0) / 2

        nowhere = torch.zeros(len(sample), evidence.one_hot.shape[1])
        return cls(*_settled(boundaries, sample, evidence.one_hot, nowhere, MIXTURE_ROUNDS))


def _settled(
    boundaries: Callable[[Tensor], tuple[Tensor, Tensor]], sample: Tensor, given: Tensor, guessed: Tensor, rounds: int
) -> tuple[Tensor, Tensor]:
    """The weight and bias that `boundaries` makes of the memberships, after soft k-means on `sample` (N, D)."""

    def logits_of(memberships: Tensor) -> Tensor:
        weight, bias = boundaries(memberships)
        return sample @ weight + bias

    return boundaries(soft_k_means(given, guessed, logits_of, rounds))


def _logistic(points: Tensor, labels: Tensor, C: float) -> tuple[Tensor, Tensor]:
    """The weight (D, K) and the bias (K,)."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and not needed to load a model
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        fitted = LogisticRegression(C=C, tol=1e-3).fit(points.numpy(), labels.numpy())
    weight, bias = torch.tensor(fitted.coef_.T).float(), torch.tensor(fitted.intercept_).float()
    if len(bias) > 1:
        return weight, bias
    sides = torch.tensor([-0.5, 0.5])  # scikit-learn keeps one score for two classes
    return weight * sides, bias * sides


class Kernel(Classifier):
    """Kernel ridge regression, with a Gaussian kernel on the columns, weighted by what the labels show."""

    scales: Tensor  # (D,)
    centres: Tensor  # (m, D), scaled
    weight: Tensor  # (m, K)
    bias: Tensor  # (K,)

    goes_first = True

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        # The weights keep the total variance, which is 1 a value, so two items are usually 1 apart.
        scales = evidence.scales / (2 * len(evidence.scales)) ** 0.5
        examples = evidence.examples.values * scales
        centres = examples[torch.linspace(0, len(examples) - 1, min(len(examples), MOST_CENTRES)).round().long()]
        among, identity = _kernel(centres.double(), centres.double()), torch.eye(len(centres))
        shares = evidence.one_hot.mean(0)
        residuals = (evidence.one_hot - shares).double()
        if len(centres) == len(examples):
            weight = torch.linalg.solve(among + RIDGE * identity, residuals).float()
        else:  # Nyström's approximation
            between = _kernel(examples.double(), centres.double())
            normal = between.T @ between + RIDGE * (among + ROUNDING * identity)
            weight = torch.linalg.solve(normal, between.T @ residuals).float()
        return cls(scales, centres, INVERSE_TEMPERATURE * weight, INVERSE_TEMPERATURE * shares)

    def predict_proba(self, points: Points) -> Tensor:
        return softmax(_kernel(points.values * self.scales, self.centres) @ self.weight + self.bias)


def _kernel(left: Tensor, right: Tensor) -> Tensor:
    """(n, D) and (m, D) to (n, m)."""
    exponents = torch.addmm(-right.square().sum(1), left, 2 * right.T)
    return exponents.sub_(left.square().sum(1, keepdim=True)).clamp_(LOWEST_EXPONENT, 0).exp_()
