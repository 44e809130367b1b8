"""The slow half of labelling, which needs no labels: the items' features, and their neighbours."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features import FEATURISERS, IMAGE_AND_TEXT, LEARNED, PRETRAINED, Featuriser
from latentune.labelling.encoders import Encoders
from latentune.labelling.features import Features, featurised
from latentune.labelling.pretraining import Pretrained
from latentune.labelling.spaces import Sample
from latentune.labelling.summary import advice_on
from latentune.messages import in_chunks

#: A larger sample joins small classes up better, and every other item is compared with all of it.
LARGEST_SAMPLE = 10_000
#: A table so wide that the sample would hold more numbers gets a smaller one, down to the smallest.
MOST_NUMBERS, SMALLEST_SAMPLE = 2**25, 2000
#: Up to so many numbers, all the items' features stay in memory. Past it, each answer encodes them again.
MOST_KEPT = 2**27
ANSWERED_AT_ONCE = 4096


class FeatureIndex:
    """The features of the `items` at `positions` (N,) of `data`, which are all of them unless it is large.

    They are by every featuriser that suits the items, and by any that the `encoders` add. A later batch is read by the
    `settled` featurisers of those before it, and the `earlier` items' vectors (M, D) follow its own among the `items`.
    """

    def __init__(
        self,
        vae: Pretrained,
        data: Dataset,
        seed: int,
        encoders: Encoders,
        settled: dict[str, Featuriser] | None = None,
        earlier: dict[str, Tensor] | None = None,
    ) -> None:
        self.vae = vae
        self.model = model = vae.model
        self._data = data
        self._earlier = earlier
        self.featurisers = settled or _fitted(data, vae) | encoders.added | encoders.of_columns
        shape = model.preprocessing.input_shape
        size = LARGEST_SAMPLE if len(shape) == 3 else MOST_NUMBERS // math.prod(shape)
        size = min(max(size, SMALLEST_SAMPLE), LARGEST_SAMPLE)
        self.positions = np.sort(np.random.default_rng(seed).permutation(len(data))[:size])
        vectors = self._with_earlier(self._vectors(self.positions))
        self.samples = {
            name: Sample(vectors[name], _numbered(featuriser.sources(model)), featuriser.in_one_unit)
            for name, featuriser in self.featurisers.items()
        }
        self.spaces = {name: sample.space for name, sample in self.samples.items()}
        self.items = Features(vectors, {name: sample.points for name, sample in self.samples.items()})
        self.advice = encoders.advice or ([] if {PRETRAINED, IMAGE_AND_TEXT} & set(vectors) else advice_on(model, data))

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == len(self._data)

    @property
    def column_names(self) -> list[str]:
        """Of the main features. Images and a backbone's features have none."""
        return list(dict.fromkeys(next(iter(self.featurisers.values())).sources(self.model)))

    def features(self, positions: np.ndarray | slice) -> Features:
        """Of the items of the data at `positions`."""
        if self.is_whole:
            return self.items[: len(self._data)][positions]
        if self._kept is None:
            return self._computed(positions)
        kept = self._kept[positions]
        scaled = {name: space.scaled(kept.vectors[name]) for name, space in self.spaces.items()}
        return Features(kept.vectors, {name: replace(kept.points[name], values=scaled[name]) for name in scaled})

    def most_vectors(self, seed: int) -> dict[str, Tensor]:
        """Of all the items, or of a random sample if those would fill the memory."""
        most = MOST_NUMBERS // sum(vectors.shape[1] for vectors in self.items.vectors.values())
        if self.is_whole or most <= len(self.positions):
            return self.items.vectors
        positions = np.sort(np.random.default_rng(seed).permutation(len(self._data))[:most])
        return self._with_earlier(self._vectors(positions))

    def chunks(self) -> Iterator[tuple[slice, Features]]:
        """All the items in order, a few at a time."""
        for chunk in in_chunks(len(self._data), ANSWERED_AT_ONCE, "Labelling"):
            yield chunk, self.features(chunk)

    @cached_property
    def _kept(self) -> Features | None:
        one = _without_values(self.items[:1])
        numbers = sum(tensor.numel() for points in one.points.values() for tensor in vars(points).values())
        numbers += sum(vectors.numel() for vectors in one.vectors.values())
        if numbers * len(self._data) > MOST_KEPT:
            return None
        chunks = in_chunks(len(self._data), ANSWERED_AT_ONCE, "Finding neighbours")
        return Features.cat([_without_values(self._computed(chunk)) for chunk in chunks])

    def _computed(self, positions: np.ndarray | slice) -> Features:
        vectors = self._vectors(positions)
        return Features(vectors, {name: space.transform_many(vectors[name]) for name, space in self.spaces.items()})

    def _vectors(self, positions: np.ndarray | slice) -> dict[str, Tensor]:
        chunks = list(featurised(self._data.subset(positions), self.featurisers, self.model, "Encoding"))
        return {name: torch.cat([chunk[name] for chunk in chunks]) for name in self.featurisers}

    def _with_earlier(self, vectors: dict[str, Tensor]) -> dict[str, Tensor]:
        earlier = self._earlier
        return {name: torch.cat([own, earlier[name]]) for name, own in vectors.items()} if earlier else vectors


def _fitted(data: Dataset, vae: Pretrained) -> dict[str, Featuriser]:
    fitted = {name: kind.fit(data, vae.model) for name, kind in FEATURISERS.items() if vae.is_read or name != LEARNED}
    return {name: featuriser for name, featuriser in fitted.items() if featuriser}


def _without_values(features: Features) -> Features:
    """In half the memory. The points' values are only the vectors, scaled."""
    points = {name: replace(each, values=each.values[:, :0].clone()) for name, each in features.points.items()}
    return Features(features.vectors, points)


def _numbered(sources: list[str]) -> Tensor | None:
    return torch.tensor(pd.factorize(np.array(sources, object))[0]) if sources else None
