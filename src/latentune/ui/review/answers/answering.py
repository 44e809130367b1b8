"""What each way to answer offers. A label is always one text. The defaults suit one that is the name of a class."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.messages import LatentuneError
from latentune.options import TargetName

LONGEST_NAME = 200


class BadLabel(LatentuneError):
    """What she typed can never be saved, so the page must not try again."""


class Answering:
    #: As --target gives it, and the folder of the page's scripts for it.
    name: TargetName
    scripts: str
    #: The statuses that a guess may have.
    guessed: tuple[str, ...] = ("sure", "unsure", "novel")
    #: What there must be before there are any guesses.
    needs: str
    #: What a guess is if it needs no change.
    right = "right"
    #: The keys of a summary that hold the estimate to plot and its interval, and any others that the page shows.
    score: tuple[str, str]
    figures: tuple[str, ...] = ()

    # Reading labels

    def own_labels(self, data: Dataset, known: Collection[str]) -> list[str]:
        """Those of the `data`, as the work keeps them. `known` are the names of its classes so far."""
        return self.tidied(data.label_names.tolist(), (*data.codes, *known))

    def tidied(self, labels: Sequence[str], known: Collection[str]) -> list[str]:
        """Labels from a file, as the work keeps them."""
        return list(labels)

    def offered(self, classes: Mapping[str, str]) -> dict[str, str]:
        """Those of a codebook, with their descriptions, that the page lists."""
        return dict(classes)

    def choices(self, codings: Dataset, known: Collection[str]) -> list[str]:
        """The coders' labels, as she would type them. Two that mean the same come out equal."""
        return self.own_labels(codings, known)

    def read(self, typed: str, labels: Collection[str], known: Collection[str]) -> str:
        """The label to save beside the other `labels`, or else `BadLabel`."""
        return self.read_name(typed, known)

    def read_name(self, typed: str, known: Collection[str]) -> str:
        """The same for a class's name."""
        if len(typed) > LONGEST_NAME and typed not in known:
            raise BadLabel(f"A name may have up to {LONGEST_NAME} characters.")
        return typed

    def doubt_about(self, labels: Collection[str]) -> str:
        """Why the labels that she typed may be meant for another target."""
        return ""

    # Classes

    def classes_in(self, label: str) -> tuple[str, ...]:
        return (label,) if label else ()

    def label_of(self, names: Collection[str]) -> str:
        """The inverse of `classes_in`."""
        if len(names) != 1:
            raise BadLabel("An item has only one label here.")
        return next(iter(names))

    def kept_whole(self, names: Collection[str]) -> tuple[str, ...]:
        """Those of the `names` that a reader of the labels must be told of, or it would split them."""
        return ()

    def renamed(self, label: str, old: str, new: str) -> str:
        names = self.classes_in(label)
        return self.label_of({new if name == old else name for name in names}) if old in names else label

    def have(self, labels: pd.Series, name: str) -> np.ndarray:
        """(N,): whether each of the `labels` (N,) puts its item in that class, or is just that."""
        places, distinct = pd.factorize(labels)
        return np.array([label == name or name in self.classes_in(label) for label in distinct], bool)[places]

    # Guesses

    def as_texts(self, guesses: pd.Series, summary: Mapping[str, Any]) -> pd.Series:
        """A column of labels from the labeller."""
        return guesses

    def for_the_page(self, assessed: pd.DataFrame, summary: Mapping[str, Any]) -> pd.DataFrame:
        """`Labeller.assess`'s frame, with a `label` and a `runner_up` as texts, and a `confidence` to sort by."""
        return assessed

    def hint(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        """What a card shows beside the guess, from a row of that."""
        return {} if row["label"] else {"confidence": row["confidence"], "runnerUp": row["runner_up"]}

    def on_map(self, rows: pd.DataFrame) -> dict[str, Any]:
        """What colours the dots of such rows, if their labels do not."""
        return {}
