"""What a report asks of each kind of label. `answers` are as `answers_of` gives them, for some or all of the items."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.labelling.targets.target import Summary, Target
from latentune.messages import percent
from latentune.ui.report.answers import Assessment
from latentune.ui.shared.rows import shortened

SHOWN = 5


class Headline(NamedTuple):
    """A figure at the top. Of one that `is_error`, less is better."""

    name: str
    value: str
    detail: str
    interval: Sequence[float] = ()
    is_error: bool = False


class Colouring(NamedTuple):
    """`values` (m,) are names of classes, or floats on a ramp, whose `ends` may be fixed."""

    name: str
    values: np.ndarray
    ends: tuple[float, float] | None = None


class Group(NamedTuple):
    """A class, a code or a range, with a few items by position. Each has its text in `captions`, or else its usual."""

    name: str
    facts: str
    examples: np.ndarray
    surest: np.ndarray
    doubtful: np.ndarray
    captions: Mapping[int, str] = {}


def share_headline(name: str, share: float, interval: Sequence[float], evidence: str = "") -> Headline:
    detail = f"95% interval {percent(interval[0])} to {percent(interval[1])}"
    return Headline(name, percent(share), ", ".join(filter(None, (detail, evidence))), interval)


def examples_in(labelled: pd.DataFrame) -> np.ndarray:
    return labelled.index[~labelled["is_asked"] & (labelled["status"] != "suspect")].to_numpy()[:SHOWN]


def group_of(name: str, facts: str, examples: pd.DataFrame, doubt: pd.Series) -> Group:
    """From the answers of its labelled items, and the `doubt` about each that is predicted."""
    ranked = doubt.sort_values(ascending=False, kind="stable").index.to_numpy()
    doubtful, sure = np.array_split(ranked, 2)
    return Group(name, facts, examples_in(examples), sure[::-1][:SHOWN], doubtful[:SHOWN])


class View(ABC):
    #: Whether each different label is a class, so that even a model with no labeller can predict it.
    has_classes: ClassVar[bool] = False
    #: Of the table of items to look at.
    columns: ClassVar[tuple[str, ...]] = ("id", "status", "given", "predicted", "confidence", "runner_up", "novelty")
    statuses: ClassVar[tuple[str, ...]] = ("sure", "unsure", "novel", "suspect")
    #: The link, the title and the explanation of the section of shares, and of that of the groups.
    shares_section: ClassVar[tuple[str, str, str]]
    groups_section: ClassVar[tuple[str, str, str]]
    #: What the colours of the map mean.
    on_map: ClassVar[str]
    #: A model's facts and settings that say nothing true of such labels.
    idle_facts: ClassVar[tuple[str, ...]] = ()

    #: Words for the methods paragraph.
    predicted: ClassVar[str]
    learner: ClassVar[str] = "classifier"
    estimated: ClassVar[str]
    the_same: ClassVar[str]
    of_skipped: ClassVar[str]
    #: Whether its head reads the VAE's features even where it has the inputs.
    always_reads_vae: ClassVar[bool] = True

    def __init__(self, target: Target) -> None:
        self.target = target

    @staticmethod
    @abstractmethod
    def target_for(data: Dataset) -> Target | None:
        """That reads the labels, if they are of this kind. Nothing is asked, since a report takes no --target."""

    @abstractmethod
    def kind_of_labels(self, data: Dataset) -> str:
        """Such as "in 3 classes"."""

    @abstractmethod
    def headlines(self, summary: Summary) -> list[Headline]:
        """By the check, or else by cross-validation. The first, with its interval, is the one to compare."""

    def completed(self, answers: pd.DataFrame, assessment: Assessment | None) -> pd.DataFrame:
        """With any columns of its own."""
        return answers

    def text(self, label: Any) -> str:
        return shortened(label)

    def in_tips(self, answers: pd.DataFrame) -> list[list[Any]]:
        """For each item: its label, guess, confidence, status, whether the guess missed, and its interval."""
        confidence = answers["confidence"].fillna(0).round(3)
        labels, guesses = (answers[name].map(self.text) for name in ("given", "predicted"))
        columns = (labels, guesses, confidence, answers["status"], answers["is_missed"], self._intervals(answers))
        return [list(row) for row in zip(*columns, strict=True)]

    def _intervals(self, answers: pd.DataFrame) -> list[str]:
        return [""] * len(answers)

    @abstractmethod
    def colourings(self, answers: pd.DataFrame) -> list[Colouring]:
        """By the given labels, or else the predicted ones."""

    @abstractmethod
    def groups(self, answers: pd.DataFrame, assessment: Assessment | None) -> list[Group]:
        """Those that would gain most from another label come first."""

    def pairs(self, answers: pd.DataFrame, assessment: Assessment) -> dict[str, pd.DataFrame]:
        """The answers to plot against their labels, by what those are."""
        return {}

    @abstractmethod
    def shares_table(self) -> dict[str, Any]:
        """Its `headings`, and a `unit` if the figures are not shares."""

    def with_unit(self, name: str) -> str:
        """The title of an axis or a scale of the labels."""
        return name

    def amount(self, value: float) -> str:
        """A share, or a mean."""
        return percent(value)

    # Sentences for the methods paragraph

    @abstractmethod
    def how(self, summary: Summary, encoder_of_names: str) -> list[str]:
        """What a reader must know besides the head and its features."""

    @abstractmethod
    def measured(self, check: Summary) -> str:
        """What the random check showed."""

    @abstractmethod
    def cross_validated(self, summary: Summary) -> str:
        """Of a summary that has an estimate."""
