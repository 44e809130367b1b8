"""What is said of each item: its label, how far to trust that, and its status."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.labelling.committee import Committee
from latentune.labelling.novelty import NOVEL
from latentune.labelling.predicting import named, placed_by
from latentune.labelling.spaces import Placed, main_space
from latentune.labelling.suspects import SUSPECT, suspicion
from latentune.vae.model import Model

SURE = 0.9
STATUSES = ("suspect", "given", "novel", "sure", "unsure")


def check_sure(sure: float) -> None:
    if not 0 <= sure <= 1:
        raise LatentuneError(f"--sure is {sure}, but it must be from 0 to 1. For 90%, give 0.9.")


@dataclass(frozen=True, eq=False)
class Verdicts:
    """Of n items, each (n,). An item's label is the given one, or else the likeliest class."""

    labels: np.ndarray
    confidence: np.ndarray
    rivals: np.ndarray  # the likeliest other class
    margins: np.ndarray  # of the label over its rival
    suspicion: np.ndarray
    novelty: np.ndarray
    nodes: np.ndarray  # the nearest, in the space where novel items are grouped

    @staticmethod
    def of(committee: Committee, items: Placed, probabilities: Tensor, given: np.ndarray) -> Verdicts:
        """From the `items`' `probabilities` (n, K), and their `given` labels (n,), with -1 for none."""
        table = probabilities.numpy().copy()
        rows = np.arange(len(table))
        labels = np.where(given < 0, table.argmax(1), given)
        confidence = table[rows, labels]
        table[rows, labels] = -1
        return Verdicts(
            labels=labels,
            confidence=confidence,
            rivals=table.argmax(1),
            margins=confidence - table.max(1),
            suspicion=suspicion(confidence, table.shape[1]),
            novelty=committee.novelty.scores(items, probabilities).numpy(),
            nodes=items[main_space(items)].neighbours[:, 0].numpy(),
        )

    @staticmethod
    def cat(parts: Sequence[Verdicts]) -> Verdicts:
        return Verdicts(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def put(self, positions: Any, others: Verdicts) -> None:
        for name, values in vars(self).items():
            values[positions] = vars(others)[name]


def verdicts_on(model: Model, data: Dataset) -> Verdicts:
    """On later items. A given label of a class that the model does not know has no confidence."""
    committee = model.committee
    assert committee
    given = np.append(pd.Index(model.config.classes).get_indexer(data.classes), -1)[data.labels]
    parts = []
    done = 0
    for items in placed_by(model, data):
        probabilities = committee.predict_proba(items)
        parts.append(Verdicts.of(committee, items, probabilities, given[done : done + len(probabilities)]))
        done += len(probabilities)
    verdicts = Verdicts.cat(parts)
    is_unknown = (given < 0) & (data.labels >= 0)
    verdicts.rivals[is_unknown] = verdicts.labels[is_unknown]
    verdicts.confidence[is_unknown] = np.nan
    return verdicts


def statuses_of(verdicts: Verdicts, is_given: np.ndarray, sure: float) -> np.ndarray:
    """(n,) positions in `STATUSES`: the first that holds."""
    is_suspect = is_given & (verdicts.suspicion >= SUSPECT)
    conditions = [is_suspect, is_given, verdicts.novelty >= NOVEL, verdicts.confidence >= sure]
    return np.select(conditions, range(len(conditions)), STATUSES.index("unsure"))


def assessment(data: Dataset, classes: Sequence[str], verdicts: Verdicts, sure: float) -> pd.DataFrame:
    """The table that `Labeller.assess` gives."""
    is_given = data.labels >= 0
    columns = {
        "id": data.ids,
        "label": named([*classes, *data.classes], np.where(is_given, len(classes) + data.labels, verdicts.labels)),
        "confidence": verdicts.confidence,
        "status": named(STATUSES, statuses_of(verdicts, is_given, sure)),
        "runner_up": named(classes, verdicts.rivals),
        "novelty": verdicts.novelty,
    }
    return pd.DataFrame(columns)
