"""Distribution shift: items that are emptier or stranger than those that a labeller was calibrated on."""

from typing import Self

import numpy as np
import torch
from torch import Tensor

from latentune.features import watched
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.novelty import NOVEL
from latentune.labelling.spaces import Evidence
from latentune.messages import counted, some_of
from latentune.store.contents import Part

#: An item may be as empty as this quantile of the training items, and keep its confidence.
USUALLY = 0.99
#: A column is named if its share of empty cells has risen by this.
EMPTIER = 0.25
#: A batch has drifted if its mean emptiness, or its share of novel items, has risen by this. Few items show no drift.
DRIFT, FEWEST_NOVEL = 0.15, 5


class Shift(Part):
    """Says how far to lower the confidence of an unusual item.

    An item's emptiness is the sum of the `weights` (D,) of its missing values, which add up to 1. Where a sheet's
    columns are used beside its files, each of the two has half.
    """

    weights: Tensor
    missing: Tensor  # (D,): the share of the training items that lacked each value
    usual_emptiness: float
    #: An item keeps a share of its lead over chance: this power of what is not empty, and less if it is novel.
    emptiness_power: float = 0.5
    novelty_loss: float = 0.2

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        spaces = zip(watched(training.examples.points), watched(training.samples), strict=True)
        parts = [_relevance(Evidence(examples, training.labels, sample)) for examples, sample in spaces]
        weights = torch.cat(parts) / len(parts)
        is_missing = training.items.is_missing.float()
        usual = float((is_missing @ weights).quantile(USUALLY))
        return cls(weights, is_missing.mean(0).round(decimals=1), round(usual, 2))

    def kept(self, features: Features, novelty: Tensor) -> Tensor:
        """The share (n,) of its confidence that each item keeps, from its `novelty` (n,)."""
        emptiness = (features.is_missing * self.weights).sum(1)  # onnxruntime's optimiser can spoil a matrix product
        emptiness = (emptiness - self.usual_emptiness).clamp(min=0)
        kept = (1 - emptiness).clamp(min=1e-4) ** self.emptiness_power
        return kept / (1 + self.novelty_loss * (novelty - NOVEL).clamp(min=0))

    def emptier_columns(self, missing: Tensor, sources: list[str]) -> list[str]:
        """Of a batch in which these shares (D,) of the values are `missing`.

        `sources` names the columns of the last values. Before those come any features of an image or a sound.
        """
        is_emptier = missing - self.missing >= EMPTIER
        places = np.flatnonzero(is_emptier[len(missing) - len(sources) :])
        return list(dict.fromkeys(sources[place] for place in places))

    def drift(self, missing: Tensor, novelty: np.ndarray, usual_novel: float) -> str:
        """Why a batch with these scores (n,) is not like the training items, or else empty text."""
        if (missing - self.missing).clamp(min=0) @ self.weights >= DRIFT:
            return "columns that the labeller relies on are empty"
        novel = int((novelty >= NOVEL).sum())
        if novel >= FEWEST_NOVEL and novel / len(novelty) - usual_novel >= DRIFT:
            return f"{novel / len(novelty):.0%} of them are novel, where {usual_novel:.0%} were in training"
        return ""


def _relevance(evidence: Evidence) -> Tensor:
    """(D,), which add up to 1."""
    return torch.nn.functional.normalize(evidence.scales.square() * evidence.sample.variances, p=1, dim=0)


def empty_columns_in_words(columns: list[str]) -> str:
    return (
        f"Far more cells than in training are empty or unknown in {counted(len(columns), 'column')}: "
        f"{some_of(columns, 20)}. The answers for those rows are made less certain."
    )
