"""What every target answers for, so that no other code need know which one it has."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.data.coders import are_disputed, are_equal, by_majority
from latentune.data.sampling import FOLDS
from latentune.data.tables.cells import category_key
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import FittedHead
from latentune.labelling.inference.randomness import unlike_in_confidence, unlike_in_guesses
from latentune.labelling.inference.shares import Checks
from latentune.labelling.inference.sure import Thresholds
from latentune.labelling.label_errors import SUSPECT
from latentune.labelling.novelty import NOVEL, Novelty
from latentune.labelling.shift import Shift
from latentune.labelling.updates import LastValidation
from latentune.options import refuse_unused
from latentune.store.contents import Part

if TYPE_CHECKING:
    from latentune.labelling.names import Start

Summary = dict[str, Any]


def named(names: Sequence[Any], positions: np.ndarray) -> pd.Series:
    """The `names` at `positions`. As objects, so that one long name does not cost its length on every row."""
    return pd.Series(np.array(names, object)[positions], dtype=object)


class Sources(NamedTuple):
    """What a head learns from: the `training` set, its `examples` with their labels as text, and any classes' names.

    Features `in_doubt` may hold nothing, so that only the held-out labels can earn any confidence.
    """

    training: TrainingSet
    examples: Dataset
    start: "Start | None"
    in_doubt: bool
    last: LastValidation | None


class Target(Part, ABC):
    """How labels are read, learned, judged and written down. A label is always one text, such as `a;b` or `12.5`.

    A head gives logits, which the target turns into `outputs` (n, C), and those into a table of `predictions`.
    """

    classes: tuple[str, ...]

    #: The columns that give an answer, and the one that gives another beside it.
    answer: ClassVar[tuple[str, ...]] = ("label", "confidence")
    alternative: ClassVar[str] = "runner_up"
    #: What an exported graph calls the outputs.
    output_name: ClassVar[str] = "probabilities"
    #: The status of an item that is not given, novel or sure.
    usual_status: ClassVar[str] = "unsure"
    folds: ClassVar[int] = FOLDS
    #: Whether its head reads the classes' names even with no codebook, where the items' own encoder can.
    reads_names: ClassVar[bool] = False
    #: What a random check measures, what a novel item is unlike, and what a cluster of those may be.
    quality: ClassVar[str] = "accuracy"
    known: ClassVar[str] = "labelled class"
    cluster: ClassVar[str] = "a new class"
    #: What a group of items with the same answer is called, and when two coders agree, if that needs saying.
    noun: ClassVar[str] = "class"
    agreeing: ClassVar[tuple[str, ...]] = ()
    #: Whether -1 is a label like any other, and whether a student must follow directions of tiny variance.
    is_signed: ClassVar[bool] = False
    needs_precision: ClassVar[bool] = False
    #: The flags that make no sense with such labels, each with the reason.
    unusable: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def refuse(cls, **flags: Any) -> None:
        """Any of those `flags` that is set and unusable."""
        for name in flags.keys() & cls.unusable.keys():
            refuse_unused(cls.unusable[name], **{name: flags[name]})

    # Reading labels

    @classmethod
    @abstractmethod
    def suits(cls, data: Dataset, described: Collection[str]) -> bool:
        """Whether the labels are plainly of this kind. It gives a notice of that, and asks if they only may be."""

    @classmethod
    @abstractmethod
    def prepared(cls, data: Dataset, descriptions: Mapping[str, str]) -> Dataset:
        """The data as it is to be learned from. Labels that cannot be are refused now, before any slow work."""

    @classmethod
    @abstractmethod
    def of(cls, data: Dataset, described: Collection[str] = ()) -> Self:
        """For the labels of `data`, however few, and for any `described` classes. It is not calibrated yet."""

    def for_more(self, data: Dataset, described: Collection[str]) -> Self:
        """As `of`, for further labels or a later batch, whose `amounts` must be comparable with this one's."""
        return self.of(data, described)

    @abstractmethod
    def lack(self, data: Dataset) -> str:
        """What the labels of `data` lack for a head to be fitted, as a clause after its name. Or else empty text."""

    @abstractmethod
    def written(self, labels: Sequence[str]) -> Sequence[Any]:
        """Each as the tables give it. Two labels that mean the same come out equal."""

    def typed(self, written: Any) -> str:
        """A label that would be `written` so."""
        return str(written)

    @abstractmethod
    def amounts(self, examples: Dataset) -> pd.DataFrame:
        """(n, K): how much each labelled item adds to what `shares` averages. It may name classes that this lacks."""

    def as_later(self, data: Dataset) -> Dataset:
        """A later batch, before it is `prepared`, with whatever else this knows of how to read its labels."""
        return data

    def spelling(self, name: str) -> str:
        """Equal for two spellings of one class."""
        return category_key(name)

    def spelt(self, labels: np.ndarray) -> np.ndarray:
        """A later batch's `labels` (N,), with any that differs from one of these classes only in spelling as that."""
        known = {self.spelling(name): name for name in self.classes}
        places, distinct = pd.factorize(labels)
        spelt = [name if name in self.classes else known.get(self.spelling(name), name) for name in distinct]
        return np.array(spelt, object)[places]

    def disputed(self, codings: np.ndarray) -> np.ndarray:
        """(N,): the item's `codings` (N, R), by several coders, do not all agree."""
        return are_disputed(codings, self._alike(codings))

    def agreed(self, codings: np.ndarray) -> np.ndarray:
        """(N,): the label that those give each item, or empty text."""
        return by_majority(codings, self._alike(codings))

    def _alike(self, codings: np.ndarray) -> np.ndarray:
        """(N, R, R): two coders agree."""
        return are_equal(self._meanings(codings))

    def _meanings(self, codings: np.ndarray) -> np.ndarray:
        places, distinct = pd.factorize(pd.Series(codings.ravel()).mask(codings.ravel() == ""))
        return np.array([*self.written(distinct.tolist()), np.nan], object)[places].reshape(codings.shape)

    # Learning

    @abstractmethod
    def strata(self, examples: Dataset) -> np.ndarray:
        """(n,) from 0 up: like labels, which are spread over the folds, and show which columns matter."""

    @abstractmethod
    def validated(self, head: type[FittedHead], sources: Sources) -> "Validation":
        """Fits and cross-validates a `head`, and calibrates it."""

    # Predicting

    @property
    def headings(self) -> tuple[str, ...]:
        """Of the C outputs."""
        return self.classes

    @abstractmethod
    def outputs(self, logits: Tensor, is_blank: Tensor) -> Tensor:
        """(n, C), in operations that ONNX has. An item that `is_blank` (n,) is a row with no values."""

    @abstractmethod
    def discounted(self, outputs: Tensor, kept: Tensor) -> Tensor:
        """(n, C) for unusual items, which keep only these shares (n,) of what the head claims to know."""

    def memberships(self, outputs: Tensor) -> Tensor:
        """(n, K) in the classes that novelty is measured from. By default all the examples are one class."""
        return torch.ones_like(outputs[:, :1])

    def expected(self, outputs: Tensor) -> pd.DataFrame:
        """(n, K): the `amounts` that the items should have."""
        return pd.DataFrame(outputs.numpy(), columns=list(self.headings))

    @abstractmethod
    def predictions(self, outputs: Tensor, data: Dataset) -> pd.DataFrame:
        """A row for each item of `data`, with the `answer` columns. `label` is the given one, or else the guess.

        `suggested` is the best other answer. `confidence` is the chance that the label is right, or NaN if no item can
        be sure. `doubt` is what knowing the label would be worth, and `error` the chance that a given one is a slip.
        """

    def assessment(
        self, data: Dataset, predictions: pd.DataFrame, threshold: float, judges_given: bool = True
    ) -> pd.DataFrame:
        """The table that `Labeller.assess` gives. A given label that cannot be judged has no confidence.

        An item is sure from a confidence of `threshold`. A checked label is given, and is never suspect.
        """
        known = data.with_checks_as_labels()
        is_given = known.labels >= 0
        given = named([*self.written(known.classes), ""], known.labels)
        is_other = is_given & (given != predictions["label"]).to_numpy()
        is_judged = is_given & ~is_other & judges_given
        conditions = {
            "suspect": is_judged & ~data.is_checked & (predictions["error"] >= SUSPECT),
            "given": is_given,
            "novel": predictions["novelty"] >= NOVEL,
            "sure": predictions["confidence"] >= threshold,
            self.usual_status: np.ones(len(data), bool),
        }
        columns = {
            "id": data.ids,
            "label": predictions["label"].mask(is_given, given).astype(predictions["label"].dtype),
            "confidence": predictions["confidence"].mask(is_given & ~is_judged),
            "status": named(list(conditions), np.argmax(list(conditions.values()), 0)),
            self.alternative: predictions["suggested"].mask(is_other, predictions["label"]),
        }
        return predictions.assign(**columns)[["id", *self.answer, "status", self.alternative, "novelty"]]

    @abstractmethod
    def reasons(self, predictions: pd.DataFrame) -> list[str]:
        """Why `suggest` picked each of these items, which are not novel."""

    def places(self, outputs: Tensor) -> Tensor:
        """(n, l), in which items are near if the head is in the same doubt about them."""
        return outputs.sqrt()

    # Random checks

    def after_check(self, predictions: pd.DataFrame, data: Dataset) -> pd.DataFrame:
        """With whatever the checks of `data` correct in the other items' `predictions`."""
        return predictions

    def are_right(self, predictions: pd.DataFrame, checks: Dataset) -> np.ndarray:
        """(n,), for the `predictions` of the items whose true labels `checks` has."""
        return predictions["label"].to_numpy() == named(self.written(checks.classes), checks.labels).to_numpy()

    @abstractmethod
    def measured(self, predictions: pd.DataFrame, checks: Dataset) -> Summary:
        """For the same, what a check's summary gives beside the share that is right."""

    def unlike(self, sample: pd.DataFrame, others: pd.DataFrame) -> str:
        """Why the items with the predictions `sample` were not drawn at random among the `others`, if that shows."""
        return unlike_in_confidence(sample, others) or unlike_in_guesses(sample, others)

    @abstractmethod
    def totals(self, expected: np.ndarray, own: Checks, everyone: Checks, unknown: float) -> np.ndarray:
        """(K, 3): the sum of the `amounts` over m open items, at least, and at most, from those `expected` (m, K).

        The items are a group with its `own` checks. Nothing is `unknown` unless that share of those was skipped.
        """

    # Distilling

    def gain(self, logits: Tensor) -> float:
        """By which the items' `logits` (N, C) are scaled up for a student to learn."""
        return 1.0

    @abstractmethod
    def imitation_loss(self, student: Tensor, teacher: Tensor, items: int) -> Tensor:
        """Between logits (n, C). The first so many are of real `items`, and the others of queries around them."""

    def student_temperature(self, student: Tensor, teacher: Tensor) -> float:
        """That calibrates a student's logits (n, C) for unseen queries, as the teacher's are."""
        return 1.0

    @abstractmethod
    def agreement(self, student: Tensor, teacher: Tensor) -> float:
        """The share of the items for which these outputs (N, C) give the same label."""

    # Words

    @staticmethod
    @abstractmethod
    def sources_in_words(summary: Summary, example: str) -> str:
        """What the labeller learned from, such as "30 examples of 3 classes"."""

    @staticmethod
    def amount_in_words(mean: float) -> str:
        """Of one of the `amounts`, which by default are shares."""
        return f"{mean:.0%}"

    @staticmethod
    @abstractmethod
    def estimate_in_words(summary: Summary) -> list[str]:
        """What cross-validation showed."""

    @staticmethod
    @abstractmethod
    def check_in_words(summary: Summary) -> list[str]:
        """What the summary's random `check` showed."""


@dataclass(frozen=True, eq=False)
class Validation(ABC):
    """A fitted `head` with its calibrated `target` and `temperature`, and the `training` set that it came to have.

    It has the outputs (N, C) for that set's items, and out-of-fold ones (h, C) for its held-out examples.
    """

    target: Target
    head: FittedHead
    temperature: float
    training: TrainingSet
    of_items: Tensor
    of_held_out: Tensor
    #: For the next update to go on from.
    last: LastValidation | None = field(default=None, kw_only=True)

    def novelty(self, of_examples: Tensor) -> Novelty:
        """From the examples' outputs (n, C), which are out of fold."""
        as_one = replace(self.training, labels=torch.zeros_like(self.training.labels))
        memberships = self.target.memberships
        return Novelty.fit(as_one, memberships(self.of_items), memberships(of_examples), np.ones(1, np.float32))

    def shift(self) -> Shift:
        return Shift.fit(self.training)

    def thresholds(self, is_usual: np.ndarray) -> Thresholds:
        """By the held-out labels, for those of the training set's `typical` items that are usual, and not novel."""
        return Thresholds.never()

    @abstractmethod
    def summary(self) -> Summary:
        """The keys of `NO_ESTIMATE` and any of the target's own, with `caveats` about them."""
