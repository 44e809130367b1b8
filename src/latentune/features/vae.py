"""What a VAE's encoder makes of the items."""

from typing import Self

import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features import Featuriser
from latentune.vae.model import Model


class LearnedFeatures(Featuriser):
    """The posterior means, or the last `hidden` layer, which keeps more of an item after contrastive pretraining."""

    hidden: bool

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        config = model.config
        return cls(hidden=bool(config.contrastive) and not (config.fine_tuned or config.origin))

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        return model.vae.encoder.features(inputs) if self.hidden else model.in_views(inputs).mean


class MirroredFeatures(LearnedFeatures):
    """The sum for an image and its mirror image, which often show the same class."""

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        contrastive = model.config.contrastive
        # An encoder of textures has already learned to ignore mirroring.
        suits = model.preprocessing.kind == "image" and contrastive and contrastive.augment != "textures"
        return super().fit(data, model) if suits else None

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        return super().transform(inputs, model) + super().transform(inputs.flip(-1), model)


class Posteriors(Featuriser):
    """The means and then the variances that the model compares. Only the prototype head asks for them."""

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> None:
        return None

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        posteriors = model.comparable(model.in_views(inputs))
        return torch.cat([posteriors.mean, posteriors.variance], 1)
