"""`label`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data.dataset import Dataset
from latentune.data.inputs import stream
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.evaluation.held_out import NO_ESTIMATE, estimate
from latentune.files import PathLike
from latentune.methods.labelling.committee import Committee, hidden, hold_out
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.options import Architecture, Augment, check_choice
from latentune.progress import in_chunks, notice
from latentune.training.settings import Training
from latentune.workflows.finetuning import check_two_classes, finetune
from latentune.workflows.fitting import Network
from latentune.workflows.panels import FineTunedPanel, Panel, ViewsPanel
from latentune.workflows.pretraining import pretrain
from latentune.workflows.reporting import Report, named_report
from latentune.workflows.viewing import has_collapsed, look, sees_pixels

UNLABELLED_AT_ONCE = 4000  # read together, so that time grows only in step with the data
FEWEST_HELD_OUT = 10
FEWEST_TO_LEARN_FROM = 50
BACKBONE = "facebook/dinov2-small"
SURE = 0.6


@dataclass(frozen=True, eq=False)
class Labelling:
    """`table` has the `id`, `label` and `confidence` of each unlabelled item; `summary` says how far to trust it."""

    table: pd.DataFrame
    summary: dict[str, Any]
    model: Model | None
    _data: Dataset = field(repr=False)
    _shown: Model = field(repr=False)
    _seed: int = field(repr=False)

    def __str__(self) -> str:
        lines = ["Labelled {items:,} items from {examples:,} examples of {classes:,} classes."]
        if self.summary["estimated_accuracy"] is not None:
            lines += [
                "Estimated accuracy: {estimated_accuracy:.0%} (95% interval {accuracy_interval[0]:.0%} to "
                "{accuracy_interval[1]:.0%}), from hiding {held_out:,} of your labels, a few at a time.",
                "On the same labels, always guessing one class gets {baseline_accuracy:.0%}, and the nearest class "
                "average {centroid_accuracy:.0%}.",
            ]
        remarks = self.summary["caveats"] + self.summary["advice"]
        return "\n".join([*(line.format(**self.summary) for line in lines), *remarks])

    def report(self) -> Report:
        """Shows these labels, in the latent space of a model that was trained for them."""
        name = "fine-tuned on your examples" if self._shown.config.classes else "pretrained on views"
        if self.model:
            name = "fine-tuned on the finished labels"
        return named_report([(name, self._shown)], self._data, self._seed, str(self).splitlines(), self.table)


def label(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    keep_model: bool = False,
    augment: Augment | None = None,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Labelling:
    """Labels the unlabelled items of `data` from the labelled ones.

    Images are read through a VAE that is pretrained on their views. For rows, a backbone's features or any other
    `model`, a plain VAE is fine-tuned up to three times, each with some labels held out.
    `keep_model` fine-tunes one with which `classify` can label later data. `training` takes `seed`, `device`
    and the other fields of `Training`: `steps` is for each of these runs, and `minutes` for all together.
    """
    check_choice("augment", augment, Augment)
    run, data = Training(**training), load_data(data)
    check_two_classes(data)
    if len(data.labelled) == len(data) and not keep_model:
        raise LatentuneError(
            f"Every item of {data.name} has a label already. Leave a label empty, or put an image under "
            "unlabelled/, to have it labelled."
        )
    random = np.random.default_rng(run.seed)
    folds = hold_out(data.labels, data.groups, random)
    base = None if model is None else load_model(model)
    network = Network(latents, size, arch, backbone)
    if base:
        network.refuse()
    takes_pixels = sees_pixels(data, base, network)
    by_views = takes_pixels and (base.config.learned_views if base else augment != "none")
    no_estimate = _why_no_estimate(data, base, folds)
    # Holding out even a few labels shows which spaces to trust, and is free where nothing is fine-tuned.
    if not folds or _has_seen_classes(base, data) or (no_estimate and not by_views):
        folds = [np.array([], int)]
    stages = _Stages(run, (base is None) + (0 if by_views else len(folds)) + keep_model)
    if base is None and by_views:
        base = pretrain(data, objective="views", augment=augment, **vars(network), **stages.next("Pretraining", None))
    elif base is None:
        base = pretrain(data, **vars(network), **stages.next("Pretraining", min(max(len(data) // 4, 500), 3000)))
    steps = min(max(3 * len(data.classes), len(data.labelled) // 2, 200), 1500)
    tune = partial(finetune, base, augment=augment or "mild", self_train=False)
    models = [base] if by_views else [tune(_without(data, fold), **stages.next("Fine-tuning", steps)) for fold in folds]
    rest = np.flatnonzero(data.labels < 0)
    chances, summary = _read(data, random.permutation(rest), models, folds, ViewsPanel if by_views else FineTunedPanel)
    names, confidence = np.array(data.classes)[chances[rest].argmax(1)], chances[rest].max(1).astype(float)
    doubts = _doubts(data, base) if by_views else []
    confidence = _tempered(confidence, _ceiling(summary, len(data.classes), bool(doubts)), len(data.classes))
    if no_estimate:
        summary |= NO_ESTIMATE | {"caveats": [no_estimate]}
    elif data.groups is not None:
        summary["caveats"].append("The estimate is for groups that have no labelled item.")
    summary["caveats"] += doubts
    summary["advice"] = _advice(data) if takes_pixels else []
    table = pd.DataFrame({"id": data.ids[rest], "label": names, "confidence": confidence.round(4)})
    summary = {"examples": len(data.labelled), "classes": len(data.classes), "items": len(rest), **summary}
    summary["mean_confidence"] = float(confidence.mean()) if len(rest) else None
    kept = None
    if keep_model:
        taught = data.label_names
        taught[rest] = np.where(confidence >= min(SURE, np.median(confidence) if len(rest) else 1), names, "")
        settings = stages.next("Fine-tuning a model to keep", 2 * steps)
        kept = tune(data.with_labels(taught), **settings)
    return Labelling(table, summary, kept, data, kept or models[0], run.seed)


def _doubts(data: Dataset, base: Model) -> list[str]:
    """Reasons why views may have taught `base` nothing."""
    if has_collapsed(base):
        return [
            "Training did not learn to tell these images apart, so the confidences are kept low. Check that the "
            "images differ, or train for longer, or at a lower --learning-rate."
        ]
    if max(step.items for step in base.config.history) < FEWEST_TO_LEARN_FROM:
        return [
            f"{len(data)} images are too few to learn from, so the confidences are kept low. Add unlabelled images, "
            f"or use --backbone {BACKBONE}."
        ]
    return []


def _advice(data: Dataset) -> list[str]:
    if data.items.shape[2] == 3 and look(data) != "figures":
        return [f"For colour photographs like these, --backbone {BACKBONE} will do much better."]
    return []


def _ceiling(summary: dict[str, Any], classes: int, in_doubt: bool) -> float:
    """The highest mean confidence that the held-out labels bear out.

    Readers agree with one another even on noise, so their agreement alone is no ground for confidence.
    """
    held = summary["held_out"]
    is_unproven = held and (held < FEWEST_HELD_OUT or summary["accuracy_interval"][0] <= summary["baseline_accuracy"])
    if not (in_doubt or is_unproven):
        return 1
    right = held * summary["estimated_accuracy"] if held else 0
    return (right + 2 / classes) / (held + 2)  # as if two more had been guessed at random


def _tempered(confidence: np.ndarray, ceiling: float, classes: int) -> np.ndarray:
    if not len(confidence) or confidence.mean() <= ceiling:
        return confidence
    return (confidence * ceiling / confidence.mean()).clip(min=1 / classes)


def _has_seen_classes(base: Model | None, data: Dataset) -> bool:
    return base is not None and bool(set(base.config.classes) & set(data.classes))


def _why_no_estimate(data: Dataset, base: Model | None, folds: list[np.ndarray]) -> str | None:
    if sum(map(len, folds)) < FEWEST_HELD_OUT:
        return (
            "There are too few labels to estimate the accuracy, or to check the confidences. That needs "
            f"{FEWEST_HELD_OUT} in classes that have two or more, from different groups if there are groups."
        )
    if _has_seen_classes(base, data):
        return (
            "There is no estimate of accuracy: the given model was fine-tuned on these classes, so it may have seen "
            "any label that could be held out. Start from a pretrained model, or from none, to get one."
        )
    return None


class _Stages:
    """Shares the user's time among several runs, and gives each a checkpoint of its own."""

    def __init__(self, run: Training, count: int) -> None:
        self._run, self._count, self._done = run, count, 0

    def next(self, task: str, steps: int | None) -> dict[str, Any]:
        run, self._done = self._run, self._done + 1
        notice(f"{task} (run {self._done} of {self._count}).")
        own = run.numbered(
            self._done,
            steps=run.steps or (None if run.minutes else steps),
            minutes=run.minutes and run.minutes / self._count,
            seed=run.seed + self._done - 1,
        )
        return vars(own)


