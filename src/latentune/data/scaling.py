"""Centres, scales and bounds that a model may store, since they give away no item's own value."""

import math

import numpy as np

#: Standardised values are clipped to this, so that one wild cell cannot outweigh the rest of its row.
FARTHEST = 8.0
#: Where two rows make up this share of a variance, their values could be solved from the mean and the deviation.
DOMINANT = 0.75


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation along the first axis, with outliers drawn in first. A constant's scale is 1."""
    low, high = np.quantile(values, [0.05, 0.95], axis=0, method="nearest")
    reach = np.where(high > low, 2 * (high - low), np.inf)
    values = values.clip(low - reach, high + reach)
    centre, deviation = moments(values)
    return centre, np.where(deviation > 0, deviation, 1.0)


def moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation along the first axis, coarsely rounded where they would give a row away."""
    mean = values.mean(0)
    varies = np.ptp(values, axis=0) > 0
    deviation = np.where(varies, values.std(0), 1.0)
    squares = (values - mean) ** 2
    squares.partition(max(len(values) - 2, 0), axis=0)
    is_dominated = (varies & (squares[-2:].sum(0) > DOMINANT * squares.sum(0))) | (len(values) < 3)
    coarse = 4 ** np.round(np.log2(deviation) / 2)
    centre = np.where(is_dominated, np.round(mean / coarse) * coarse, mean)
    return centre, np.where(is_dominated, coarse, deviation) * varies


def rounded_outward(low: float, high: float, steps: int) -> tuple[float, float]:
    """To multiples of a power of ten, of which at least so many `steps` lie between them."""
    digits = -math.floor(math.log10((high - low) / steps))
    step = 10.0**-digits
    # The inner rounding keeps an error in the last bit from costing a whole step.
    ends = math.floor(round(low / step, 4)), math.ceil(round(high / step, 4))
    return round(ends[0] * step, digits), round(ends[1] * step, digits)
