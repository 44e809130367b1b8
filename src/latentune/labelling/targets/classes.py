"""One of K classes for each item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.labelling.calibration import Calibration, calibrated
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import CrossValidated
from latentune.labelling.label_errors import SUSPECT, chance_of_error
from latentune.labelling.novelty import NOVEL
from latentune.store.contents import Part

STATUSES = ("suspect", "given", "novel", "sure", "unsure")


def named(names: Sequence[str], positions: np.ndarray) -> pd.Series:
    """The `names` at `positions`. As objects, so that one long name does not cost its length on every row."""
    return pd.Series(np.array(names, object)[positions], dtype=object)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Of n items, each (n,). An item's label is the given one, or else the likeliest class."""

    labels: np.ndarray
    confidence: np.ndarray
    runners_up: np.ndarray  # the likeliest other class
    margins: np.ndarray  # of the label over its runner-up
    novelty: np.ndarray

    @classmethod
    def cat(cls, parts: Sequence[Self]) -> Self:
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def put(self, positions: Any, others: Self) -> None:
        for name, values in vars(self).items():
            values[positions] = vars(others)[name]


class Classes(Part):
    classes: tuple[str, ...]

    def encode(self, data: Dataset) -> np.ndarray:
        """The given labels (N,) as positions among the classes. -1 stands for none, and for a class that it lacks."""
        return np.append(pd.Index(self.classes).get_indexer(data.classes), -1)[data.labels]

    def calibrate(self, training: TrainingSet, validated: CrossValidated, in_doubt: bool) -> Calibration:
        return calibrated(training, validated, in_doubt)

    def probabilities(self, logits: Tensor, is_blank: Tensor) -> Tensor:
        """(n, K). A row with no values gets no preference."""
        return torch.where(is_blank[:, None], 0.0, logits).softmax(1)

    def predictions(self, probabilities: Tensor, novelty: Tensor, given: np.ndarray) -> Predictions:
        """From `probabilities` (n, K), `novelty` (n,), and the `given` labels (n,) as `encode` gives them."""
        table = probabilities.numpy().copy()
        rows = np.arange(len(table))
        labels = np.where(given < 0, table.argmax(1), given)
        confidence = table[rows, labels]
        table[rows, labels] = -1
        return Predictions(labels, confidence, table.argmax(1), confidence - table.max(1), novelty.numpy())

    def errors(self, predictions: Predictions) -> np.ndarray:
        """The chance (n,) that each label is wrong, if it is a given one."""
        return chance_of_error(predictions.confidence, len(self.classes))

    def assessment(
        self, data: Dataset, predictions: Predictions, threshold: float, judges_given: bool = True
    ) -> pd.DataFrame:
        """The table that `Labeller.assess` gives. A given label that cannot be judged has no confidence.

        An item is sure from a confidence of `threshold`. A checked label is given, and is never suspect.
        """
        is_checked = data.is_checked
        data = data.with_checks_as_labels()
        is_given = data.labels >= 0
        is_unknown = is_given & (self.encode(data) != predictions.labels)
        is_judged = is_given & ~is_unknown & judges_given
        is_suspect = is_judged & ~is_checked & (self.errors(predictions) >= SUSPECT)
        conditions = [is_suspect, is_given, predictions.novelty >= NOVEL, predictions.confidence >= threshold]
        labels = np.where(is_given, len(self.classes) + data.labels, predictions.labels)
        columns = {
            "id": data.ids,
            "label": named([*self.classes, *data.classes], labels),
            "confidence": np.where(is_given & ~is_judged, np.nan, predictions.confidence),
            "status": named(STATUSES, np.select(conditions, range(len(conditions)), STATUSES.index("unsure"))),
            "runner_up": named(self.classes, np.where(is_unknown, predictions.labels, predictions.runners_up)),
            "novelty": predictions.novelty,
        }
        return pd.DataFrame(columns)
