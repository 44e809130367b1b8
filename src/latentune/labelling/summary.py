"""What a labeller says of itself: how far to trust it, and what to look at."""

import math
from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from latentune.data import Dataset
from latentune.labelling.calibration import Calibration
from latentune.labelling.features import TrainingSet
from latentune.labelling.inference.checks import FEWEST_FOR_A_CLASS
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT, beats_guessing, nearest
from latentune.labelling.inference.intervals import wilson
from latentune.labelling.spaces import Evidence, leaking_columns
from latentune.messages import counted
from latentune.preprocessing import defaults
from latentune.vae.contrastive.planning import augment_for
from latentune.vae.model import Model

FEWEST_TO_LEARN_FROM = 50
COLUMNS_NAMED = 5
ITEMS_NAMED = 5
NO_ESTIMATE: dict[str, Any] = {
    "held_out": 0,
    "chosen": 0,
    **dict.fromkeys(("estimated_accuracy", "accuracy_interval", "baseline_accuracy", "centroid_accuracy")),
    "by_class": {},
}


def summary_of(
    training: TrainingSet,
    calibrated: Calibration,
    out_of_fold: Tensor,
    examples: Dataset,
    columns: list[str],
    is_checked: bool,
) -> dict[str, Any]:
    """`out_of_fold` (h, K) are the probabilities of the held-out `examples`."""
    summary = _estimate(training, calibrated, out_of_fold.numpy(), examples) | _columns(training, columns)
    if is_checked:  # those are all about the estimate, which a measurement replaces
        summary["caveats"] = []
    if summary["leaks"]:
        either = " or ".join(map(repr, summary["leaks"]))
        summary["caveats"].append(
            f"By {either} alone, nearly every example's class can be told. If that is a number given out by class, or "
            "was filled in once the class was known, leave it out with --drop-column."
        )
    return summary


def unvalidated(summary: dict[str, Any]) -> dict[str, Any]:
    """What replaces parts of the `summary`, where the guesses rest on the classes' names and not on examples."""
    caveat = (
        "The guesses rest on the classes' names, so there is no estimate of accuracy, and the confidences only rank "
        f"the items. An estimate needs an example of each common class, and {FEWEST_HELD_OUT} labels in classes that "
        "have two or more."
    )
    return NO_ESTIMATE | {"caveats": [] if summary["check"] else [caveat], "columns": [], "leaks": []}


def counts_of(statuses: pd.Series, promise: float, threshold: float) -> dict[str, Any]:
    """Of the items' `statuses` (N,), where they are sure from a confidence of `threshold`."""
    return {
        **{status: int((statuses == status).sum()) for status in ("sure", "unsure", "novel", "suspect")},
        "promise": promise,
        "sure_from": threshold if math.isfinite(threshold) else None,
    }


def named_groups(groups: list[np.ndarray], ids: np.ndarray) -> list[dict[str, Any]]:
    """Each of the `groups` holds positions among the `ids`."""
    return [{"size": len(group), "ids": ids[group[:ITEMS_NAMED]].tolist()} for group in groups]


def before_two_classes(data: Dataset, sure: float, advice: list[str]) -> dict[str, Any]:
    """The summary of a labeller that cannot predict yet, with the same keys as any other."""
    return {
        "examples": len(data.labelled),
        "classes": len(data.classes),
        "by_names": False,
        "items": int(data.is_open.sum()),
        **NO_ESTIMATE,
        "caveats": [],
        "weights": {},
        "columns": [],
        "leaks": [],
        **counts_of(pd.Series([]), sure, math.inf),
        "new_classes": [],
        "check": None,
        "advice": advice,
    }


