"""Featurisers turn items into vectors, without labels. A labeller uses every one that suits its items."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Annotated, ClassVar, Self, TypeVar

from pydantic import Field
from torch import Tensor

from latentune.data import Dataset
from latentune.preprocessing import OfItems
from latentune.store.contents import Part, table_of
from latentune.vae.model import Model

INPUTS, LEARNED, STATISTICS, MIRRORED = "inputs", "learned features", "image statistics", "mirrored features"
PRETRAINED, POSTERIORS, USED_COLUMNS = "pretrained features", "posteriors", "used columns"
IMAGE_AND_TEXT = "image and text features"

T = TypeVar("T")


class Featuriser(Part, ABC):
    """Whatever `fit` decides goes into its fields, which are saved with the labeller."""

    #: Whether its D values share a unit. If not, each is given the same variance.
    in_one_unit: ClassVar[bool] = True
    #: Whether NaN stands for a missing value, and not for a failure.
    may_lack_values: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        """None if it does not suit these items. It must not read their labels."""

    @abstractmethod
    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        """From the items as the model reads them, (n, *input_shape), to (n, D), in operations that ONNX has."""

    def sources(self, model: Model) -> list[str]:
        """The table's column that each of the D values comes from, if they come from columns."""
        return []


class ItemFeaturiser(Featuriser):
    """Reads the items through a `preprocessing` of its own, and not as the VAE does. `transform` is given its output.

    Any frozen model in it is named on the model's card, and is not exported: its features are an input of the graph.
    """

    preprocessing: Annotated[OfItems, Field(discriminator="kind")]

    def items_in(self, data: Dataset) -> Dataset:
        """What the preprocessing reads, with a row for each item of `data`."""
        return data

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        return inputs.flatten(1)

    def sources(self, model: Model) -> list[str]:
        return list(getattr(self.preprocessing, "sources", ()))


#: The first that suits the items gives the main features, whose distances say most about the classes.
FEATURISERS: dict[str, type[Featuriser]] = table_of(
    __name__,
    {
        INPUTS: "columns:Columns",
        LEARNED: "vae:LearnedFeatures",
        STATISTICS: "image_statistics:ImageStatistics",
        MIRRORED: "vae:MirroredFeatures",
        "colours": "visual_words:Colours",
        "textures": "visual_words:Textures",
        "coloured textures": "visual_words:ColouredTextures",
        "fine textures": "visual_words:FineTextures",
        "edges": "shapes:Edges",
        "outline": "shapes:Outline",
        PRETRAINED: "vision:Vision",
        USED_COLUMNS: "used_columns:UsedColumns",
        POSTERIORS: "vae:Posteriors",
    },
)


def reading_items(featurisers: Mapping[str, Featuriser]) -> dict[str, ItemFeaturiser]:
    return {name: featuriser for name, featuriser in featurisers.items() if isinstance(featuriser, ItemFeaturiser)}


def watched(by_featuriser: Mapping[str, T]) -> list[T]:
    """What belongs to those whose missing values make an item unusual: the main one, and then any used columns."""
    return [each for place, (name, each) in enumerate(by_featuriser.items()) if not place or name == USED_COLUMNS]


def vectors_of(
    featurisers: Mapping[str, Featuriser], model: Model, inputs: Tensor, own_inputs: Mapping[str, Tensor]
) -> dict[str, Tensor]:
    """Each featuriser's vectors (n, D) on the CPU: of its `own_inputs` if it has any, or else of the VAE's `inputs`."""
    return {name: each.transform(own_inputs.get(name, inputs), model).cpu() for name, each in featurisers.items()}