def _without(data: Dataset, fold: np.ndarray) -> Dataset:
    return replace(data, labels=hidden(data.labels, fold))


def _read(
    data: Dataset,
    rest: np.ndarray,
    models: list[Model],
    folds: list[np.ndarray],
    panel_of: Callable[[Dataset, np.ndarray, list[Model]], Panel],
) -> tuple[np.ndarray, dict[str, Any]]:
    """The chances (N, K) of the items at `rest`, and what the held-out labels say of them."""
    chances = np.zeros((len(data), len(data.classes)), np.float32)
    blocks = np.array_split(rest, max(1, math.ceil(len(rest) / UNLABELLED_AT_ONCE)))
    for turn in in_chunks(len(blocks), 1, "Labelling"):
        positions = np.union1d(data.labelled, blocks[turn.start])
        part = data.subset(positions)
        items = stream(part, models[0].config.preprocessing, torch.device("cpu"), "Reading")
        inputs = np.vstack([chunk.flatten(1).numpy() for chunk in items])
        is_empty, inputs = np.isnan(inputs).all(1), np.nan_to_num(inputs)
        panel = panel_of(part, inputs, models)
        if turn.start == 0:
            held = [np.searchsorted(positions, fold) for fold in folds]
            committee, summary = _judged(part, held, inputs, panel)
        chances[positions] = committee(panel.read(part.labels, None))
        chances[positions[is_empty]] = 1 / len(data.classes)
    return chances, summary


def _judged(
    data: Dataset, folds: list[np.ndarray], inputs: np.ndarray, panel: Panel
) -> tuple[Committee, dict[str, Any]]:
    labels, answers, by_centroid = data.labels, [], []
    for number, fold in enumerate(folds):
        shown = hidden(labels, fold)
        answers.append(panel.read(shown, number)[:, fold])
        centres = np.stack([inputs[shown == each].mean(0) for each in range(labels.max() + 1)])
        by_centroid.append((2 * inputs[fold] @ centres.T - (centres**2).sum(1)).argmax(1))
    chances, held = np.concatenate(answers, 1), np.concatenate(folds)
    committee = Committee.judged_on(chances, labels[held])
    independent = (
        len(held) if data.groups is None else len(set(data.groups[held]) - {""}) + sum(data.groups[held] == "")
    )
    guesses = committee(chances).argmax(1)
    summary = estimate(labels[held], guesses, np.concatenate(by_centroid), int(independent), len(data.classes))
    summary["weights"] = dict(zip(panel.names, committee.weights.round(3).tolist(), strict=True))
    return committee.for_the_final_answer(), summary
