"""Temperature scaling (Guo et al., 2017) with few labels: the mean confidence is brought to the estimated accuracy.

That is estimated by cross-validation: from h labels, the `truth` (h,), and their `probabilities` (h, K).
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit
from torch import Tensor

from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import CrossValidated

#: Labels that were chosen cover the data better, so the usual temperature is lower for them by this factor.
COOLER_IF_CHOSEN = 0.55 / 0.62
COLDEST, HOTTEST = 1 / 3, 100.0
#: That a head has any skill, on features that pretraining may have failed to learn.
ODDS_IN_DOUBT = 0.01
#: With fewer held-out labels, there is no estimate.
FEWEST_HELD_OUT = 10
#: The head's own confidence counts for so many held-out labels. Fewer, and the estimate jumps with each label.
TRUST_IN_CONFIDENCE = 15


@dataclass(frozen=True, eq=False)
class Calibration:
    temperature: float
    accuracy: float  # estimated, on the unlabelled items
    shares: np.ndarray  # (K,), estimated, of the unlabelled items


def calibrated(training: TrainingSet, validated: CrossValidated, in_doubt: bool) -> Calibration:
    """A head is confident even on noise, so with few labels, or features `in_doubt`, it must earn its confidence."""
    logits = training.typical(validated.of_items, validated.of_held_out)
    shares = logits.softmax(1).mean(0).numpy()
    usual = validated.head.usual_temperature
    accuracy = _estimate(training, logits / usual, validated.of_held_out / usual, shares)
    if in_doubt or len(training.held_out) < FEWEST_HELD_OUT:
        logits = logits[: training.is_unlabelled.sum() or None]  # without the held-out ones, which are less confident
        odds = ODDS_IN_DOUBT if in_doubt else _odds_of_skill(logits / usual)
        accuracy = _earned(training, validated.of_held_out / usual, accuracy, odds)
    return Calibration(_temperature(logits, accuracy), accuracy, shares)


def _odds_of_skill(logits: Tensor) -> float:
    """Before any held-out label. On noise a head is less confident than on real classes."""
    confidence = _mean_confidence(logits)
    return ((confidence - 1 / logits.shape[1]) / (1 - confidence + 1e-6)) ** 2 + 1e-12


def _earned(training: TrainingSet, held_logits: Tensor, accuracy: float, odds: float) -> float:
    """Between that of always guessing the commonest label and the estimated `accuracy`, by the chance of skill."""
    labels = training.labels.numpy()
    shares = np.bincount(labels) / len(labels)
    skill = chance_of_skill(held_logits.softmax(1).numpy(), labels[training.held_out], shares, odds)
    return min(accuracy, float(skill * accuracy + (1 - skill) * shares.max()))


def _estimate(training: TrainingSet, logits: Tensor, held_logits: Tensor, shares: np.ndarray) -> float:
    """The accuracy on items with these `logits`. Random and chosen labels each give one, and count by their worth."""
    truth = training.labels[training.held_out].numpy()
    is_chosen = training.is_chosen[training.held_out]
    drawn = truth[~is_chosen]
    of_drawn = held_logits[~is_chosen].softmax(1).numpy()
    by_drawn = corrected_confidence(_mean_confidence(logits), of_drawn, drawn, held_out_weights(drawn, shares))
    if not is_chosen.any():
        return by_drawn
    of_chosen = (held_logits[is_chosen] / COOLER_IF_CHOSEN).softmax(1).numpy()
    by_chosen = scaled_confidence(_mean_confidence(logits / COOLER_IF_CHOSEN), of_chosen, truth[is_chosen])
    return float(np.average(np.where(is_chosen, by_chosen, by_drawn), weights=training.worth))


def _mean_confidence(logits: Tensor) -> float:
    return float(logits.softmax(1).amax(1).mean())


def _temperature(logits: Tensor, confidence: float) -> float:
    """The one that comes nearest to giving `logits` (N, K) that mean `confidence`."""
    if _mean_confidence(logits / HOTTEST) >= confidence:
        return HOTTEST
    if _mean_confidence(logits / COLDEST) <= confidence:
        return COLDEST
    return 1 / brentq(
        lambda factor: _mean_confidence(factor * logits) - confidence, 1 / HOTTEST, 1 / COLDEST, xtol=1e-4
    )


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
