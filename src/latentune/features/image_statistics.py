"""An image's brightness, colour, size, position and orientation, which contrastive pretraining learns to ignore."""

from typing import Self

import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.data.images.measures import measure
from latentune.features import Featuriser
from latentune.vae.model import Model


class ImageStatistics(Featuriser):
    in_one_unit = False

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        return cls() if model.preprocessing.kind == "image" else None

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        return torch.cat(list(measure(inputs).values()), 1)
