"""What a head reads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.features import vectors_of
from latentune.features.base import Featuriser
from latentune.labelling.spaces import Points, Space
from latentune.preprocessing.inputs import check_finite
from latentune.vae.model import Model


@dataclass(frozen=True, eq=False)
class Features:
    """Of n items, by featuriser: their `vectors` (n, D), and as `points` among the items of a feature index, if any."""

    vectors: dict[str, Tensor]
    points: dict[str, Points]

    @staticmethod
    def of(vectors: dict[str, Tensor], index: Mapping[str, Space]) -> Features:
        return Features(vectors, {name: space.transform(vectors[name]) for name, space in index.items()})

    @staticmethod
    def cat(parts: list[Features]) -> Features:
        vectors = {name: torch.cat([part.vectors[name] for part in parts]) for name in parts[0].vectors}
        return Features(vectors, {name: Points.cat([part.points[name] for part in parts]) for name in parts[0].points})

    def __getitem__(self, positions: Any) -> Features:
        vectors = {name: each[positions] for name, each in self.vectors.items()}
        return Features(vectors, {name: each[positions] for name, each in self.points.items()})

    @property
    def main(self) -> Points:
        """By the first featuriser."""
        return next(iter(self.points.values()))

    @property
    def is_blank(self) -> Tensor:
        """(n,): the item is a row with no values at all."""
        return next(iter(self.vectors.values())).isnan().all(1)


@torch.no_grad()
def featurised(
    data: Dataset, featurisers: Mapping[str, Featuriser], model: Model, task: str
) -> Iterator[dict[str, Tensor]]:
    """The items' vectors (n, D) by featuriser, in order and a few at a time."""
    done = 0
    for inputs in model.stream(data, task):
        vectors = vectors_of(featurisers, model, inputs)
        for name, featuriser in featurisers.items():
            if not featuriser.may_lack_values:
                check_finite(vectors[name].square(), data, done)
        done += len(inputs)
        yield vectors
