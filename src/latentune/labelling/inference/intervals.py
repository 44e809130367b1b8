"""95% intervals that hold for small samples and rare events."""

import math
from typing import Any

import numpy as np
from scipy.special import betaincinv

TAIL = 0.025


def wilson(share: float, count: float, tail: float = TAIL) -> list[float]:
    """For a `share` of `count` independent trials. Neither need be whole."""
    from scipy.stats import binomtest  # slow to import, and not needed to load a model

    trials = max(round(count), 1)
    fewer, more = (binomtest(whole(round(share * trials, 6)), trials) for whole in (math.floor, math.ceil))
    low, high = (each.proportion_ci(1 - 2 * tail, method="wilson") for each in (fewer, more))
    return [float(low.low), float(high.high)]


def measured_share(is_right: np.ndarray, skipped: int = 0) -> dict[str, Any]:
    """Of random checks (n,). The interval allows for the `skipped` ones being all wrong, or all right."""
    right, drawn = int(is_right.sum()), len(is_right) + skipped
    interval = [wilson(right / drawn, drawn)[0], wilson((right + skipped) / drawn, drawn)[1]]
    return {"checked": len(is_right), "right": right, "accuracy": right / len(is_right), "interval": interval}


def mean_interval(sample: np.ndarray, least: float, most: float, others: int) -> tuple[float, float]:
    """For the mean of so many `others`, from a random `sample` (n,) of values that lie from `least` to `most`.

    Each end is that of a Bayesian bootstrap with one more value, the worst possible (Gaffke, 2005). So a sample that
    shows no error still leaves room for some. For values of 0 and 1, this is Clopper and Pearson's interval.
    """
    least, most = min(least, sample.min(initial=least)), max(most, sample.max(initial=most))
    if least == most:
        return least, most
    scaled = (sample - least) / (most - least)
    low = _lowest_mean(scaled, others)
    high = 1 - _lowest_mean(1 - scaled, others)
    return least + low * (most - least), least + high * (most - least)


def _lowest_mean(sample: np.ndarray, others: int) -> float:
    """Of values from 0 to 1. The bootstrap's distribution is taken for the beta one with its mean and variance."""
    values = np.append(sample, 0)
    mean = values.mean()
    variance = values.var() * (1 + len(values) / others) / (len(values) + 1)
    if not 0 < variance < mean * (1 - mean) - 1e-12:
        return 0.0
    size = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * size, (1 - mean) * size, TAIL))
