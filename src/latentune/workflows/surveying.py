"""The slow half of labelling, which needs no labels: a model of the items, and a sample of them in each space."""

import math
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.inputs import stream
from latentune.events import notice
from latentune.labelling.committee import Placed, taken
from latentune.labelling.recipes import INPUTS, LEARNED, MEASURES
from latentune.labelling.spaces import Sample
from latentune.models.model import Model, check_finite
from latentune.options import Augment
from latentune.training.settings import Training
from latentune.workflows.fitting import Network
from latentune.workflows.pretraining import Pretraining, pretrained

#: A larger sample joins small classes up better. Every other item is compared with all of it, and it is saved.
LARGEST_SAMPLE = 10_000
#: A table so wide that the sample would hold more numbers gets a smaller one, down to the smallest.
MOST_NUMBERS, SMALLEST_SAMPLE = 2**25, 2000


def model_of(data: Dataset, base: Model | None, augment: Augment | None, network: Network, run: Training) -> Model:
    """`base` as it is, if it has learned kinds from views or from labels. Else one that has, from `base` if any."""
    if base:
        network.refuse()
    if base and (base.config.learned_views or base.config.is_fine_tuned or augment == "none"):
        if run.steps or run.minutes:
            notice("The given model is used as it is. To train it further, use `pretrain -m` or `finetune`.")
        return base
    plan = Pretraining(cached=True) if augment == "none" else Pretraining("views", augment=augment, cached=True)
    return pretrained(data, base, plan, network, run)


class Survey:
    """The items at `positions` (N,) of `data`, which are all of them unless it is large, as `samples` by space."""

    def __init__(self, model: Model, data: Dataset, seed: int) -> None:
        self.model = model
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

    def place(self, positions: np.ndarray) -> Placed:
        """The items of the data at `positions`."""
        if self.is_whole:
            return taken({name: sample.points for name, sample in self.samples.items()}, positions)
        described = self._described(positions)
        return {name: self.samples[name].space.place_many(values) for name, values in described.items()}

    @torch.no_grad()
    def _described(self, positions: np.ndarray) -> dict[str, Tensor]:
        part = self._data.subset(positions)
        items = stream(part, self.model.config.preprocessing, self.model.device, "Encoding")
        chunks = [self.model.descriptions(chunk) for chunk in items]
        described = {name: torch.cat([chunk[name] for chunk in chunks]) for name in chunks[0]}
        check_finite(described[LEARNED].square(), part)
        return described
