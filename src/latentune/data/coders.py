"""The `codings` (N, R) that R people gave to N items, with empty text where one gave none."""

import numpy as np


def by_majority(codings: np.ndarray, meanings: np.ndarray | None = None) -> np.ndarray:
    """(N,): the label that more than half of an item's coders gave, or else empty text.

    Two are the same if their `meanings` (N, R) are, which by default are the texts themselves.
    """
    votes = _votes(codings, meanings)
    winners = codings[np.arange(len(codings)), votes.argmax(1)]
    return np.where(2 * votes.max(1) > (codings != "").sum(1), winners, "").astype(object)


def are_disputed(codings: np.ndarray, meanings: np.ndarray | None = None) -> np.ndarray:
    """(N,): not all of the item's coders gave the same label."""
    return _votes(codings, meanings).max(1) < (codings != "").sum(1)


def _votes(codings: np.ndarray, meanings: np.ndarray | None) -> np.ndarray:
    """(N, R): how many coders gave each coder's label."""
    meanings = codings if meanings is None else meanings
    is_given = codings != ""
    return ((meanings[:, :, None] == meanings[:, None]) & is_given[:, None]).sum(2) * is_given
