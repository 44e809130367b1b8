"""The `codings` (N, R) that R people gave to N items, with empty text where one gave none."""

import numpy as np

#: Two measurements agree within this share of the spread among the items.
CLOSE = 0.5
#: From the mean distance to the median, to the deviation of a normal distribution.
TO_DEVIATION = 1.25


def by_majority(codings: np.ndarray, alike: np.ndarray | None = None) -> np.ndarray:
    """(N,): the label that more than half of an item's coders gave, or else empty text.

    Two codings agree if they are `alike` (N, R, R), which by default only equal texts are.
    """
    is_in = majority(codings, alike)
    return np.where(is_in.any(1), codings[np.arange(len(codings)), is_in.argmax(1)], "").astype(object)


def majority(codings: np.ndarray, alike: np.ndarray | None = None) -> np.ndarray:
    """(N, R): the coders who agree with one of them, if they are more than half of the item's."""
    agreeing = _agreeing(codings, alike)
    most = agreeing[np.arange(len(codings)), agreeing.sum(2).argmax(1)]
    return most & (2 * most.sum(1) > (codings != "").sum(1))[:, None]


def are_disputed(codings: np.ndarray, alike: np.ndarray | None = None) -> np.ndarray:
    """(N,): some two of the item's coders do not agree."""
    return _agreeing(codings, alike).sum((1, 2)) < (codings != "").sum(1) ** 2


def are_equal(meanings: np.ndarray) -> np.ndarray:
    """(N, R, R), of `meanings` (N, R)."""
    return meanings[:, :, None] == meanings[:, None]


def are_close(values: np.ndarray) -> np.ndarray:
    """(N, R, R), of measurements (N, R) with NaN for none.

    Extreme values are measured less exactly, so an item's distance from the median counts in place of the spread, if it
    is larger. Its most ordinary measurement sets both, so that a wild one earns no tolerance.
    """
    if np.isnan(values).all():
        return are_equal(values)
    distances = np.fmin.reduce(abs(values - np.nanmedian(values)), 1)
    reach = CLOSE * np.fmax(TO_DEVIATION * np.nanmean(distances), distances)
    return abs(values[:, :, None] - values[:, None]) <= reach[:, None, None]


def _agreeing(codings: np.ndarray, alike: np.ndarray | None) -> np.ndarray:
    """(N, R, R): both coders labelled the item, and they agree."""
    is_given = codings != ""
    return (are_equal(codings) if alike is None else alike) & is_given[:, :, None] & is_given[:, None]
