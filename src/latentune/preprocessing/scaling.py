"""Standardising numbers."""

import numpy as np

#: Standardised values are clipped to this, so that one wild cell cannot outweigh the rest of its row.
FARTHEST = 8.0


def centre_and_scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and deviation along the first axis, with outliers drawn in first. A constant's scale is 1."""
    low, high = np.quantile(values, [0.05, 0.95], axis=0, method="nearest")
    reach = np.where(high > low, 2 * (high - low), np.inf)
    values = values.clip(low - reach, high + reach)
    return values.mean(0), np.where(np.ptp(values, axis=0) > 0, values.std(0), 1.0)
