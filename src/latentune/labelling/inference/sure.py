"""`sure` is a promise that some share of those items is right. These rules find the confidence from which it holds.

Each gives a threshold, which is infinite if the evidence shows too little for any item to be sure.
"""

import math
from typing import Self

import numpy as np
import torch
from scipy.special import bdtr, pdtr
from torch import Tensor

from latentune.messages import LatentuneError
from latentune.store.contents import Part

SURE = 0.9
#: The promises for which a saved labeller keeps its threshold. Any other takes that of the next higher.
PROMISES = np.append(np.arange(100) / 100, [0.995, 0.999])
#: Without a check, the sure items must be this share of all. Fewer may be one cluster that has the wrong label.
LEAST_SHARE = 0.1
FEWEST_MATCHED = 5
#: With a check, a promise is broken at most this often.
RISK = 0.05


def check_sure(sure: float) -> None:
    if not 0 <= sure <= 1:
        raise LatentuneError(f"--sure is {sure}, but it must be from 0 to 1. For 90%, give 0.9.")


class Thresholds(Part):
    """For each of the `promises` (P,), the confidence (P,) from which an item is sure. Over 1, none is."""

    promises: Tensor
    confidences: Tensor

    @classmethod
    def of(cls, confidences: list[float]) -> Self:
        return cls(torch.tensor(PROMISES), torch.tensor(confidences, dtype=torch.float64).clamp(max=2))

    @classmethod
    def never(cls) -> Self:
        return cls.of([math.inf] * len(PROMISES))

    def without_evidence(self) -> Self:
        """Only the empty promise is left."""
        return type(self)(self.promises, self.confidences.masked_fill(self.promises > 0, 2))

    def at(self, promise: float) -> float:
        place = int(torch.searchsorted(self.promises, promise - 1e-9))
        is_possible = place < len(self.promises) and self.confidences[place] <= 1
        return float(self.confidences[place]) if is_possible else math.inf


def by_held_out(confidence: np.ndarray, cautious: np.ndarray, is_right: np.ndarray) -> Thresholds:
    """From the items' `confidence` (N,), the same under a `cautious` estimate of accuracy, and the held-out labels.

    `is_right` (h,) is of those, from the most confident. The sure items must keep the promise by their cautious
    confidence, and so must as large a share of the held-out labels. No item is sure under the promise's own confidence.
    """
    order = np.argsort(-confidence)
    sizes = np.arange(1, len(order) + 1)
    matched = np.maximum(np.round(sizes / len(order) * len(is_right)).astype(int), FEWEST_MATCHED)
    shown = np.cumsum(is_right)[matched - 1] / matched if len(is_right) >= FEWEST_MATCHED else 0
    precision = np.minimum(np.cumsum(cautious[order]) / sizes, shown)
    thresholds = [0.0]
    for promise in PROMISES[1:]:
        allowed = int((confidence >= promise).sum())
        kept = sizes[:allowed][precision[:allowed] >= promise].max(initial=0)
        lowest = promise if kept == allowed else confidence[order[kept - 1]]
        thresholds.append(lowest if kept >= LEAST_SHARE * len(order) else math.inf)
    return Thresholds.of(thresholds)


def by_check(confidence: np.ndarray, is_right: np.ndarray, promise: float) -> float:
    """Learn then Test (Angelopoulos et al., 2021), on a random sample's `confidence` (n,) and outcomes (n,).

    Binomial tests go down the confidences in a fixed order, and stop at the first that fails, so together they err
    no more often than one. They start where a pass is likeliest by the confidences alone.
    """
    if promise == 0:
        return 0.0
    order = np.argsort(-confidence, kind="stable")
    ranked = confidence[order]
    sizes = np.flatnonzero(np.diff(ranked, append=-1)) + 1  # equal confidences go together
    allowed = errors_allowed(sizes, promise)
    sizes, allowed = sizes[allowed >= 0], allowed[allowed >= 0]
    if not len(sizes):
        return math.inf
    start = pdtr(allowed, np.cumsum(1 - ranked).clip(min=0)[sizes - 1]).argmax()
    passes = np.logical_and.accumulate((np.cumsum(~is_right[order])[sizes - 1] <= allowed)[start:])
    if not passes[0]:
        return math.inf
    lowest = float(ranked[sizes[start:][passes][-1] - 1])
    # Below the last check, a threshold has the same test, which it has passed.
    return min(lowest, promise) if passes[-1] else lowest


def errors_allowed(sizes: np.ndarray, promise: float) -> np.ndarray:
    """The most errors among so many checks that still prove the `promise`, or -1 where even none would not."""
    from scipy.stats import binom  # slow to import, and not needed to load a model

    errors = binom.ppf(RISK, sizes, 1 - promise).astype(int).clip(min=0)
    return errors - (bdtr(errors, sizes, 1 - promise) > RISK)


def fewest_checks(promise: float) -> float:
    """That can prove it, if all are right."""
    return math.ceil(math.log(RISK) / math.log(promise)) if 0 < promise < 1 else math.inf
