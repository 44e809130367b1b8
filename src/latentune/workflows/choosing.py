"""The items that a labeller offers to be labelled next, each with its reason."""

import numpy as np
import pandas as pd

from latentune.labelling.selection import medoids
from latentune.workflows.surveying import Survey
from latentune.workflows.transduction import Transduction

AT_RANDOM = "drawn at random"


def at_random(is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position. One order serves every call, so the items drawn over several are a random sample too."""
    order = np.random.default_rng([seed, 1]).permutation(len(is_open))
    return pd.Series(AT_RANDOM, order[is_open[order]][:count], object)


def most_useful(survey: Survey, known: Transduction | None, is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position, for `count` of the items that are open (N,), or for all of them."""
    candidates = np.flatnonzero(is_open[survey.positions])
    reason = "typical of a part of the data"
    if known:
        margins = known.learned.probabilities[candidates].topk(2).values.diff().numpy()[:, 0]
        candidates = candidates[np.argsort(-margins)[: max(len(candidates) // 4, count)]]
        reason = "between two classes"
    points = next(iter(survey.samples.values())).points.local.numpy()[candidates]
    chosen = pd.Series(reason, survey.positions[candidates[medoids(points, count, seed)]], object)
    is_left = is_open.copy()
    is_left[chosen.index] = False
    return pd.concat([chosen, at_random(is_left, count - len(chosen), seed)])
