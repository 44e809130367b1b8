"""The accuracy on the unlabelled items, before any check: a posterior from the head's confidence and held-out labels.

Those are h labels, the `truth` (h,), with the `probabilities` (h, K) that they got in cross-validation.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, log_expit, logit, softmax
from torch import Tensor

from latentune.labelling.features import CHOSEN_WORTH, TrainingSet
from latentune.labelling.inference.intervals import TAIL, wilson

LOG_ODDS = np.linspace(-8, 10, 3601)
ACCURACIES = expit(LOG_ODDS)
#: With fewer held-out labels, the estimate is mostly the prior, and is not given out.
FEWEST_HELD_OUT = 10
#: The prior is Student's t on the log-odds. Its heavy tails give way to labels that contradict it.
DEGREES_OF_FREEDOM, SCALE = 4, 0.8
#: Its centre is the head's mean confidence, moved by the split-half agreement and by the number of classes.
#: That is for up to `FEW` labels a class. With more, the confidence is better as it stands, and the move fades.
BY_AGREEMENT, BY_FEW_CLASSES, FEW = 1.9, -2.4, 3
USUAL_AGREEMENT = 0.2  # for features that have no columns to split
SPLITS, ITEMS_SPLIT = 8, 500
#: The prior chance that the labels have nothing to do with the features; and the same if pretraining may have failed.
NO_SKILL, NO_SKILL_IN_DOUBT = 0.05, 0.99
SPREAD_OF_GUESSING = 0.025
#: Each held-out label also trains the other folds, so so many of them tell as much as one independent trial.
DESIGN_EFFECT = 2
#: A fold's head has fewer labels, and is less confident. This share of that loss is a real loss of accuracy.
REAL_LOSS = 0.65
#: Random labels are hardly ever less confident than the items by so much, in log-odds. Those that are, were chosen.
HARD = 0.6
#: A labeller beats guessing if luck would do as well no more often than this.
LUCK = 0.0025


@dataclass(frozen=True)
class Trials:
    """Held-out labels worth `count` independent ones. They are harder than the items by `handicap`, in log-odds."""

    right: float
    count: float
    handicap: float
    right_by_chance: float


@dataclass(frozen=True, eq=False)
class Estimate:
    """The `posterior` over `ACCURACIES`, from labels worth so many `trials`. With no skill, it would be `chance`."""

    posterior: np.ndarray
    chance: float
    trials: float = 0

    def quantile(self, share: float) -> float:
        return float(np.interp(share, self.posterior.cumsum(), ACCURACIES))

    @property
    def accuracy(self) -> float:
        return self.quantile(0.5)

    def interval(self, may_be_guessing: bool) -> list[float]:
        """At 95%. The prior may be wrong, so it is no narrower than the labels would give alone.

        It reaches down to chance until the labels have ruled that out.
        """
        low, high = wilson(self.accuracy, self.trials)
        low = min(low, self.quantile(TAIL), wilson(self.chance, self.trials)[0] if may_be_guessing else 1)
        return [low, max(high, self.quantile(1 - TAIL))]


def estimated(training: TrainingSet, of_items: Tensor, of_held_out: Tensor, in_doubt: bool) -> Estimate:
    """From the probabilities of the training set's items (N, K) and held-out labels (h, K), before calibration."""
    classes = of_items.shape[1]
    typical = training.typical(of_items, of_held_out).numpy()
    confidence = _log_odds(typical.max(1).mean())
    agreement = split_half_agreement(training, of_items.argmax(1).numpy())
    fading = min(FEW * classes / len(training.labels), 1) ** 0.5
    centre = confidence + fading * (BY_AGREEMENT * agreement + BY_FEW_CLASSES / classes)

    labels = training.labels.numpy()
    truth = labels[training.held_out]
    is_chosen = training.is_chosen[training.held_out]
    if len(truth) >= FEWEST_HELD_OUT and not (is_chosen.any() or _are_even(labels)):
        # A sheet does not say that its labels came from `suggest`.
        is_chosen = is_chosen | (confidence - _log_odds(float(of_held_out.amax(1).mean())) > HARD)
    weights = label_weights(truth, labels, typical.mean(0))
    trials = []
    # Chosen labels are hard ones, and all of their low confidence is real.
    for is_own, worth, real in ((~is_chosen, 1, REAL_LOSS), (is_chosen, CHOSEN_WORTH, 1)):
        if is_own.any():
            own = weights[is_own] / weights[is_own].sum()
            probabilities = of_held_out.numpy()[is_own]
            right = own @ (probabilities.argmax(1) == truth[is_own])
            count = worth * training.independence * effective_count(own) / DESIGN_EFFECT
            handicap = real * (confidence - _log_odds(own @ probabilities.max(1)))
            trials.append(Trials(right, count, handicap, _by_chance(truth[is_own], probabilities)))
    chance = _by_chance(labels, typical)
    no_skill = NO_SKILL_IN_DOUBT if in_doubt else NO_SKILL
    return Estimate(posterior(centre, chance, no_skill, trials), chance, DESIGN_EFFECT * sum(t.count for t in trials))


