"""Inter-rater reliability: Cohen's kappa (1960) and Krippendorff's alpha.

Both are one less the ratio of the observed disagreement to that expected by chance. Here a label is a vector of K
amounts, and disagreement is squared distance. For one-hot classes that gives the nominal coefficients; for several
codes, those pooled over the codes; and for a number, quadratically weighted kappa and interval alpha.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from latentune.labelling.inference.intervals import TAIL

RESAMPLES = 1000


class Coefficient(NamedTuple):
    """`overall`, with its 95% `interval`, and for `each` of the K amounts alone. It is None if no label differs."""

    overall: float | None
    interval: list[float] | None
    each: list[float | None]


def kappa(first: np.ndarray, second: np.ndarray) -> Coefficient:
    """Of two coders' amounts (n, K) for the same items."""

    def disagreements(count: np.ndarray, *sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        of_first, of_second, squares, gaps = sums
        return gaps, squares - 2 * of_first * of_second / count

    first, second = first - first[0], second - first[0]  # so that large numbers lose no digits
    terms = [np.ones((len(first), 1)), first, second, first**2 + second**2, (first - second) ** 2]
    return _coefficient(terms, disagreements)


def alpha(amounts: np.ndarray, items: np.ndarray) -> Coefficient:
    """Of m codings' `amounts` (m, K), and the `items` (m,) that they are of, from 0 up. Each item has two or more."""

    def disagreements(count: np.ndarray, *sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total, squares, within = sums
        return (count - 1) * within, count * squares - total**2

    amounts = amounts - amounts[0]
    coders = np.bincount(items)[:, None]
    totals, squares = np.zeros((2, len(coders), amounts.shape[1]))
    np.add.at(totals, items, amounts)
    np.add.at(squares, items, amounts**2)
    return _coefficient([coders, totals, squares, (coders * squares - totals**2) / (coders - 1)], disagreements)


def _coefficient(terms: list[np.ndarray], disagreements: Callable[..., tuple[np.ndarray, np.ndarray]]) -> Coefficient:
    """`disagreements` gives the observed and the expected (..., K), from the sums of the `terms` (n, K) over items.

    The interval is a bootstrap over the items. If they all agree that would have no width, so there is none.
    """
    observed, expected = disagreements(*(term.sum(0) for term in terms))
    each = [_ratio(*pair) for pair in zip(observed, expected, strict=True)]
    count = len(terms[0])
    weights = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), RESAMPLES).astype(float)
    resampled = (sums.sum(1) for sums in disagreements(*(weights @ term for term in terms)))
    ratios = [ratio for pair in zip(*resampled, strict=True) if (ratio := _ratio(*pair)) is not None]
    interval = np.quantile(ratios, [TAIL, 1 - TAIL]).tolist() if len(set(ratios)) > 1 else None
    return Coefficient(_ratio(observed.sum(), expected.sum()), interval, each)


def _ratio(observed: float, expected: float) -> float | None:
    return float(1 - observed / expected) if expected > 0 else None
