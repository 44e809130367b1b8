"""Estimating the accuracy by cross-validation: from h labels, the `truth` (h,), and their `probabilities` (h, K)."""

import math

import numpy as np
from scipy.special import expit

#: With fewer held-out labels, there is no estimate.
FEWEST_HELD_OUT = 10
#: The head's own confidence counts for so many held-out labels. Fewer, and the estimate jumps with each label.
TRUST_IN_CONFIDENCE = 15
#: A label that was chosen, and not drawn at random, counts for so much. Higher narrows the interval past the truth.
CHOSEN_WORTH = 0.3


def held_out_weights(truth: np.ndarray, shares: np.ndarray, worth: np.ndarray | float = 1) -> np.ndarray:
    """(h,), adding up to 1, so that each class counts by its share (K,) of the data and not of the labels.

    Within a class, each label counts by its `worth` (h,), which is 1 for a random one.
    """
    weights = shares[truth] * worth / np.bincount(truth, np.broadcast_to(worth, len(truth)))[truth] + 1e-12
    return weights / weights.sum()


def effective_count(weights: np.ndarray, worth: np.ndarray | float = 1) -> float:
    """Of equally weighted random labels that would tell as much (Kish, 1965)."""
    return float(1 / (np.square(weights) / worth).sum()) if len(weights) else 0.0


def corrected_confidence(confidence: float, probabilities: np.ndarray, truth: np.ndarray, weights: np.ndarray) -> float:
    """The accuracy on items of that mean `confidence`, by how far the held-out labels bear their own confidence out.

    The held-out accuracy alone would be too low, since the final answer has more labels, and far noisier.
    """
    count = effective_count(weights)
    surplus = weights @ ((probabilities.argmax(1) == truth) - probabilities.max(1))
    return float(np.clip(confidence + surplus * count / (count + TRUST_IN_CONFIDENCE), 0, 1))


def scaled_confidence(confidence: float, probabilities: np.ndarray, truth: np.ndarray) -> float:
    """As `corrected_confidence`, by labels that were chosen for being hard.

    Their errors are far more than the other items', so only their ratio to the expected errors carries over.
    """
    errors = np.sum(probabilities.argmax(1) != truth)
    expected = np.sum(1 - probabilities.max(1))
    return float(max(1 - (1 - confidence) * (errors + 1) / (expected + 1), 0))


def chance_of_skill(probabilities: np.ndarray, truth: np.ndarray, shares: np.ndarray, odds: float) -> float:
    """That a head predicts the labels better than their `shares` (K,) alone do, from prior `odds` and a Bayes factor.

    A head with skill may deserve all of its confidence or only half, so the factor is the mean for those two.
    """
    ratios = probabilities[np.arange(len(truth)), truth] / shares[truth]
    log_factors = [np.log(deserved * ratios + 1 - deserved).sum() for deserved in (0.5, 0.98)]
    return float(expit(np.logaddexp(*log_factors) + np.log(odds / 2)))


def interval(share: float, count: float) -> list[float]:
    """Wilson's, at 95%, for a `share` of `count` independent trials. Neither need be whole."""
    from scipy.stats import binomtest  # slow to import, and not needed to load a model

    trials = max(round(count), 1)
    fewer, more = (binomtest(whole(share * trials), trials) for whole in (math.floor, math.ceil))
    return [float(fewer.proportion_ci(method="wilson").low), float(more.proportion_ci(method="wilson").high)]


def recalls(probabilities: np.ndarray, truth: np.ndarray) -> dict[int, tuple[float, int]]:
    """For each class that has held-out labels, the share of them that were guessed right, and their number."""
    counts = np.bincount(truth)
    right = np.bincount(truth, probabilities.argmax(1) == truth)
    return {int(each): (float(right[each] / counts[each]), int(counts[each])) for each in np.unique(truth)}


def beats_guessing(probabilities: np.ndarray, truth: np.ndarray, independence: float) -> bool:
    """By balanced accuracy, which no rule that ignores the items can raise above 1/K.

    `independence` is the share of the labels that are not replicates of others.
    """
    weights = held_out_weights(truth, np.ones(probabilities.shape[1]))
    balanced = min(float(weights @ (probabilities.argmax(1) == truth)), 1)
    return interval(balanced, independence * effective_count(weights))[0] > 1 / len(np.unique(truth))


def nearest_average(values: np.ndarray, labels: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
    """Out-of-fold guesses (h,) by the nearest class average of `values` (n, D): the simplest thing to compare with."""
    guesses = []
    for fold in folds:
        shown = np.delete(np.arange(len(labels)), fold)
        centres = np.stack([values[shown[labels[shown] == each]].mean(0) for each in range(labels.max() + 1)])
        guesses.append((2 * values[fold] @ centres.T - np.square(centres).sum(1)).argmax(1))
    return np.concatenate(guesses)
