"""`label`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data.dataset import Dataset
from latentune.data.inputs import stream
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.evaluation.held_out import estimate
from latentune.files import PathLike
from latentune.methods.labelling.committee import Committee, hold_out
from latentune.methods.labelling.readers import READERS, Space
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.options import Architecture, Augment, check_choice
from latentune.progress import in_chunks, notice
from latentune.training.settings import Training
from latentune.workflows.finetuning import check_two_classes, finetune
from latentune.workflows.fitting import Network
from latentune.workflows.pretraining import pretrain
from latentune.workflows.reporting import Report, named_report

SPACES = ("inputs", "fine-tuned latents")
UNLABELLED_AT_ONCE = 4000  # read together, so that time grows only in step with the data
FEWEST_HELD_OUT = 10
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
        return "\n".join([*(line.format(**self.summary) for line in lines), *self.summary["caveats"]])

    def report(self) -> Report:
        """Shows these labels, in the latent space of a model that was trained for them."""
        name = "fine-tuned on the finished labels" if self.model else "fine-tuned on your examples"
        return named_report([(name, self._shown)], self._data, self._seed, str(self).splitlines(), self.table)


def label(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    keep_model: bool = False,
    augment: Augment = "mild",
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Labelling:
    """Labels the unlabelled items of `data` from the labelled ones.

    Pretrains a VAE unless `model` is given, and fine-tunes it up to three times, each with some labels held out.
    `keep_model` trains one more, with which `classify` can label later data. `training` takes `seed`, `device`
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
    if no_estimate := _why_no_estimate(data, base, folds):
        folds = [np.array([], int)]
    stages = _Stages(run, (model is None) + len(folds) + keep_model)
    network = Network(latents, size, arch, backbone)
    if base is None:
        base = pretrain(data, **vars(network), **stages.next("Pretraining", min(max(len(data) // 4, 500), 3000)))
    else:
        network.refuse()
    steps = min(max(3 * len(data.classes), len(data.labelled) // 2, 200), 1500)
    tuned = [
        finetune(base, _without(data, fold), augment=augment, self_train=False, **stages.next("Fine-tuning", steps))
        for fold in folds
    ]
    rest = np.flatnonzero(data.labels < 0)
    chances, summary = _read(data, random.permutation(rest), tuned, folds)
    if no_estimate or data.groups is not None:
        summary["caveats"].append(no_estimate or "The estimate is for groups that have no labelled item.")
    names, confidence = np.array(data.classes)[chances[rest].argmax(1)], chances[rest].max(1).astype(float)
    if len(rest) and not no_estimate and summary["accuracy_interval"][0] <= summary["baseline_accuracy"]:
        # Readers agree with one another even on noise, so agreement is no ground for confidence here.
        confidence *= min(1, summary["accuracy_interval"][1] / confidence.mean())
        confidence = confidence.clip(min=1 / len(data.classes))
    table = pd.DataFrame({"id": data.ids[rest], "label": names, "confidence": confidence.round(4)})
    summary = {"examples": len(data.labelled), "classes": len(data.classes), "items": len(rest), **summary}
    summary["mean_confidence"] = float(confidence.mean()) if len(rest) else None
    kept = None
    if keep_model:
        taught = data.label_names
        taught[rest] = np.where(confidence >= min(SURE, np.median(confidence) if len(rest) else 1), names, "")
        settings = stages.next("Fine-tuning a model to keep", 2 * steps)
        kept = finetune(base, data.with_labels(taught), augment=augment, self_train=False, **settings)
    return Labelling(table, summary, kept, data, kept or tuned[0], run.seed)


def _why_no_estimate(data: Dataset, base: Model | None, folds: list[np.ndarray]) -> str | None:
    if sum(map(len, folds)) < FEWEST_HELD_OUT:
        return (
            "There are too few labels to estimate the accuracy, or to check the confidences. That needs "
            f"{FEWEST_HELD_OUT} in classes that have two or more, from different groups if there are groups."
        )
    if base and set(base.config.classes) & set(data.classes):
        return (
            "There is no estimate of accuracy: the given model was fine-tuned on these classes, so it may have seen "
            "any label that could be held out. Start from a pretrained model, or from none, to get one."
        )
    return None


class _Stages:
    """Shares the user's time among several runs, and gives each a checkpoint of its own."""

    def __init__(self, run: Training, count: int) -> None:
        self._run, self._count, self._done = run, count, 0

    def next(self, task: str, steps: int) -> dict[str, Any]:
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
    return replace(data, labels=_hidden(data.labels, fold))


def _hidden(labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    return np.where(np.isin(np.arange(len(labels)), positions), -1, labels)


def _read(
    data: Dataset, rest: np.ndarray, tuned: list[Model], folds: list[np.ndarray]
) -> tuple[np.ndarray, dict[str, Any]]:
    """The chances (N, K) of the items at `rest`, and what the held-out labels say of them."""
    chances = np.zeros((len(data), len(data.classes)), np.float32)
    blocks = np.array_split(rest, max(1, -(-len(rest) // UNLABELLED_AT_ONCE)))
    for turn in in_chunks(len(blocks), 1, "Labelling"):
        positions = np.union1d(data.labelled, blocks[turn.start])
        part = data.subset(positions)
        items = stream(part, tuned[0].config.preprocessing, torch.device("cpu"), "Reading")
        inputs = np.vstack([chunk.flatten(1).numpy() for chunk in items])
        is_empty, inputs = np.isnan(inputs).all(1), np.nan_to_num(inputs)
        given, latents = Space(inputs), [Space(model.compared(part).mean.numpy(force=True)) for model in tuned]
        if turn.start == 0:
            held = [np.searchsorted(positions, fold) for fold in folds]
            committee, summary = _judged(part, held, inputs, given, latents)
        members = [given.read(part.labels), np.mean([space.read(part.labels) for space in latents], 0)]
        chances[positions] = committee(np.concatenate(members))
        chances[positions[is_empty]] = 1 / len(data.classes)
    return chances, summary


def _judged(
    data: Dataset, folds: list[np.ndarray], inputs: np.ndarray, given: Space, latents: list[Space]
) -> tuple[Committee, dict[str, Any]]:
    """Each fold is read in the latent space of the model that never saw its labels."""
    labels, answers, by_centroid = data.labels, [], []
    for fold, latent in zip(folds, latents, strict=True):
        shown = _hidden(labels, fold)
        answers.append(np.concatenate([given.read(shown), latent.read(shown)])[:, fold])
        centres = np.stack([inputs[shown == each].mean(0) for each in range(labels.max() + 1)])
        by_centroid.append((2 * inputs[fold] @ centres.T - (centres**2).sum(1)).argmax(1))
    chances, held = np.concatenate(answers, 1), np.concatenate(folds)
    committee = Committee.judged_on(chances, labels[held])
    independent = (
        len(held) if data.groups is None else len(set(data.groups[held]) - {""}) + sum(data.groups[held] == "")
    )
    guesses = committee(chances).argmax(1)
    summary = estimate(labels[held], guesses, np.concatenate(by_centroid), int(independent), len(data.classes))
    members = [f"{reader} on {space}" for space in SPACES for reader in READERS]
    summary["weights"] = dict(zip(members, committee.weights.round(3).tolist(), strict=True))
    return committee.for_the_final_answer(), summary
