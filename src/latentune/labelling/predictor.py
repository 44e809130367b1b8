"""The one path from items to answers: featurisers, then a head, for a target."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Any

import numpy as np
import torch
from torch import Tensor

from latentune.features import FEATURISERS
from latentune.features.base import Featuriser
from latentune.labelling.features import Features
from latentune.labelling.heads import HEADS
from latentune.labelling.heads.base import Head
from latentune.labelling.heads.student_novelty import StudentNovelty
from latentune.labelling.novelty import NeighbourNovelty, Novelty
from latentune.labelling.spaces import Space
from latentune.labelling.targets import TARGETS, Target
from latentune.labelling.targets.classes import Predictions
from latentune.store.parts import Part, one_of

NOVELTIES: dict[str, type[Novelty]] = {"neighbours": NeighbourNovelty, "student": StudentNovelty}


@dataclass(frozen=True, eq=False)
class OutOfFold(Part):
    """The `probabilities` (h, K) of h examples, each predicted while its label was held out."""

    ids: tuple[str, ...]
    labels: tuple[str, ...]
    probabilities: Tensor


@dataclass(frozen=True, eq=False)
class Record(Part):
    """A `Labeller`'s arguments and summary. A student has no `out_of_fold`, but its `agreement` with its teacher."""

    settings: dict[str, Any]
    summary: dict[str, Any]
    out_of_fold: OutOfFold | None = None
    agreement: float | None = None


@dataclass(frozen=True, eq=False)
class Predictor(Part):
    """All that is needed, beside a generative model, to label an item.

    A head that looks up an item's neighbours needs the `index`, which holds rows of the data. Only a `Labeller`'s
    predictor has a `record`: it is calibrated, and has a `novelty` score.
    """

    featurisers: dict[str, Annotated[Featuriser, one_of(FEATURISERS)]]
    head: Annotated[Head, one_of(HEADS)]
    target: Annotated[Target, one_of(TARGETS)]
    holds_examples: bool
    temperature: float = 1.0
    index: dict[str, Space] = field(default_factory=dict)
    novelty: Annotated[Novelty, one_of(NOVELTIES)] | None = None
    record: Record | None = None

    def predict_proba(self, features: Features) -> Tensor:
        """(n, K)."""
        return self.target.probabilities(self.head.logits(features) / self.temperature, features.is_blank)

    def novelty_of(self, features: Features, probabilities: Tensor) -> Tensor:
        """(n,), which is NaN if it has no such score."""
        if self.novelty is None:
            return torch.full((len(probabilities),), torch.nan)
        return self.novelty.scores(features, probabilities)

    def predictions(self, features: Features, probabilities: Tensor, given: np.ndarray) -> Predictions:
        return self.target.predictions(probabilities, self.novelty_of(features, probabilities), given)
