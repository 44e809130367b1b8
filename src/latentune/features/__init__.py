"""Featurisers turn items into vectors, without labels. A labeller uses every one that suits its items."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import ClassVar, Self

from torch import Tensor

from latentune.data import Dataset
from latentune.store.contents import Part, table_of
from latentune.vae.model import Model

INPUTS, LEARNED, STATISTICS, MIRRORED = "inputs", "learned features", "image statistics", "mirrored features"
POSTERIORS = "posteriors"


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
        "edges": "shapes:Edges",
        "outline": "shapes:Outline",
        POSTERIORS: "vae:Posteriors",
    },
)


def vectors_of(featurisers: Mapping[str, Featuriser], model: Model, inputs: Tensor) -> dict[str, Tensor]:
    """From `inputs` (n, *input_shape) to each featuriser's vectors (n, D), on the CPU."""
    return {name: featuriser.transform(inputs, model).cpu() for name, featuriser in featurisers.items()}
