"""The items that a labeller offers to be labelled next, each with its reason."""

import math

import numpy as np
import pandas as pd
from torch import Tensor

from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.fit import Fit
from latentune.labelling.novelty import NOVEL
from latentune.labelling.relevance import Evidence
from latentune.labelling.selection import coordinates, select, uncertainty

#: Of a batch, for novel items. More reach rare classes sooner, and spend labels on outliers.
NOVEL_SHARE = 0.1
#: Below this margin, an item is said to lie between two classes.
NARROW = 0.5


def at_random(is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position. One order serves every call, so the items drawn over several are a random sample too."""
    order = np.random.default_rng([seed, 1]).permutation(len(is_open))
    return pd.Series("drawn at random", order[is_open[order]][:count], object)


def most_useful(index: FeatureIndex, fit: Fit | None, is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position, for `count` of the items that are open (N,), or for all of them."""
    is_open = is_open.copy()
    random = np.random.default_rng([seed, 2, int(is_open.sum())])

    def coordinates_of(positions: np.ndarray) -> Tensor:
        items = index.features(positions)
        if fit is None:
            return coordinates(items)
        evidence = Evidence(fit.training.examples.main, fit.training.labels, fit.training.main)
        return coordinates(items, evidence.scales, fit.predictor.predict_proba(items))

    def take(weights: np.ndarray, count: int) -> np.ndarray:
        taken = select(coordinates_of, weights, is_open, count, random)
        is_open[taken] = False
        return taken

    if fit is None:
        chosen = pd.Series("typical of a part with no label", take(np.ones(len(is_open)), count), object)
    else:
        novelty = fit.predictions.novelty.astype(float)
        novel = take(np.where(novelty >= NOVEL, np.exp(novelty), 0), min(math.ceil(NOVEL_SHARE * count), count - 1))
        positions = np.append(novel, take(uncertainty(fit.predictions.margins), count - len(novel)))
        chosen = pd.Series(_reasons(fit, positions), positions, object)
    return pd.concat([chosen, at_random(is_open, count - len(chosen), seed)])


def _reasons(fit: Fit, positions: np.ndarray) -> list[str]:
    predictions = fit.predictions
    classes = fit.data.classes
    grouped = {position for group in fit.new_classes for position in group.tolist()}

    def reason(position: int) -> str:
        if position in grouped:
            return "may be a new class"
        if predictions.novelty[position] >= NOVEL:
            return "unlike every labelled class"
        if predictions.margins[position] < NARROW:
            return f"could also be {classes[predictions.runners_up[position]]}"
        return "typical of a part with few labels"

    return [reason(position) for position in positions.tolist()]
