"""Featurisers turn items into vectors, without labels. A labeller uses every one that suits its items."""

from collections.abc import Mapping

from torch import Tensor

from latentune.features.base import Featuriser
from latentune.features.columns import Columns
from latentune.features.image_statistics import ImageStatistics
from latentune.features.vae import LearnedFeatures, MirroredFeatures, Posteriors
from latentune.vae.model import Model

INPUTS, LEARNED, STATISTICS, MIRRORED = "inputs", "learned features", "image statistics", "mirrored features"
POSTERIORS = "posteriors"

#: The first that suits the items gives the main features, whose distances say most about the classes.
FEATURISERS: dict[str, type[Featuriser]] = {
    INPUTS: Columns,
    LEARNED: LearnedFeatures,
    STATISTICS: ImageStatistics,
    MIRRORED: MirroredFeatures,
    POSTERIORS: Posteriors,
}


def vectors_of(featurisers: Mapping[str, Featuriser], model: Model, inputs: Tensor) -> dict[str, Tensor]:
    """From `inputs` (n, *input_shape) to each featuriser's vectors (n, D), on the CPU."""
    return {name: featuriser.transform(inputs, model).cpu() for name, featuriser in featurisers.items()}
