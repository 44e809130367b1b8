"""Confidence intervals."""

import numpy as np
from scipy.special import stdtrit


def mean_and_interval(fractions: np.ndarray) -> tuple[float, float]:
    """The mean of (n,) independent values from 0 to 1, and half the width of its 95% interval."""
    count = len(fractions)
    half_width = stdtrit(count - 1, 0.975) * fractions.std(ddof=1) / np.sqrt(count) if count > 1 else 1.0
    return float(fractions.mean()), float(half_width)
