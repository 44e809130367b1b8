"""From stored items to what a network reads. A model keeps its preprocessing, and applies it to all data."""

from typing import Annotated

from pydantic import Field

from latentune.data.dataset import Dataset
from latentune.data.tables.table import TableItems
from latentune.errors import LatentuneError
from latentune.events import notice
from latentune.preprocessing.backbones import BackbonePreprocessing
from latentune.preprocessing.frozen import FrozenPreprocessing
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.tables import TablePreprocessing
from latentune.preprocessing.vectors import VectorPreprocessing

DIFFERENCES_NAMED = 10
#: The kinds whose inputs are another model's features of an item.
OF_FEATURES = ("backbone", "frozen")

Preprocessing = Annotated[
    ImagePreprocessing | VectorPreprocessing | TablePreprocessing | BackbonePreprocessing | FrozenPreprocessing,
    Field(discriminator="kind"),
]


def fit_preprocessing(data: Dataset, size: int | None, backbone: str | None = None) -> Preprocessing:
    if backbone:
        if size is not None:
            raise LatentuneError("A backbone chooses its own image size. Leave --size out.")
        return BackbonePreprocessing.fit(data, str(backbone))
    if len(data.items.shape) == 3:
        return ImagePreprocessing.fit(data, size)
    if size is not None:
        raise LatentuneError(f"--size is for images, but {data.name} holds rows. Leave it out.")
    return TablePreprocessing.fit(data) if isinstance(data.items, TableItems) else VectorPreprocessing.fit(data)


def mention_differences(preprocessing: Preprocessing, data: Dataset) -> None:
    """Between later `data` and what the model saw. Its answers may then be wrong, however confident."""
    found = preprocessing.differences(data)
    for difference in found[:DIFFERENCES_NAMED]:
        notice(f"{data.name}: {difference}.")
    if len(found) > DIFFERENCES_NAMED:
        notice(f"{data.name}: {len(found) - DIFFERENCES_NAMED:,} more columns differ from what the model saw.")
