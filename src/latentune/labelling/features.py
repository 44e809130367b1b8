"""What a head reads, and all that it learns from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features import Featuriser, reading_items, vectors_of, watched
from latentune.labelling.spaces import Points, Sample, Space
from latentune.preprocessing.inputs import check_finite, prepared_on
from latentune.vae.model import Model

#: So many unlabelled items are enough to show how confident a head usually is.
FEWEST_UNLABELLED = 30
#: A label that was chosen, and not drawn at random, counts for so much. Higher narrows the interval past the truth.
CHOSEN_WORTH = 0.3


@dataclass(frozen=True, eq=False)
class Features:
    """Of n items, by featuriser: their `vectors` (n, D), and as `points` among the items of a feature index, if any."""

    vectors: dict[str, Tensor]
    points: dict[str, Points]

    @classmethod
    def of(cls, vectors: dict[str, Tensor], index: Mapping[str, Space]) -> Self:
        return cls(vectors, {name: space.transform(vectors[name]) for name, space in index.items()})

    @classmethod
    def cat(cls, parts: list[Self]) -> Self:
        vectors = {name: torch.cat([part.vectors[name] for part in parts]) for name in parts[0].vectors}
        return cls(vectors, {name: Points.cat([part.points[name] for part in parts]) for name in parts[0].points})

    def __getitem__(self, positions: Any) -> Self:
        vectors = {name: each[positions] for name, each in self.vectors.items()}
        return type(self)(vectors, {name: each[positions] for name, each in self.points.items()})

    @property
    def main(self) -> Points:
        """By the first featuriser."""
        return next(iter(self.points.values()))

    @property
    def is_missing(self) -> Tensor:
        """(n, D), of the values of the `watched` featurisers, side by side."""
        return torch.cat(watched(self.vectors), 1).isnan()

    @cached_property
    def is_blank(self) -> Tensor:
        """(n,): the item is a row with no values at all."""
        return next(iter(self.vectors.values())).isnan().all(1)


@torch.no_grad()
def featurised(
    data: Dataset, featurisers: Mapping[str, Featuriser], model: Model, task: str
) -> Iterator[dict[str, Tensor]]:
    """The items' vectors (n, D) by featuriser, in order and a few at a time."""
    done = 0
    readers = {name: (each.items_in(data), each.preprocessing) for name, each in reading_items(featurisers).items()}
    for inputs in model.stream(data, task):
        chunk = slice(done, done + len(inputs))
        own_inputs = {name: prepared_on(model.device, *reader, chunk) for name, reader in readers.items()}
        vectors = vectors_of(featurisers, model, inputs, own_inputs)
        for name, featuriser in featurisers.items():
            if not featuriser.may_lack_values:
                check_finite(vectors[name].square(), data, done)
        done += len(inputs)
        yield vectors


@dataclass(frozen=True, eq=False)
class TrainingSet:
    """n `examples` among N `items` of the data, labelled or not.

    Their `labels` (n,) cover every class. Where the `targets` (n, K) are not classes, the labels are only their strata.
    """

    items: Features
    samples: dict[str, Sample]  # the same items with their neighbour graphs, by featuriser
    is_unlabelled: np.ndarray  # (N,): the items that the estimate of accuracy is for
    examples: Features
    labels: Tensor
    every_fold: list[np.ndarray]  # positions of examples, for cross-validation
    replicates: np.ndarray  # (n,), one number for those that are not independent
    is_seen: np.ndarray  # (n,): the model was fine-tuned on it, so holding it out would prove nothing
    is_chosen: np.ndarray  # (n,): it was not drawn at random
    targets: Tensor | None = None
    untypical: tuple[int, ...] = ()  # positions of examples from unlike batches, which say little of the items
    drifted: np.ndarray | None = None  # (N,): the item is of the batch to label, where that is unlike the other items
    anchors: dict[str, Tensor] = field(default_factory=dict)  # (K, D): the targets' descriptions, by featuriser

    @classmethod
    def without_examples(cls, items: Features, samples: dict[str, Sample], is_unlabelled: np.ndarray) -> Self:
        """For pseudo-labels to be added to."""
        none, never = np.empty(0, int), np.empty(0, bool)
        return cls(items, samples, is_unlabelled, items[:0], torch.tensor(none), [], none, never, never)

    @property
    def main(self) -> Sample:
        return next(iter(self.samples.values()))

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """Without the examples that were seen in training, or are untypical."""
        unseen = (fold[~self.is_seen[fold] & ~np.isin(fold, self.untypical)] for fold in self.every_fold)
        return [fold for fold in unseen if len(fold)]

    @property
    def held_out(self) -> np.ndarray:
        """The positions (h,) of the examples of all the folds, in their order."""
        return np.concatenate([np.empty(0, int), *self.folds])

    @property
    def worth(self) -> np.ndarray:
        """(h,): what each held-out label tells of the accuracy, where a random one tells 1."""
        return np.where(self.is_chosen[self.held_out], CHOSEN_WORTH, 1)

    @property
    def independence(self) -> float:
        """The share of the held-out labels that are not replicates of others."""
        return len(set(self.replicates[self.held_out])) / max(len(self.held_out), 1)

    def without(self, fold: np.ndarray) -> Self:
        """With the examples at those positions left out, and no folds of its own."""
        kept = np.delete(np.arange(len(self.labels)), fold)
        fields = {
            name: getattr(self, name)[kept] for name in ("examples", "labels", "replicates", "is_seen", "is_chosen")
        }
        return replace(self, every_fold=[], targets=None if self.targets is None else self.targets[kept], **fields)

    def typical(self, of_items: Tensor, of_held_out: Tensor) -> Tensor:
        """Those of the outputs (N, ...) that are for unlabelled items. If they are few, the held-out ones (h, ...) too.

        The outputs for examples that a head was fitted on are too confident to stand in.
        """
        typical = of_items[self.is_unlabelled]
        if len(typical) < FEWEST_UNLABELLED:
            typical = torch.cat([typical, of_held_out])
        return typical if len(typical) else of_items
