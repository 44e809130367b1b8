"""All that a head learns from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.accuracy import CHOSEN_WORTH
from latentune.labelling.features import Features
from latentune.labelling.spaces import Sample

#: So many unlabelled items are enough to show how confident a head usually is.
FEWEST_UNLABELLED = 30


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """n `examples` with `labels` (n,) that cover every class, among N `items` of the data, labelled or not."""

    items: Features
    samples: dict[str, Sample]  # the same items with their neighbour graphs, by featuriser
    is_unlabelled: np.ndarray  # (N,): the items that the estimate of accuracy is for
    examples: Features
    labels: Tensor
    every_fold: list[np.ndarray]  # positions of examples, for cross-validation
    replicates: np.ndarray  # (n,), one number for those that are not independent
    is_seen: np.ndarray  # (n,): the model was fine-tuned on it, so holding it out would prove nothing
    is_chosen: np.ndarray  # (n,): it was not drawn at random

    @property
    def main(self) -> Sample:
        return next(iter(self.samples.values()))

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """Without the examples that were seen in training."""
        unseen = (fold[~self.is_seen[fold]] for fold in self.every_fold)
        return [fold for fold in unseen if len(fold)]

    @property
    def held_out(self) -> np.ndarray:
        """The positions (h,) of the examples of all the folds, in their order."""
        return np.concatenate([np.empty(0, int), *self.folds])

    @property
    def worth(self) -> np.ndarray:
        """(h,): what each held-out label tells of the accuracy, where a random one tells 1."""
        return np.where(self.is_chosen[self.held_out], CHOSEN_WORTH, 1)

    def without(self, fold: np.ndarray) -> Self:
        """With the examples at those positions left out, and no folds of its own."""
        kept = np.delete(np.arange(len(self.labels)), fold)
        fields = {
            name: getattr(self, name)[kept] for name in ("examples", "labels", "replicates", "is_seen", "is_chosen")
        }
        return replace(self, every_fold=[], **fields)

    def typical(self, of_items: Tensor, of_held_out: Tensor) -> Tensor:
        """Those of the outputs (N, ...) that are for unlabelled items. If they are few, the held-out ones (h, ...) too.

        The outputs for examples that a head was fitted on are too confident to stand in.
        """
        typical = of_items[self.is_unlabelled]
        if len(typical) < FEWEST_UNLABELLED:
            typical = torch.cat([typical, of_held_out])
        return typical if len(typical) else of_items
