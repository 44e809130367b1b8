"""The classifiers that the ensemble is made of, under the names that a saved model knows them by."""

from latentune.labelling.heads.ensemble.classifiers.base import Classifier
from latentune.labelling.heads.ensemble.classifiers.forest import Forest
from latentune.labelling.heads.ensemble.classifiers.graph import LongRangePropagation, Propagation, Smoothing
from latentune.labelling.heads.ensemble.classifiers.linear import (
    GaussianMixture,
    Kernel,
    LinearProbe,
    Logistic,
    SoftKMeans,
)

CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic regression": Logistic,
    "linear probe": LinearProbe,
    "kernel ridge": Kernel,
    "forest": Forest,
    "label propagation": Propagation,
    "long-range propagation": LongRangePropagation,
    "graph smoothing": Smoothing,
    "soft k-means": SoftKMeans,
    "gaussian mixture": GaussianMixture,
}
