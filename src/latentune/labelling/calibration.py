"""Temperature scaling (Guo et al., 2017) with few labels: the mean confidence is brought to the estimated accuracy."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.optimize import brentq
from torch import Tensor

from latentune.distributions.classes import softmax
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import CrossValidated
from latentune.labelling.inference.estimate import Estimate, estimated
from latentune.machine import LOWEST_EXPONENT

COLDEST, HOTTEST = 1 / 3, 100.0
#: The quantile of the estimate that `sure` goes by.
CAUTIOUS = 0.2
#: From the classes' names alone, the mean confidence is at most this far from chance to certainty.
MODEST = 0.55


@dataclass(frozen=True, eq=False)
class Calibration:
    temperature: float
    cautious_temperature: float
    estimate: Estimate
    shares: np.ndarray  # (K,), guessed, of the unlabelled items


def calibrated(training: TrainingSet, validated: CrossValidated, in_doubt: bool) -> Calibration:
    """Features `in_doubt` may hold nothing, so that only the held-out labels can earn any confidence."""
    usual = validated.head.usual_temperature
    of_items, of_held_out = (softmax(each / usual) for each in (validated.of_items, validated.of_held_out))
    estimate = estimated(training, of_items, of_held_out, in_doubt)
    logits = training.typical(validated.of_items, validated.of_held_out)
    shares = softmax(logits).mean(0).numpy()
    if in_doubt:
        logits = logits[: training.is_unlabelled.sum() or None]  # without the held-out ones, which are less confident
    lowest = COLDEST if len(of_held_out) else usual  # only held-out labels can raise the head's own confidence
    temperature, cautious = (max(temperature_for(logits, estimate.quantile(each)), lowest) for each in (0.5, CAUTIOUS))
    return Calibration(temperature, cautious, estimate, shares)


def modest(calibration: Calibration, logits: Tensor) -> Calibration:
    """Self-training is confident of its own mistakes, so the items' `logits` (N, K) are flattened."""
    chance = 1 / logits.shape[1]
    coldest = temperature_for(logits, chance + MODEST * (1 - chance))
    return replace(calibration, temperature=max(calibration.temperature, coldest))


def temperature_for(logits: Tensor, confidence: float) -> float:
    """The one that comes nearest to giving `logits` (N, K) that mean `confidence`."""
    gaps = (logits - logits.amax(1, keepdim=True)).T.contiguous()

    @cache  # brentq evaluates both ends again
    def excess(inverse: float) -> float:
        odds = (inverse * gaps).clamp_(min=LOWEST_EXPONENT).exp_()
        return float(odds.sum(0).reciprocal().mean()) - confidence

    if excess(1 / HOTTEST) >= 0:
        return HOTTEST
    if excess(1 / COLDEST) <= 0:
        return COLDEST
    return 1 / brentq(excess, 1 / HOTTEST, 1 / COLDEST, xtol=1e-4)
