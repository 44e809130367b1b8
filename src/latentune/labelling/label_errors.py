"""Finding given labels that look wrong, from the probabilities that they get under cross-validation."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import logit

from latentune.labelling.arrays import checked_labels, checked_probabilities

#: The share of labels that are taken to be wrong beforehand. Higher, and more of the hard ones are suspected too.
WRONG = 0.05
#: A label is suspect from this score on. Lower catches more slips, and more right labels. With few, scores run low.
SUSPECT = 0.25
#: An audit lists a label from this score on. Where classes overlap, many wrong labels score hardly more.
LISTED = 0.01


def label_error_scores(probabilities: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """The chance (N,) that each label is wrong, if 5% are, and a slip is as likely to give any class.

    It ranks labels as self-confidence does in confident learning (Northcutt, Jiang and Chuang, 2021).

    Args:
        probabilities: (N, K), from any classifier, each row predicted without its own label (cross-validation).
        labels: (N,) from 0 to K - 1. An item labelled -1 has no label, and gets NaN.

    Example:
        >>> lt.label_error_scores([[0.9, 0.1], [0.99, 0.01]], [0, 1]).round(2).tolist()
        [0.01, 0.84]
    """
    table = checked_probabilities(probabilities)
    given = checked_labels(labels, *table.shape)
    scores = chance_of_error(table[np.arange(len(given)), given], table.shape[1])
    return np.where(given < 0, np.nan, scores.astype(float))


def chance_of_slip(values: np.ndarray, predicted: np.ndarray, reaches: np.ndarray) -> np.ndarray:
    """For standardised `values` (n,), whose 90% intervals reach so far from those `predicted`, by Bayes' rule.

    A right value errs by Student's t with 5 degrees of freedom, and a slip may land anywhere, by Cauchy's law. A slip
    that lands near the prediction does no harm, and hardly counts.
    """
    scales = reaches.clip(min=1e-9) / 2.015
    squares = np.square((values - predicted) / scales)
    right = (1 - WRONG) * 0.38 / scales / (1 + squares / 5) ** 3
    wrong = WRONG / (np.pi * (1 + np.square(values))) * squares / (squares + 16)
    return wrong / (wrong + right)


def chance_of_wrong_set(probabilities: np.ndarray, given: np.ndarray) -> np.ndarray:
    """(n,), for the `given` sets (n, K) of codes that have these `probabilities` (n, K), by Bayes' rule.

    A slip is as likely to leave a code out, to add one, or to put one in another's place.
    """
    odds = np.exp(logit(probabilities.astype(float).clip(1e-3, 1 - 1e-3)))
    sizes, codes = given.sum(1), given.shape[1]
    left_out, added = (odds * ~given).sum(1), (given / odds).sum(1) / codes
    wrong = WRONG * (left_out / (sizes + 1) + added + left_out * added / sizes.clip(min=1)) / 3
    return wrong / (wrong + 1 - WRONG)


def chance_of_error(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """For labels with these `probabilities` (n,), by Bayes' rule.

    The margin to the likeliest class would rank worse: it is as wide for a right label where classes overlap.
    """
    wrong = WRONG * (1 - probabilities) / max(classes - 1, 1)
    return wrong / (wrong + (1 - WRONG) * probabilities)
