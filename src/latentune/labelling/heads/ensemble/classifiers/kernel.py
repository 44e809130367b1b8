"""Kernel ridge regression on the labels."""

from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from latentune.labelling.heads.ensemble.classifiers.base import Classifier
from latentune.labelling.relevance import Evidence
from latentune.labelling.spaces import ROUNDING, Points

#: More centres follow many labels more closely, at a cost that grows with their square.
MOST_CENTRES = 768
RIDGE = 0.1
INVERSE_TEMPERATURE = 6


@dataclass(frozen=True, eq=False)
class Kernel(Classifier):
    """A Gaussian kernel on the columns, weighted by what the labels show."""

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
        between, among = _kernel(examples.double(), centres.double()), _kernel(centres.double(), centres.double())
        shares = evidence.one_hot.mean(0)
        normal = between.T @ between + RIDGE * (among + ROUNDING * torch.eye(len(centres)))
        weight = torch.linalg.solve(normal, between.T @ (evidence.one_hot - shares).double()).float()
        return cls(scales, centres, INVERSE_TEMPERATURE * weight, INVERSE_TEMPERATURE * shares)

    def predict_proba(self, points: Points) -> Tensor:
        return (_kernel(points.values * self.scales, self.centres) @ self.weight + self.bias).softmax(1)


def _kernel(left: Tensor, right: Tensor) -> Tensor:
    """(n, D) and (m, D) to (n, m)."""
    exponents = 2 * left @ right.T - left.square().sum(1, keepdim=True) - right.square().sum(1)
    return exponents.clamp(-40, 0).exp()
