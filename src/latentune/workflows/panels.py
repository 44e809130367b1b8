"""The members of `label`'s committee: which spaces are read, for each way that a model was trained."""

from typing import Protocol

import numpy as np
import torch

from latentune.data.dataset import Dataset
from latentune.data.inputs import stream
from latentune.methods.labelling.readers import READERS, Space
from latentune.methods.views.measures import probabilities_by
from latentune.models.model import Model
from latentune.workflows.viewing import measures_of

#: Added to a reader's probabilities, so that a clear measure can overrule it.
DOUBT = 1e-3


class Panel(Protocol):
    names: list[str]

    def read(self, labels: np.ndarray, fold: int | None) -> np.ndarray:
        """Each member's probabilities (M, N, K), from `labels` (N,) in which `fold`, if any, is hidden."""


def _on(*spaces: str) -> list[str]:
    return [f"{reader} on {space}" for space in spaces for reader in READERS]


class FineTunedPanel:
    """Reads the `inputs` (N, D), and the latents of a model for each fold that never saw its labels."""

    names = _on("inputs", "fine-tuned latents")

    def __init__(self, data: Dataset, inputs: np.ndarray, models: list[Model]) -> None:
        self._inputs = Space(inputs)
        self._latents = [Space(model.compared(data).mean.numpy(force=True)) for model in models]

    def read(self, labels: np.ndarray, fold: int | None) -> np.ndarray:
        latents = self._latents if fold is None else [self._latents[fold]]
        return np.concatenate([self._inputs.read(labels), np.mean([space.read(labels) for space in latents], 0)])


class ViewsPanel:
    """Reads the pixels (N, D), and what one model learned from views.

    Views teach a model to ignore such things as brightness. Where the labels show that one of them matters, plain
    measures of it are multiplied back in. Photographs are read with and without regard to left and right.
    """

    def __init__(self, data: Dataset, pixels: np.ndarray, models: list[Model]) -> None:
        features = features_of(models[0], data)
        self._learned = {"learned features": Space(features)}
        if models[0].config.pretraining.get("augment") == "photos":
            self._learned["mirrored features"] = Space(features + features_of(models[0], data, mirrored=True))
        self._pixels = Space(pixels)
        self._measures = np.hstack(list(measures_of(data).values()))
        self.names = _on(*self._learned, "learned features and measures", "pixels and measures")

    def read(self, labels: np.ndarray, fold: int | None) -> np.ndarray:
        learned = [space.read(labels) for space in self._learned.values()]
        joint = np.concatenate([learned[0], self._pixels.read(labels)]) + DOUBT
        joint *= probabilities_by(self._measures, labels)
        return np.concatenate([*learned, joint / joint.sum(2, keepdims=True)])


@torch.no_grad()
def features_of(model: Model, data: Dataset, mirrored: bool = False) -> np.ndarray:
    """(N, F). The layer before the latents has lost less to the views, and reads better."""
    encoder, features = model.vae.encoder, []
    for items in stream(data, model.config.preprocessing, model.device, "Encoding"):
        seen = items.flip(-1) if mirrored else items
        features.append(encoder(seen).mean if model.config.origin else encoder.features(seen))
    return torch.cat(features).numpy(force=True)
