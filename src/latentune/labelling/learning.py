"""The quick half of labelling: from examples to a committee whose confidences the held-out labels bear out."""

import warnings
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.optimize import brentq, minimize
from scipy.special import softmax
from threadpoolctl import ThreadpoolController
from torch import Tensor

from latentune.labelling.accuracy import corrected_confidence, held_out_weights, proven_accuracy, scaled_confidence
from latentune.labelling.classifiers import CLASSIFIERS, Classifier, Evidence
from latentune.labelling.committee import DOUBT, Committee, opinions, pooled
from latentune.labelling.lesson import Lesson
from latentune.labelling.novelty import Novelty
from latentune.labelling.recipes import FOREST, Member, recipe_for
from latentune.labelling.spaces import main_space, taken

#: How hard the members' weights are held to the recipe's. Lower, and a few lucky labels decide them.
STIFFNESS = 10
#: Added to the probability of a held-out label, so that one mistyped label cannot steer the weights.
MISTYPED = 0.02
#: Logits times this are calibrated on most data. Held-out labels then move it, within the bounds.
USUAL_SHARPNESS = 0.55
#: The same for chosen labels, which cover the data better.
CHOSEN_SHARPNESS = 0.62
SHARPNESS_BOUNDS = (0.01, 3.0)
#: So many items show how sure the committee usually is.
FEWEST_UNLABELLED = 30


@dataclass(frozen=True, eq=False)
class Learned:
    committee: Committee
    probabilities: Tensor  # (N, K), of the sample
    of_examples: Tensor  # (n, K): out of fold, or where one cannot be held out, those of the items next to it
    shares: np.ndarray  # (K,), estimated, of the unlabelled items
    accuracy: float  # estimated, on the unlabelled items


