"""Temperature scaling (Guo et al., 2017) with few labels: the mean confidence is brought to the estimated accuracy."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from torch import Tensor

from latentune.labelling.accuracy import (
    FEWEST_HELD_OUT,
    chance_of_skill,
    corrected_confidence,
    held_out_weights,
    scaled_confidence,
)
from latentune.labelling.heads.base import CrossValidated
from latentune.labelling.training_set import TrainingSet

#: Labels that were chosen cover the data better, so the usual temperature is lower for them by this factor.
COOLER_IF_CHOSEN = 0.55 / 0.62
COLDEST, HOTTEST = 1 / 3, 100.0
#: That a head has any skill, on features that pretraining may have failed to learn.
ODDS_IN_DOUBT = 0.01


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
