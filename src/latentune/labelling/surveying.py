"""The slow half of labelling, which needs no labels: a model of the items, and a sample of them in each space."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.events import in_chunks, notice
from latentune.labelling.recipes import INPUTS, LEARNED, MEASURES
from latentune.labelling.spaces import Placed, Points, Sample, taken
from latentune.labelling.summaries import advice_on
from latentune.options import Augment
from latentune.preprocessing.inputs import stream
from latentune.vae.adapter import needs_adapter, new_adapter
from latentune.vae.fitting import Network
from latentune.vae.model import Model, check_finite
from latentune.vae.training.settings import Training
from latentune.verbs.pretraining import Pretraining, pretrained

#: A larger sample joins small classes up better. Every other item is compared with all of it, and it is saved.
LARGEST_SAMPLE = 10_000
#: A table so wide that the sample would hold more numbers gets a smaller one, down to the smallest.
MOST_NUMBERS, SMALLEST_SAMPLE = 2**25, 2000
#: Up to so many numbers, all the items stay placed. Past it, each answer encodes them again, in little memory.
MOST_KEPT = 2**27
ANSWERED_AT_ONCE = 4096


def model_of(data: Dataset, base: Model | None, augment: Augment | None, network: Network, run: Training) -> Model:
    """`base` as it is, if it has learned kinds from views or from labels. Else one that has, from `base` if any."""
    if base:
        network.refuse()
    if base and (base.config.learned_views or base.config.is_fine_tuned or augment == "none"):
        if run.steps or run.minutes:
            notice("The given model is used as it is. To train it further, use `pretrain -m` or `finetune`.")
        return base
    if base and needs_adapter(base):
        base = new_adapter(base, data, run)
    plan = Pretraining(cached=True) if augment == "none" else Pretraining("views", augment=augment, cached=True)
    return pretrained(data, base, plan, network, run)


class Survey:
    """The items at `positions` (N,) of `data`, which are all of them unless it is large, as `samples` by space."""

    def __init__(self, model: Model, data: Dataset, seed: int) -> None:
        self.model = model
        self.advice = advice_on(model, data)
        self._data = data
        shape = model.config.preprocessing.input_shape
        size = LARGEST_SAMPLE if len(shape) == 3 else MOST_NUMBERS // math.prod(shape)
        size = min(max(size, SMALLEST_SAMPLE), LARGEST_SAMPLE)
        self.positions = np.sort(np.random.default_rng(seed).permutation(len(data))[:size])
        self.samples = {
            name: Sample(values, self._columns if name == INPUTS else None, in_one_unit=name != MEASURES)
            for name, values in self._described(self.positions).items()
        }

    @property
    def is_whole(self) -> bool:
        return len(self.positions) == len(self._data)

    @cached_property
    def column_names(self) -> list[str]:
        """Of the rows' columns. Images and a backbone's features have none."""
        return list(dict.fromkeys(getattr(self.model.config.preprocessing, "sources", ())))

    @property
    def _columns(self) -> Tensor | None:
        sources = getattr(self.model.config.preprocessing, "sources", ())
        return torch.tensor(pd.Index(self.column_names).get_indexer(sources)) if sources else None

    def place(self, positions: np.ndarray | slice) -> Placed:
        """The items of the data at `positions`."""
        return self._placed(positions) if self._kept is None else taken(self._kept, positions)

    def chunks(self) -> Iterator[tuple[slice, Placed]]:
        """All the items in order, a few at a time. The sample is one chunk, if it is all of them."""
        size = len(self._data) if self.is_whole else ANSWERED_AT_ONCE
        for chunk in in_chunks(len(self._data), size, "Labelling"):
            yield chunk, self.place(chunk)

    @cached_property
    def _kept(self) -> Placed | None:
        sample = {name: each.points for name, each in self.samples.items()}
        if self.is_whole:
            return sample
        numbers = sum(tensor[0].numel() for points in sample.values() for tensor in vars(points).values())
        if numbers * len(self._data) > MOST_KEPT:
            return None
        parts = [self._placed(chunk) for chunk in in_chunks(len(self._data), ANSWERED_AT_ONCE, "Placing")]
        return {name: Points.cat([part.pop(name) for part in parts]) for name in sample}

    def _placed(self, positions: np.ndarray | slice) -> Placed:
        described = self._described(positions)
        return {name: self.samples[name].space.place_many(values) for name, values in described.items()}

    @torch.no_grad()
    def _described(self, positions: np.ndarray | slice) -> dict[str, Tensor]:
        part = self._data.subset(positions)
        items = stream(part, self.model.config.preprocessing, self.model.device, "Encoding")
        chunks = [self.model.descriptions(chunk) for chunk in items]
        described = {name: torch.cat([chunk[name] for chunk in chunks]) for name in chunks[0]}
        check_finite(described[LEARNED].square(), part)
        return described
