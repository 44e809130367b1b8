"""Disentanglement metrics on plain arrays, defined as disentanglement_lib defines them.

`codes` are (N, d) numbers from any model and `factors` (N, K) the ground truth. Metrics that fit a predictor
also take rows to test it on. Logarithms are natural.
"""

from latentune.metrics.arrays import MetricWarning
from latentune.metrics.independence import gaussian_tc, mi_score
from latentune.metrics.information import mig, modularity, mutual_information
from latentune.metrics.interventions import beta_vae, factor_vae, irs
from latentune.metrics.predictors import dci, explicitness, sap, sap_continuous

__all__ = [
    "MetricWarning",
    "beta_vae",
    "dci",
    "explicitness",
    "factor_vae",
    "gaussian_tc",
    "irs",
    "mi_score",
    "mig",
    "modularity",
    "mutual_information",
    "sap",
    "sap_continuous",
]
