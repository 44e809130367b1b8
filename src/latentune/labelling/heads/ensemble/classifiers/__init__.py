"""The classifiers that the ensemble is made of, under the names that a saved model knows them by."""

from latentune.labelling.heads.ensemble.classifiers import forest, graph, linear
from latentune.labelling.heads.ensemble.classifiers.base import Classifier

CLASSIFIERS: dict[str, type[Classifier]] = {
    "logistic regression": linear.Logistic,
    "linear probe": linear.LinearProbe,
    "kernel ridge": linear.Kernel,
    "forest": forest.Forest,
    "label propagation": graph.Propagation,
    "long-range propagation": graph.LongRangePropagation,
    "graph smoothing": graph.Smoothing,
    "soft k-means": linear.SoftKMeans,
    "gaussian mixture": linear.GaussianMixture,
}
