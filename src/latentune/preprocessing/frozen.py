"""Items as the features of another model's frozen encoder."""

from __future__ import annotations

import math
from typing import Any, Literal, Protocol

import numpy as np
from pydantic import PrivateAttr

from latentune.data.dataset import Dataset
from latentune.deferred import torch
from latentune.preprocessing.scaling import FARTHEST, centre_and_scale
from latentune.preprocessing.vectors import Standardising

ITEMS_FOR_SCALING = 5000


class Base(Protocol):
    #: The `Model`, which belongs to a higher layer.
    model: Any

    def features(self, data: Dataset, positions: Any) -> np.ndarray: ...


class FrozenPreprocessing(Standardising):
    """`name` is the base's folder or OWNER/NAME@COMMIT. It is None if the base had no place, and is saved within."""

    kind: Literal["frozen"] = "frozen"
    name: str | None
    fingerprint: str
    _base: Base = PrivateAttr()

    @staticmethod
    def fit(data: Dataset, base: Base, name: str | None, fingerprint: str) -> FrozenPreprocessing:
        features = base.features(data, slice(None, None, math.ceil(len(data) / ITEMS_FOR_SCALING)))
        centre, scale = centre_and_scale(features.astype(np.float64))
        fitted = FrozenPreprocessing(name=name, fingerprint=fingerprint, centre=centre.tolist(), scale=scale.tolist())
        fitted.attach(base)
        return fitted

    def attach(self, base: Base) -> None:
        self._base = base

    @property
    def base(self) -> Base:
        return self._base

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D)."""
        return self.encode(torch.from_numpy(self._base.features(data, positions)))

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        return super().encode(rows).clamp(-FARTHEST, FARTHEST)

    def differences(self, data: Dataset) -> list[str]:
        return self._base.model.config.preprocessing.differences(data)
