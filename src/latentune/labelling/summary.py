"""What a labeller says of itself: how far to trust it, and what to look at."""

from typing import Any

import numpy as np
import pandas as pd
from torch import Tensor

from latentune.data import Dataset
from latentune.labelling import calibration
from latentune.labelling.calibration import FEWEST_HELD_OUT, Calibration
from latentune.labelling.encoders import encoders_in_words
from latentune.labelling.features import TrainingSet
from latentune.labelling.spaces import Evidence, leaking_columns
from latentune.messages import counted, some_of
from latentune.vae.contrastive.planning import augment_for
from latentune.vae.model import Model

FEWEST_FOR_A_CLASS = 5
FEWEST_TO_LEARN_FROM = 50
COLUMNS_NAMED = 5
CLASSES_NAMED = 3
ITEMS_NAMED = 5
BACKBONE = "facebook/dinov2-small"
NO_ESTIMATE: dict[str, Any] = {
    "held_out": 0,
    "chosen": 0,
    **dict.fromkeys(("estimated_accuracy", "accuracy_interval", "baseline_accuracy", "centroid_accuracy")),
    "by_class": {},
}


def summary_of(
    training: TrainingSet, calibrated: Calibration, out_of_fold: Tensor, examples: Dataset, columns: list[str]
) -> dict[str, Any]:
    """`out_of_fold` (h, K) are the probabilities of the held-out `examples`."""
    summary = _estimate(training, calibrated, out_of_fold.numpy(), examples) | _columns(training, columns)
    if summary["leaks"]:
        either = " or ".join(map(repr, summary["leaks"]))
        summary["caveats"].append(
            f"By {either} alone, nearly every example's class can be told. If that is a number given out by class, or "
            "was filled in once the class was known, leave it out with --drop-column."
        )
    return summary


def counts_of(statuses: pd.Series, sure: float, ids: np.ndarray, new_classes: list[np.ndarray]) -> dict[str, Any]:
    """Of the items' `statuses` (N,), at that threshold for `sure`. `new_classes` hold positions among the `ids`."""
    return {
        **{status: int((statuses == status).sum()) for status in ("sure", "unsure", "novel", "suspect")},
        "sure_from": sure,
        "new_classes": [{"size": len(group), "ids": ids[group[:ITEMS_NAMED]].tolist()} for group in new_classes],
    }


def before_two_classes(data: Dataset, sure: float, advice: list[str]) -> dict[str, Any]:
    """The summary of a labeller that cannot predict yet, with the same keys as any other."""
    return {
        "examples": len(data.labelled),
        "classes": len(data.classes),
        "items": len(data) - len(data.labelled),
        **NO_ESTIMATE,
        "caveats": [],
        "weights": {},
        "columns": [],
        "leaks": [],
        **counts_of(pd.Series([]), sure, data.ids, []),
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
    independence = len(set(training.replicates[held])) / len(held)
    weights = calibration.held_out_weights(truth, calibrated.shares, training.worth)
    count = independence * calibration.effective_count(weights, training.worth)
    chosen = int(training.is_chosen[held].sum())
    recalls = calibration.recalls(probabilities, truth)
    plain = training.examples.main.values.numpy()
    caveats = []
    if len(recalls) < len(examples.classes):
        caveats.append(
            f"The estimate covers only {len(recalls)} of the {len(examples.classes)} classes: the rest have no label "
            "to spare."
        )
    if _mostly_chosen(chosen, len(held)):
        caveats.append(
            f"The estimate is rough: {chosen:,} of those labels were chosen, and not drawn at random. To measure the "
            "accuracy, label the items that `suggest --check` draws."
        )
    elif not calibration.beats_guessing(probabilities, truth, independence):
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
        "estimated_accuracy": calibrated.accuracy,
        "accuracy_interval": calibration.interval(calibrated.accuracy, count),
        "baseline_accuracy": float(np.bincount(truth).max() / len(truth)),
        "centroid_accuracy": float(
            np.mean(calibration.nearest_average(plain, examples.labels, training.folds) == truth)
        ),
        "by_class": {
            examples.classes[each]: {
                "held_out": labels,
                "accuracy": recall,
                "interval": calibration.interval(recall, independence * training.worth[truth == each].sum()),
                "share": float(calibrated.shares[each]),
            }
            for each, (recall, labels) in recalls.items()
            if labels >= FEWEST_FOR_A_CLASS
        },
        "caveats": caveats,
    }


