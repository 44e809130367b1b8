"""A head turns features into logits. These are the names that `Labeller(head=...)` and a saved model know them by."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple, Self

import torch
from torch import Tensor

from latentune.labelling.features import Features, TrainingSet
from latentune.messages import LatentuneError, some_of
from latentune.store.contents import Part, table_of


class Head(Part, ABC):
    """Its fields are all that is saved of it."""

    @abstractmethod
    def logits(self, features: Features) -> Tensor:
        """(n, K), in operations that ONNX has."""

    def novelty(self, features: Features) -> Tensor:
        """(n,), which is NaN unless the head has a novelty score of its own."""
        return torch.full(features.is_blank.shape, torch.nan)


class CrossValidated(NamedTuple):
    """A fitted `head`, its logits (N, K) for the training set's items, and out-of-fold ones (h, K) for its examples.

    Any `refit` fits the head to a few more examples, and keeps what these folds showed.
    """

    head: "FittedHead"
    of_items: Tensor
    of_held_out: Tensor
    refit: Callable[[TrainingSet], "CrossValidated"] | None = None


class FittedHead(Head):
    """A head that a `Labeller` can fit. Calibration, novelty and distillation then come with it."""

    #: The name of the target that it learns. That one's first head in the table is its default.
    target: ClassVar[str] = "class"
    #: Its logits are calibrated at this temperature on most data. The held-out labels then move it.
    usual_temperature: ClassVar[float] = 1.0

    @classmethod
    @abstractmethod
    def fit(cls, training: TrainingSet) -> Self: ...

    @classmethod
    def cross_validate(cls, training: TrainingSet) -> CrossValidated:
        head = cls.fit(training)
        of_items = head.logits(training.items)
        of_folds = [cls.fit(training.without(fold)).logits(training.examples[fold]) for fold in training.folds]
        return CrossValidated(head, of_items, torch.cat([of_items[:0], *of_folds]))

    def reads(self, featuriser: str) -> bool:
        """Whether its logits depend on that one. If not, a saved labeller does without it."""
        return True

    def shares_of_members(self) -> dict[str, float]:
        """How much each of its parts counts, for the summary, if it has parts."""
        return {}


HEADS: dict[str, type[Head]] = table_of(
    __name__,
    {
        "ensemble": "ensemble.head:Ensemble",
        "stack": "stack.head:Stack",
        "regression": "regression.head:Regression",
        "prototypes": "prototypes:PrototypeHead",
        "student": "student:Student",
    },
)


def head_for(target: str | None, name: str | None) -> str:
    """The `name` of a head that a labeller can fit to that `target`, or to any. By default, the first such."""
    suiting = [each for each, kind in HEADS.items() if issubclass(kind, FittedHead) and target in (None, kind.target)]
    if name not in (None, *suiting):
        raise LatentuneError(
            f"A labeller cannot fit the head {name!r} to these labels. Choose from {some_of(suiting)}."
        )
    return name or suiting[0]
