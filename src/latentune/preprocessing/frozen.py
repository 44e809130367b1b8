"""Items as the features of another model's frozen encoder."""

from __future__ import annotations

from typing import Literal

from latentune.deferred import torch
from latentune.preprocessing.scaling import FARTHEST
from latentune.preprocessing.vectors import Standardising


class FrozenPreprocessing(Standardising):
    """How an adapter scales its base's features. The adapter holds the base itself.

    `name` is the base's folder or OWNER/NAME@COMMIT. It is None if the base had no place, and is saved within.
    """

    kind: Literal["frozen"] = "frozen"
    name: str | None
    fingerprint: str

    def encode(self, rows: torch.Tensor) -> torch.Tensor:
        return super().encode(rows).clamp(-FARTHEST, FARTHEST)
