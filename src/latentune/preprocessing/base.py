"""What every kind of preprocessing answers for."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from latentune.data import Dataset, Shape
from latentune.data.items import describe_shape
from latentune.deferred import torch
from latentune.store.contents import Stored


class BasePreprocessing(Stored, ABC):
    @property
    @abstractmethod
    def input_shape(self) -> Shape:
        """(C, H, W) or (D,)."""

    @property
    def features_by(self) -> str | None:
        """What computes the inputs, if they are features from which an item cannot be made again."""
        return None

    @property
    def backbone(self) -> str | None:
        """The pretrained model that `--backbone` chose."""
        return None

    def describe(self) -> dict[str, Any]:
        """For `info`."""
        channels, *sides = self.input_shape
        return {"takes": describe_shape((*sides, channels))}

    def measures(self, data: Dataset) -> dict[str, np.ndarray]:
        """Plain qualities of each item that its features show, each (N,)."""
        return {}

    def with_missing(self, inputs: torch.Tensor) -> torch.Tensor:
        """The `inputs` (n, *input_shape), with NaN for whatever an item lacks."""
        return inputs