# NumPy's idle threads would spin on the cores that torch's need, which doubles the time.
@ThreadpoolController().wrap(limits=1, user_api="blas")
def learn(lesson: Lesson, in_doubt: bool = False) -> Learned:
    """Fits the members, weighs them, estimates their accuracy, and brings their mean confidence to that estimate.

    The members agree with one another even on noise. So if the spaces are `in_doubt`, only held-out labels raise it.
    """
    recipe = recipe_for(lesson.samples)
    sample = {name: each.points for name, each in lesson.samples.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")  # scikit-learn's, at one label a class
        members = _fitted(list(recipe), lesson, np.arange(len(lesson.labels)))
        of_folds = [_out_of_fold(list(recipe), lesson, fold) for fold in lesson.folds]
    of_sample = opinions(members, sample)
    of_held_out = torch.cat([of_sample[:0], *of_folds])
    truth = lesson.labels[lesson.held_out].numpy()
    of_unlabelled = _typical(of_sample, of_held_out, lesson.is_unlabelled)

    usual = np.array(list(recipe.values()))
    weights = _weights(usual, of_held_out.numpy(), truth)
    bias = torch.zeros(of_sample.shape[1])
    if FOREST in recipe:
        bias = _bias_for_shares(of_unlabelled[..., list(recipe).index(FOREST)], lesson.labels)
    logits = of_unlabelled @ weights + bias
    held_logits = _cross_weighted(usual, of_held_out, truth, lesson.folds) + bias

    shares = logits.softmax(1).mean(0).numpy()
    accuracy = _estimate(lesson, logits, held_logits, shares)
    if in_doubt:
        accuracy = min(accuracy, proven_accuracy(held_logits.softmax(1).numpy(), truth))
        logits = logits[: lesson.is_unlabelled.sum() or None]  # without the stand-ins, which are less sure
    sharpness = _sharpness(logits, accuracy)
    weights = sharpness * weights
    bias = sharpness * bias

    probabilities = pooled(of_sample @ weights + bias, sample)
    out_of_fold = (sharpness * held_logits).softmax(1)
    main = main_space(sample)
    of_examples = lesson.samples[main].around(lesson.examples[main], probabilities)
    of_examples[lesson.held_out] = out_of_fold
    novelty = Novelty.fit(lesson, probabilities, of_examples, shares)
    spaces = {name: each.space for name, each in lesson.samples.items()}
    committee = Committee(spaces, members, weights, bias, out_of_fold, novelty)
    return Learned(committee, probabilities, of_examples, shares, accuracy)


def _typical(of_sample: Tensor, of_held_out: Tensor, is_unlabelled: np.ndarray) -> Tensor:
    """Opinions of the unlabelled items first. If those are few, hidden labels stand in: given ones are too sure."""
    of_unlabelled = of_sample[is_unlabelled]
    if len(of_unlabelled) < FEWEST_UNLABELLED:
        of_unlabelled = torch.cat([of_unlabelled, of_held_out])
    return of_unlabelled if len(of_unlabelled) else of_sample


def _fitted(members: list[Member], lesson: Lesson, shown: np.ndarray) -> dict[Member, Classifier]:
    """On the examples at `shown`. Some members of the first space guess at the sample, and others build on that."""
    labels = lesson.labels[shown]
    evidence = {name: Evidence(lesson.examples[name][shown], labels, each) for name, each in lesson.samples.items()}
    kinds = {member: CLASSIFIERS[member.classifier] for member in members}
    guessers = [member for member, kind in kinds.items() if kind.is_guesser and member.space == members[0].space]
    first = {member: kinds[member].fit(evidence[member.space]) for member in guessers}
    guesses = [each.predict_proba(lesson.samples[member.space].points) for member, each in first.items()]
    mean_guess = torch.stack(guesses).mean(0)
    return {
        member: first.get(member) or kind.fit(replace(evidence[member.space], guesses=mean_guess))
        for member, kind in kinds.items()
    }


def _out_of_fold(members: list[Member], lesson: Lesson, fold: np.ndarray) -> Tensor:
    shown = np.setdiff1d(np.arange(len(lesson.labels)), fold)
    return opinions(_fitted(members, lesson, shown), taken(lesson.examples, fold))


def _weights(usual: np.ndarray, held_out: np.ndarray, truth: np.ndarray) -> Tensor:
    """Near the `usual` ones (M,), and with the least log loss on the opinions (h, K, M) of `held_out` examples."""
    of_truth = held_out[np.arange(len(truth)), truth]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(held_out @ weights, 1)
        right = probabilities[np.arange(len(truth)), truth]
        pulls = of_truth - np.einsum("hk,hkm->hm", probabilities, held_out)
        loss = STIFFNESS * np.square(weights - usual).sum() / 2 - np.log(right + MISTYPED).sum()
        return loss, STIFFNESS * (weights - usual) - (right / (right + MISTYPED)) @ pulls

    weights = minimize(loss_and_gradient, usual, jac=True, bounds=[(1e-6, None)] * len(usual)).x
    return torch.tensor(weights * usual.sum() / weights.sum()).float()


def _cross_weighted(usual: np.ndarray, held_out: Tensor, truth: np.ndarray, folds: list[np.ndarray]) -> Tensor:
    """Logits (h, K) of each fold, with weights from the others. Weights that had seen a label would flatter it."""
    numbers = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    logits = torch.zeros(held_out.shape[:2])
    for number in range(len(folds)):
        is_own = numbers == number
        logits[is_own] = held_out[is_own] @ _weights(usual, held_out[~is_own].numpy(), truth[~is_own])
    return logits


def _bias_for_shares(opinion: Tensor, labels: Tensor) -> Tensor:
    """One step of EM from the labels' shares towards the data's, by a member's `opinion` (N, K) of the sample.

    Equal counts were chosen, and say nothing of the data. Uneven ones mostly mirror it, and are left to stand.
    More steps would feed the largest class's errors back into it.
    """
    counts = labels.bincount().float()
    evenness = counts.median() / counts.max()
    return evenness * (opinion.exp().mean(0) / (1 + DOUBT) / (counts / counts.sum())).log()


def _estimate(lesson: Lesson, logits: Tensor, held_logits: Tensor, shares: np.ndarray) -> float:
    """The accuracy on items with these `logits`. Random and chosen labels each give one, and count by their worth."""
    truth = lesson.labels[lesson.held_out].numpy()
    is_chosen = lesson.is_chosen[lesson.held_out]
    drawn = truth[~is_chosen]
    of_drawn = (USUAL_SHARPNESS * held_logits[~is_chosen]).softmax(1).numpy()
    confidence = _mean_confidence(logits, USUAL_SHARPNESS)
    by_drawn = corrected_confidence(confidence, of_drawn, drawn, held_out_weights(drawn, shares))
    if not is_chosen.any():
        return by_drawn
    of_chosen = (CHOSEN_SHARPNESS * held_logits[is_chosen]).softmax(1).numpy()
    by_chosen = scaled_confidence(_mean_confidence(logits, CHOSEN_SHARPNESS), of_chosen, truth[is_chosen])
    return float(np.average(np.where(is_chosen, by_chosen, by_drawn), weights=lesson.worth))


def _mean_confidence(logits: Tensor, sharpness: float) -> float:
    return float((sharpness * logits).softmax(1).amax(1).mean())


def _sharpness(logits: Tensor, confidence: float) -> float:
    """The factor on `logits` (N, K) that comes nearest to giving that mean `confidence`."""
    low, high = SHARPNESS_BOUNDS
    if _mean_confidence(logits, low) >= confidence:
        return low
    if _mean_confidence(logits, high) <= confidence:
        return high
    return float(brentq(lambda sharpness: _mean_confidence(logits, sharpness) - confidence, low, high, xtol=1e-4))
