"""From stored items to what a network reads. A model keeps its preprocessing, and applies it to all data."""

from typing import Annotated

from pydantic import Field

from latentune.data import Dataset, TableItems
from latentune.data.expression import ExpressionItems
from latentune.messages import LatentuneError
from latentune.preprocessing.backbones import BackbonePreprocessing
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.tables import TablePreprocessing
from latentune.preprocessing.vectors import FrozenPreprocessing, VectorPreprocessing

OfItems = ImagePreprocessing | VectorPreprocessing | TablePreprocessing | BackbonePreprocessing
Preprocessing = Annotated[OfItems | FrozenPreprocessing, Field(discriminator="kind")]


def fit_preprocessing(data: Dataset, size: int | None, backbone: str | None = None) -> OfItems:
    if backbone:
        if size is not None:
            raise LatentuneError("A backbone chooses its own image size. Leave --size out.")
        return BackbonePreprocessing.fit(data, str(backbone))
    if len(data.items.shape) == 3:
        return ImagePreprocessing.fit(data, size)
    if size is not None:
        raise LatentuneError(f"--size is for images, but {data.name} holds rows. Leave it out.")
    has_names = isinstance(data.items, TableItems | ExpressionItems)
    return TablePreprocessing.fit(data) if has_names else VectorPreprocessing.fit(data)
