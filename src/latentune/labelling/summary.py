"""What a labeller says of itself: how far to trust it, and what to look at."""

import math
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.labelling.features import TrainingSet
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT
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


def without_estimate(training: TrainingSet, needed: str, quality: str = "accuracy") -> dict[str, Any]:
    """Where fewer labels could be held out than are `needed`."""
    why = (
        f"There are too few labels to estimate the {quality}. That needs {needed}, from different groups if there are "
        "groups."
    )
    if training.is_seen.any():
        why = (
            f"There is no estimate of {quality}: the given model was fine-tuned on these labels, or may have been. To "
            f"get one, add {FEWEST_HELD_OUT} new labels, or start from a model that has seen none."
        )
    return NO_ESTIMATE | {"caveats": [why]}


def caveats_on_held_out(training: TrainingSet, examples: Dataset, may_be_guessing: bool) -> list[str]:
    caveats = []
    chosen = int(training.is_chosen[training.held_out].sum())
    if mostly_chosen(chosen, len(training.held_out)):
        caveats.append(f"The estimate is rough: {chosen:,} of those labels were chosen, and not drawn at random.")
    if may_be_guessing:
        caveats.append("The labelling may be no better than guessing. Label more examples, or check the data.")
    if seen := int(training.is_seen.sum()):
        caveats.append(
            f"The estimate leaves out {counted(seen, 'label')} that the given model may have been fine-tuned on."
        )
    if examples.groups is not None:
        caveats.append("The estimate is for groups that have no labelled item.")
    return caveats


def caveats_on_leaks(leaks: list[str]) -> list[str]:
    if not leaks:
        return []
    return [
        f"By {' or '.join(map(repr, leaks))} alone, nearly every example's label can be told. If that is a number "
        "given out by class, or was filled in once the label was known, leave it out with --drop-column."
    ]


def counts_of(statuses: pd.Series, promise: float, threshold: float, usual: str = "unsure") -> dict[str, Any]:
    """Of the items' `statuses` (N,), where they are sure from a confidence of `threshold`."""
    return {
        **{status: int((statuses == status).sum()) for status in ("sure", "unsure", usual, "novel", "suspect")},
        "promise": promise,
        "sure_from": threshold if math.isfinite(threshold) else None,
    }


def named_groups(groups: list[np.ndarray], ids: np.ndarray) -> list[dict[str, Any]]:
    """Each of the `groups` holds positions among the `ids`."""
    return [{"size": len(group), "ids": ids[group[:ITEMS_NAMED]].tolist()} for group in groups]


def before_predicting(data: Dataset, target: str, classes: int, sure: float, advice: list[str]) -> dict[str, Any]:
    """The summary of a labeller that cannot predict yet, with the same keys as any other."""
    return {
        "examples": len(data.labelled),
        "target": target,
        "can_predict": False,
        "classes": classes,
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
        "batch": None,
        "advice": advice,
    }


def mostly_chosen(chosen: int, held_out: int) -> bool:
    """Such labels are the hard ones, so what other rules get on them, or whether they beat guessing, says little."""
    return chosen > held_out / 2


def columns_of(training: TrainingSet, names: list[str]) -> dict[str, list[str]]:
    """Those that matter most, and any that give the labels away."""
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
