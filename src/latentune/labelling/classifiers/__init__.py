"""The classifiers that a committee is made of, under the names that a saved model knows them by."""

from latentune.labelling.classifiers.base import Classifier, Evidence
from latentune.labelling.classifiers.forest import Forest
from latentune.labelling.classifiers.graph import FarPropagation, Propagation, Smoothing
from latentune.labelling.classifiers.kernel import Kernel
from latentune.labelling.classifiers.linear import LinearHead, Logistic, SoftKMeans, TellingColumns

CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic regression": Logistic,
    "linear head": LinearHead,
    "kernel ridge": Kernel,
    "forest": Forest,
    "wide propagation": Propagation,
    "far propagation": FarPropagation,
    "smoothing": Smoothing,
    "soft k-means": SoftKMeans,
    "telling columns": TellingColumns,
}

__all__ = ["CLASSIFIERS", "Classifier", "Evidence"]
