"""The classifiers that the ensemble is made of, under the names that a saved model knows them by."""

from abc import ABC, abstractmethod
from typing import ClassVar, Self

from torch import Tensor

from latentune.labelling.spaces import Evidence, Points
from latentune.store.contents import Part, table_of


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


CLASSIFIERS: dict[str, type[Classifier]] = table_of(
    __name__,
    {
        "logistic regression": "linear:Logistic",
        "linear probe": "linear:LinearProbe",
        "ridge probe": "linear:RidgeProbe",
        "component probe": "linear:ComponentProbe",
        "kernel ridge": "linear:Kernel",
        "forest": "forest:Forest",
        "label propagation": "graph:Propagation",
        "long-range propagation": "graph:LongRangePropagation",
        "graph smoothing": "graph:Smoothing",
        "soft k-means": "linear:SoftKMeans",
        "gaussian mixture": "linear:GaussianMixture",
    },
)