def posterior(centre: float, chance: float, no_skill: float, trials: list[Trials]) -> np.ndarray:
    """Over `ACCURACIES`. The prior is a spike at `chance`, of mass `no_skill`, and above that a slab about `centre`."""
    slab = -(DEGREES_OF_FREEDOM + 1) / 2 * np.log1p(((LOG_ODDS - centre) / SCALE) ** 2 / DEGREES_OF_FREEDOM)
    slab += log_expit((ACCURACIES - chance) / SPREAD_OF_GUESSING + 2)
    spike = -(((ACCURACIES - chance) / SPREAD_OF_GUESSING) ** 2) / 2 + np.log(ACCURACIES * (1 - ACCURACIES))
    slab += np.log(1 - no_skill) - np.logaddexp.reduce(slab)
    spike += np.log(no_skill) - np.logaddexp.reduce(spike)
    for each in trials:
        slab += _log_likelihood(each, LOG_ODDS - each.handicap)
        spike += _log_likelihood(each, _log_odds(each.right_by_chance))
    return softmax(np.logaddexp(slab, spike))


def _log_likelihood(trials: Trials, log_odds: np.ndarray | float) -> np.ndarray:
    return trials.count * (trials.right * log_expit(log_odds) + (1 - trials.right) * log_expit(-log_odds))


def _log_odds(share: float) -> float:
    return float(logit(np.clip(share, 0.01, 0.99)))


def _by_chance(labels: np.ndarray, probabilities: np.ndarray) -> float:
    """How often these guesses (n, K) would meet these `labels` (m,) if they had nothing to do with each other."""
    return float((np.bincount(labels, minlength=probabilities.shape[1]) / len(labels))[probabilities.argmax(1)].mean())


def split_half_agreement(training: TrainingSet, guesses: np.ndarray) -> float:
    """Cohen's kappa between two random halves of the columns, as each sorts the items by the nearest guessed class.

    A head is confident on noise too, but only real classes show in columns that are apart. `guesses` are (N,).
    """
    sample = training.main
    columns = sample.columns.numpy()
    if not (sample.has_columns and columns.max()):
        return USUAL_AGREEMENT
    random = np.random.default_rng(0)
    some = random.permutation(len(guesses))[:ITEMS_SPLIT]
    values = sample.points.values[some].numpy()
    members = np.eye(guesses.max() + 1, dtype=np.float32)[guesses[some]]
    centres = members.T @ values / (members.sum(0)[:, None] + 1)
    kappas = []
    for _ in range(SPLITS):
        is_first = (random.permutation(columns.max() + 1) % 2 == 0)[columns]
        first, second = (nearest(values[:, half], centres[:, half]) for half in (is_first, ~is_first))
        by_chance = np.bincount(first, minlength=len(centres))[second].mean() / len(some)
        kappas.append((np.mean(first == second) - by_chance) / (1 - by_chance + 1e-6))
    return float(np.mean(kappas))


def nearest(values: np.ndarray, centres: np.ndarray) -> np.ndarray:
    """For each of `values` (n, D), the position of the nearest of the `centres` (K, D)."""
    return (2 * values @ centres.T - np.square(centres).sum(1)).argmax(1)


def label_weights(truth: np.ndarray, labels: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(h,). Where most classes have equally many `labels` (n,), those counts were chosen, and the `shares` (K,) rule.

    Other labels mirror the data, and count alike: shares that the head guessed would favour its own best classes.
    """
    return held_out_weights(truth, shares) if _are_even(labels) else np.ones(len(truth))


def _are_even(labels: np.ndarray) -> bool:
    counts = np.bincount(labels)
    return bool(np.median(counts) == counts.max())


def held_out_weights(truth: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """(h,), adding up to 1, so that each class counts by its share (K,) of the data and not of the labels."""
    weights = shares[truth] / np.bincount(truth)[truth] + 1e-12
    return weights / weights.sum()


def effective_count(weights: np.ndarray) -> float:
    """Of equally weighted labels that would tell as much as these `weights`, which add up to 1 (Kish, 1965)."""
    return float(1 / np.square(weights).sum())


def beats_guessing(probabilities: np.ndarray, truth: np.ndarray, independence: float) -> bool:
    """By balanced accuracy, which no rule that ignores the items can raise above 1/K.

    `independence` is the share of the labels that are not replicates of others.
    """
    weights = held_out_weights(truth, np.ones(probabilities.shape[1]))
    balanced = min(float(weights @ (probabilities.argmax(1) == truth)), 1)
    return wilson(balanced, independence * effective_count(weights), LUCK)[0] > 1 / len(np.unique(truth))
