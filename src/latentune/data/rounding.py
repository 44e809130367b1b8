"""Bounds that a model may store, since they give away no item's own value."""

import math


def rounded_outward(low: float, high: float, steps: int) -> tuple[float, float]:
    """To multiples of a power of ten, of which at least so many `steps` lie between them."""
    digits = -math.floor(math.log10((high - low) / steps))
    step = 10.0**-digits
    # The inner rounding keeps an error in the last bit from costing a whole step.
    ends = math.floor(round(low / step, 4)), math.ceil(round(high / step, 4))
    return round(ends[0] * step, digits), round(ends[1] * step, digits)