def _estimate(
    training: TrainingSet, calibrated: Calibration, probabilities: np.ndarray, examples: Dataset
) -> dict[str, Any]:
    seen = int(training.is_seen.sum())
    held = training.held_out
    if len(held) < FEWEST_HELD_OUT:
        return NO_ESTIMATE | {"caveats": [_why_no_estimate(seen)]}
    truth = examples.labels[held]
    chosen = int(training.is_chosen[held].sum())
    is_right = probabilities.argmax(1) == truth
    counts = np.bincount(truth)
    may_be_guessing = not (
        mostly_chosen(chosen, len(held)) or beats_guessing(probabilities, truth, training.independence)
    )
    caveats = []
    if (covered := np.count_nonzero(counts)) < len(examples.classes):
        caveats.append(
            f"The estimate covers only {covered} of the {len(examples.classes)} classes: the rest have no label "
            "to spare."
        )
    if mostly_chosen(chosen, len(held)):
        caveats.append(f"The estimate is rough: {chosen:,} of those labels were chosen, and not drawn at random.")
    if may_be_guessing:
        caveats.append("The labelling may be no better than guessing. Label more examples, or check the data.")
    if seen:
        caveats.append(
            f"The estimate leaves out {counted(seen, 'label')} that the given model may have been fine-tuned on."
        )
    if examples.groups is not None:
        caveats.append("The estimate is for groups that have no labelled item.")
    return {
        "held_out": len(held),
        "chosen": chosen,
        "estimated_accuracy": calibrated.estimate.accuracy,
        "accuracy_interval": calibrated.estimate.interval(may_be_guessing),
        "baseline_accuracy": float(counts.max() / len(truth)),
        "centroid_accuracy": float(np.mean(_by_nearest_average(training) == truth)),
        "by_class": {
            examples.classes[each]: {
                "held_out": int(counts[each]),
                "accuracy": (recall := float(is_right[truth == each].mean())),
                "interval": wilson(recall, training.independence * training.worth[truth == each].sum()),
                "share": float(calibrated.shares[each]),
            }
            for each in np.flatnonzero(counts >= FEWEST_FOR_A_CLASS)
        },
        "caveats": caveats,
    }


def _by_nearest_average(training: TrainingSet) -> np.ndarray:
    """Out-of-fold guesses (h,) by the nearest class average: the simplest thing to compare with."""
    values, labels = training.examples.main.values.numpy(), training.labels.numpy()
    guesses = []
    for fold in training.folds:
        shown = np.delete(np.arange(len(labels)), fold)
        centres = np.stack([values[shown[labels[shown] == each]].mean(0) for each in range(labels.max() + 1)])
        guesses.append(nearest(values[fold], centres))
    return np.concatenate(guesses)


def mostly_chosen(chosen: int, held_out: int) -> bool:
    """Such labels are the hard ones, so what other rules get on them, or whether they beat guessing, says little."""
    return chosen > held_out / 2


def _why_no_estimate(seen: int) -> str:
    if seen:
        return (
            "There is no estimate of accuracy: the given model was fine-tuned on these labels, or may have been. To "
            f"get one, add {FEWEST_HELD_OUT} new labels, or start from a model that has seen none."
        )
    return (
        "There are too few labels to estimate the accuracy. That needs "
        f"{FEWEST_HELD_OUT} in classes that have two or more, from different groups if there are groups."
    )


def _columns(training: TrainingSet, names: list[str]) -> dict[str, list[str]]:
    if not names:
        return {"columns": [], "leaks": []}
    sample, examples = training.main, training.examples.main
    weights = Evidence(examples, training.labels, sample).column_weights
    heaviest = [column for column in weights.argsort(descending=True, stable=True).tolist() if weights[column] > 1]
    leaks = leaking_columns(examples.values, training.labels, sample.columns, weights)
    return {"columns": [names[each] for each in heaviest[:COLUMNS_NAMED]], "leaks": [names[each] for each in leaks]}


def doubts_about(model: Model) -> list[str]:
    """Reasons why contrastive pretraining may have taught a model of images nothing."""
    config = model.config
    if config.preprocessing.kind != "image" or config.fine_tuned or not config.contrastive:
        return []
    if config.contrastive.collapsed:
        return [
            "Training did not learn to tell these images apart, so only your labels earn confidence. Check that the "
            "images differ, or train for longer, or at a lower --learning-rate."
        ]
    if (images := config.contrastive.items) < FEWEST_TO_LEARN_FROM:
        return [
            f"{images} images are too few to learn from, so only your labels earn confidence. Train on more images, "
            f"labelled or not, or use --backbone {defaults.VISION.name} in place of any -m."
        ]
    return []


def advice_on(model: Model, data: Dataset) -> list[str]:
    takes_colour = model.config.preprocessing.kind == "image" and data.items.shape[2:] == (3,)
    if takes_colour and augment_for(data) != "figures":
        flag = f"--backbone {defaults.VISION.name}"
        return [f"For colour photographs like these, {flag} will do much better. It takes the place of any -m."]
    return []
