"""Featurisers turn items into vectors, without labels. A labeller uses every one that suits its items."""

from collections.abc import Mapping

from torch import Tensor

from latentune.features.base import Featuriser
from latentune.store.contents import table_of
from latentune.vae.model import Model

INPUTS, LEARNED, STATISTICS, MIRRORED = "inputs", "learned features", "image statistics", "mirrored features"
POSTERIORS = "posteriors"

#: The first that suits the items gives the main features, whose distances say most about the classes.
FEATURISERS: dict[str, type[Featuriser]] = table_of(
    __name__,
    {
        INPUTS: "columns:Columns",
        LEARNED: "vae:LearnedFeatures",
        STATISTICS: "image_statistics:ImageStatistics",
        MIRRORED: "vae:MirroredFeatures",
        POSTERIORS: "vae:Posteriors",
    },
)


def vectors_of(featurisers: Mapping[str, Featuriser], model: Model, inputs: Tensor) -> dict[str, Tensor]:
    """From `inputs` (n, *input_shape) to each featuriser's vectors (n, D), on the CPU."""
    return {name: featuriser.transform(inputs, model).cpu() for name, featuriser in featurisers.items()}
