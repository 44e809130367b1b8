"""What every member of the ensemble answers for."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Self

from torch import Tensor

from latentune.labelling.relevance import Evidence
from latentune.labelling.spaces import Points
from latentune.store.contents import Part


@dataclass(frozen=True, eq=False)
class Classifier(Part, ABC):
    """Its fields are all that is saved of it. It predicts in operations that ONNX has."""

    #: Whether it is fitted first, and gives the others pseudo-labels for the whole sample.
    goes_first: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, evidence: Evidence) -> Self: ...

    @abstractmethod
    def predict_proba(self, points: Points) -> Tensor:
        """(n, K)."""
