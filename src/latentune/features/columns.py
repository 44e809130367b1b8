"""Rows as they are: a table's columns, a text's embedding, a backbone's features, or a sound's."""

from typing import Self

from torch import Tensor

from latentune.data import Dataset
from latentune.features import Featuriser
from latentune.vae.model import Model


class Columns(Featuriser):
    may_lack_values = True

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        return None if model.preprocessing.kind == "image" else cls()

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        return model.config.preprocessing.with_missing(inputs).flatten(1)

    def sources(self, model: Model) -> list[str]:
        return list(getattr(model.config.preprocessing, "sources", ()))
