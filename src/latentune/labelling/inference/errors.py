"""What the errors of predicted numbers show: their usual size, and how wide an interval must be."""

import math
from typing import Any

import numpy as np
from scipy.special import stdtrit

from latentune.labelling.inference.intervals import TAIL, mean_interval

COVERAGE = 0.9
#: The worst error that a sample leaves room for is so many times as far out as the worst that it shows: from the
#: least, where the errors are symmetric, to the most, on the long side of skewed ones.
LEAST_UNSEEN, MOST_UNSEEN = 1.25, 3.0


def conformal_multiple(scores: np.ndarray) -> float:
    """That 90% of new scores are under, from exchangeable `scores` (h,) (Vovk, Gammerman and Shafer, 2005).

    Under 9 scores cannot show that. It is then at least what Student's t gives for errors in deviations.
    """
    count = len(scores)
    rank = COVERAGE * (count + 1)
    if rank > count + 1e-9:
        return float(scores.max(initial=stdtrit(max(count, 1), (1 + COVERAGE) / 2)))
    return float(np.interp(rank, np.arange(1, count + 1), np.sort(scores)))


def error_sizes(truth: np.ndarray, predicted: np.ndarray) -> dict[str, Any]:
    """Of n predictions: `rmse` with a 95% interval, `mae`, `r2`, and `baseline_rmse`, by the mean of the others."""
    count, squares = len(truth), np.square(truth - predicted)
    interval = mean_interval(squares, 0, MOST_UNSEEN * squares.max(), 10**9)
    return {
        "rmse": math.sqrt(squares.mean()),
        "rmse_interval": np.sqrt(interval).tolist(),
        "mae": float(np.sqrt(squares).mean()),
        "r2": float(1 - squares.mean() / truth.var()) if np.ptp(truth) else None,
        "baseline_rmse": float(truth.std() * count / max(count - 1, 1)),
    }


def mean_error_interval(own: np.ndarray, everyone: np.ndarray, others: int) -> tuple[float, float]:
    """At 95%, for so many `others` of a group, from its `own` random errors (n,), which are among those of `everyone`.

    Skewed errors have a rare large one that a sample mostly misses, so room is left for one worse than any seen.
    """
    if len(everyone) < 2:
        return math.nan, math.nan
    middle = everyone.mean()
    least_reach = stdtrit(len(everyone) - 1, 1 - TAIL) * everyone.std(ddof=1)
    seen = np.array([middle - everyone.min(), everyone.max() - middle])
    stretches = np.clip(seen / seen[::-1].clip(min=1e-300), LEAST_UNSEEN, MOST_UNSEEN)
    below, above = np.maximum(stretches * seen, least_reach)
    return mean_interval(own, middle - below, middle + above, others)