def _mostly_chosen(chosen: int, held_out: int) -> bool:
    """Such labels are the hard ones, so what other rules get on them, or whether they beat guessing, says little."""
    return chosen > held_out / 2


def _why_no_estimate(seen: int) -> str:
    if seen:
        return (
            "There is no estimate of accuracy: the given model was fine-tuned on these labels, or may have been. To "
            f"get one, add {FEWEST_HELD_OUT} new labels, or start from a model that has seen none."
        )
    return (
        "There are too few labels to estimate the accuracy, or to check the confidences. That needs "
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
            f"labelled or not, or use --backbone {BACKBONE}."
        ]
    return []


def advice_on(model: Model, data: Dataset) -> list[str]:
    takes_colour = model.config.preprocessing.kind == "image" and data.items.shape[2:] == (3,)
    if takes_colour and augment_for(data) != "figures":
        return [f"For colour photographs like these, --backbone {BACKBONE} will do much better."]
    return []


def in_words(summary: dict[str, Any]) -> str:
    if summary["classes"] < 2:
        return "Nothing can be labelled until two classes have an example. `suggest` says which items to start with."
    lines = ["Labelled {items:,} items from {examples:,} examples of {classes:,} classes."]
    if summary["estimated_accuracy"] is not None:
        lines.append(
            "Estimated accuracy: {estimated_accuracy:.0%} (95% interval {accuracy_interval[0]:.0%} to "
            "{accuracy_interval[1]:.0%}), by cross-validation on {held_out:,} of your labels. It covers "
            "only the known classes."
        )
    if summary["estimated_accuracy"] is not None and not _mostly_chosen(summary["chosen"], summary["held_out"]):
        lines.append(
            "On the same labels, always guessing one class gets {baseline_accuracy:.0%}, and the nearest class "
            "average {centroid_accuracy:.0%}."
        )
    lines = [line.format(**summary) for line in lines]
    missed = sorted((own["accuracy"], name) for name, own in summary["by_class"].items() if own["accuracy"] < 1)
    if missed:
        hardest = ", ".join(f"{name!r} ({recall:.0%})" for recall, name in missed[:CLASSES_NAMED])
        lines.append(f"The hardest classes, with the share of their held-out labels predicted right: {hardest}.")
    if summary["columns"]:
        lines.append(f"The columns that matter most: {some_of(summary['columns'])}.")
    return "\n".join(
        lines + encoders_in_words(summary) + summary["caveats"] + _statuses_in_words(summary) + summary["advice"]
    )


def _statuses_in_words(summary: dict[str, Any]) -> list[str]:
    lines = []
    if summary["items"]:
        lines.append(
            "Sure (confidence {sure_from:.0%} or more): {sure:,}. Unsure: {unsure:,}. "
            "Novel (unlike every labelled class): {novel:,}.".format(**summary)
        )
    for group in summary["new_classes"][:CLASSES_NAMED]:
        look_at = f" Look at {some_of(group['ids'])}." if group["ids"] else ""
        lines.append(f"{group['size']:,} novel items may be a new class.{look_at}")
    if summary["suspect"]:
        lines.append(f"Suspect (may be wrong): {summary['suspect']:,} of your labels. `audit` lists them, worst first.")
    if summary["unsure"] or summary["novel"]:
        lines.append("Next, label the items that `suggest` picks, and run this again.")
    elif summary["items"]:
        lines.append("Next, measure the accuracy on the random items that `suggest --check` draws.")
    return lines
