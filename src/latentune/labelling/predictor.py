"""The one path from items to answers: featurisers, then a head, for a target."""

import math
from dataclasses import field
from typing import Annotated, Any

import torch
from torch import Tensor

from latentune.features import FEATURISERS, Featuriser, watched
from latentune.labelling.batches.earlier import Earlier
from latentune.labelling.features import Features
from latentune.labelling.heads import HEADS, Head
from latentune.labelling.inference.sure import Thresholds
from latentune.labelling.novelty import Novelty
from latentune.labelling.shift import Shift
from latentune.labelling.spaces import Space
from latentune.labelling.targets import TARGETS, Target
from latentune.store.contents import Part, one_of
from latentune.vae.config import SeenLabels
from latentune.vae.model import Model


class OutOfFold(Part):
    """The `probabilities` (h, C), or other outputs, of h examples, each predicted while its label was held out."""

    ids: tuple[str, ...]
    labels: tuple[str, ...]
    probabilities: Tensor


class Record(Part):
    """A `Labeller`'s arguments and summary. A student has no `out_of_fold`, but its `agreement` with its teacher."""

    settings: dict[str, Any]
    summary: dict[str, Any]
    thresholds: Thresholds
    seen_labels: SeenLabels
    out_of_fold: OutOfFold | None = None
    agreement: float | None = None
    file_column: str | None = None  # of the sheet that it was fitted on


class Predictor(Part):
    """All that is needed, beside a generative model, to label an item.

    The `index` and the `novelty` that reads it hold rows of the data, so a student has neither. Only a `Labeller`'s
    predictor has a `record`, is calibrated, and tells novel items. The `earlier` items serve only to add a later batch.
    The `roles` are those of the data that it learned from.
    """

    featurisers: dict[str, Annotated[Featuriser, one_of(FEATURISERS)]]
    head: Annotated[Head, one_of(HEADS)]
    target: Annotated[Target, one_of(TARGETS)]
    holds_examples: bool
    temperature: float = 1.0
    index: dict[str, Space] = field(default_factory=dict)
    novelty: Novelty | None = None
    shift: Shift | None = None
    record: Record | None = None
    earlier: Earlier | None = None
    roles: dict[str, str] = field(default_factory=dict)

    def predict_proba(self, features: Features) -> Tensor:
        """The target's outputs (n, C)."""
        return self.answers(features)[0]

    def answers(self, features: Features, usual: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The outputs (n, C) and the novelty (n,). Give the `usual` outputs, with no discount, if they are at hand."""
        usual = self.target.outputs(self.logits(features), features.is_blank) if usual is None else usual
        novelty = self.novelty_of(features, usual)
        return self.target.discounted(usual, self.shift.kept(features, novelty)) if self.shift else usual, novelty

    def logits(self, features: Features) -> Tensor:
        """The head's, calibrated."""
        return self.head.logits(features) / self.temperature

    def novelty_of(self, features: Features, outputs: Tensor) -> Tensor:
        """(n,), which is NaN if it has no such score."""
        if self.novelty is None:
            return torch.where(features.is_blank, 0.0, self.head.novelty(features))
        return self.novelty.scores(features, self.target.memberships(outputs))

    def emptier_columns(self, missing: Tensor, model: Model) -> list[str]:
        """Of later items, which lack these shares (D,) of the values."""
        sources = [name for featuriser in watched(self.featurisers) for name in featuriser.sources(model)]
        return self.shift.emptier_columns(missing, sources) if self.shift else []

    def drift(self, missing: Tensor, novelty: Tensor) -> str:
        """Why those, with their `novelty` (n,), are unlike the training items. Or else empty text."""
        if not (self.shift and self.record):
            return ""
        summary = self.record.summary
        return self.shift.drift(missing, novelty.numpy(), summary["novel"] / max(summary["items"], 1))

    def threshold(self, promise: float) -> float:
        """The confidence from which an item is sure. Only a labeller has evidence for any promise."""
        if self.record:
            return self.record.thresholds.at(promise)
        return math.inf if promise else 0.0
