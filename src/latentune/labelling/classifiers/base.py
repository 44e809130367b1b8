"""What every classifier learns from, and what it offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import torch
from torch import Tensor

from latentune.labelling.columns import column_weights
from latentune.labelling.spaces import Points, Sample


@dataclass(eq=False)
class Evidence:
    """In one space: n `examples` whose `labels` (n,) cover every class, and the `sample` of N items around them.

    `guesses` (N, K) are other classifiers' probabilities for the sample.
    """

    examples: Points
    labels: Tensor
    sample: Sample
    guesses: Tensor | None = None

    @cached_property
    def one_hot(self) -> Tensor:
        """(n, K)."""
        return torch.nn.functional.one_hot(self.labels).float()

    @cached_property
    def column_weights(self) -> Tensor:
        """(C,)."""
        return column_weights(self.examples.values, self.labels, self.sample.columns, self.sample.variances)

    @cached_property
    def scales(self) -> Tensor:
        """(D,), which stretch the values that tell the classes apart and shrink the rest."""
        return self.column_weights[self.sample.columns].sqrt()


@dataclass(frozen=True, eq=False)
class Classifier(ABC):
    """Its fields are tensors, and are all that is saved of it. It predicts in operations that ONNX has."""

    #: Whether it is fitted first, and guesses at the whole sample for the others.
    is_guesser: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, evidence: Evidence) -> Self: ...

    @abstractmethod
    def predict_proba(self, points: Points) -> Tensor:
        """(n, K)."""
