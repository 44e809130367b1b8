"""From stored items to what a network reads. A model keeps its preprocessing, and applies it to all data."""

from dataclasses import replace
from typing import Annotated

from pydantic import Field

from latentune.data import Dataset, SoundFiles, TableItems
from latentune.data.expression import ExpressionItems
from latentune.messages import LatentuneError
from latentune.options import AUTO, NONE, refuse_unused
from latentune.preprocessing.backbones import EXAMPLE, BackbonePreprocessing
from latentune.preprocessing.columns.text import NGRAMS
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.sounds import SoundPreprocessing
from latentune.preprocessing.tables import TablePreprocessing
from latentune.preprocessing.vectors import FrozenPreprocessing, VectorPreprocessing

OfItems = ImagePreprocessing | VectorPreprocessing | TablePreprocessing | BackbonePreprocessing | SoundPreprocessing
Preprocessing = Annotated[OfItems | FrozenPreprocessing, Field(discriminator="kind")]


def fit_preprocessing(data: Dataset, size: int | None, backbone: str | None = None) -> OfItems:
    if backbone == AUTO:
        raise LatentuneError(f"--backbone auto is for labelling. Name a model, such as {EXAMPLE}, or leave it out.")
    if isinstance(data.items, SoundFiles):
        refuse_unused(f"{data.name} holds sounds", size=size)
        return SoundPreprocessing.fit(data, str(backbone) if backbone and backbone != NONE else None)
    if backbone == NONE:
        data = with_ngrams(data)
    elif backbone:
        if size is not None:
            raise LatentuneError("A backbone chooses its own image size. Leave --size out.")
        return BackbonePreprocessing.fit(data, str(backbone))
    if len(data.items.shape) == 3:
        return ImagePreprocessing.fit(data, size)
    if size is not None:
        raise LatentuneError(f"--size is for images, but {data.name} holds rows. Leave it out.")
    has_names = isinstance(data.items, TableItems | ExpressionItems)
    return TablePreprocessing.fit(data) if has_names else VectorPreprocessing.fit(data)


def with_ngrams(data: Dataset) -> Dataset:
    """Any text is then read without a download, unless the user named its encoder."""
    items = data.items
    if not isinstance(items, TableItems) or items.hints.text_backbone:
        return data
    return replace(data, items=items.with_hints(replace(items.hints, text_backbone=NGRAMS), data.name))
