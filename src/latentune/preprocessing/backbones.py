"""Images as the features of a frozen Hugging Face vision model, computed once and cached."""

from __future__ import annotations

import math
from typing import Any, Literal

import numpy as np
from PIL import Image

from latentune.data.dataset import Dataset
from latentune.data.images.pixels import Decoding, as_picture
from latentune.deferred import torch
from latentune.messages import LatentuneError, in_chunks, warn
from latentune.preprocessing.images import differences_in, planes_of
from latentune.preprocessing.pretrained.models import pinned
from latentune.preprocessing.pretrained.vision import EXAMPLE, Pooling, features_of
from latentune.preprocessing.vectors import Standardising

IMAGES_AT_ONCE = 8
IMAGES_FOR_SCALING = 5000


class BackbonePreprocessing(Standardising):
    """`revision` is the hub's commit, or a digest of a local folder."""

    kind: Literal["backbone"] = "backbone"
    name: str
    revision: str
    pooling: Pooling = "own"
    decoding: Decoding = Decoding()

    @staticmethod
    def fit(data: Dataset, name: str) -> BackbonePreprocessing:
        _check_images(data)
        name, revision = pinned(name, EXAMPLE)
        features = _features(name, revision, "own", data, slice(None, None, math.ceil(len(data) / IMAGES_FOR_SCALING)))
        # One scale for all, since distances between a backbone's features already mean something.
        scale = float((features - features.mean(0)).std()) or 1.0
        return BackbonePreprocessing(
            name=name,
            revision=revision,
            decoding=data.items.decoding,
            centre=features.mean(0).tolist(),
            scale=(scale,) * features.shape[1],
        )

    def prepare(self, data: Dataset, positions: Any) -> torch.Tensor:
        """(n, D)."""
        _check_images(data)
        features = _features(self.name, self.revision, self.pooling, data.decoded_by(self.decoding), positions)
        return self.encode(torch.from_numpy(features).double()).float()

    def differences(self, data: Dataset) -> list[str]:
        return differences_in(data, self.decoding)


def _check_images(data: Dataset) -> None:
    if not data.items.are_files and data.items.shape[2:] not in ((1,), (3,)):
        raise LatentuneError(f"A backbone takes grey or colour images, which {data.name} does not hold.")


def _in_colour(planes: list[Image.Image]) -> Image.Image:
    if len(planes) > 3:
        warn(f"A backbone sees only the first 3 of these images' {len(planes)} channels. Without one, all are read.")
    return as_picture(planes).convert("RGB")


def _features(name: str, revision: str, pooling: Pooling, data: Dataset, positions: Any) -> np.ndarray:
    positions = np.arange(len(data))[positions]
    chunks = in_chunks(len(positions), IMAGES_AT_ONCE, "Backbone")
    batches = (list(map(_in_colour, planes_of(data, positions[chunk]))) for chunk in chunks)
    return features_of(name, revision, pooling, batches)
