"""`label`."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import binomtest

from latentune.data.dataset import Dataset
from latentune.data.inputs import stream
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.methods.labelling.committee import Committee, hold_out
from latentune.methods.labelling.readers import READERS, Space
from latentune.models.model import Model, load_model
from latentune.options import Architecture, Augment, check_choice
from latentune.progress import in_chunks, notice
from latentune.training.settings import Training
from latentune.workflows.finetuning import check_two_classes, finetune
from latentune.workflows.fitting import refuse_shape
from latentune.workflows.pretraining import pretrain

SPACES = ("inputs", "fine-tuned latents")
UNLABELLED_AT_ONCE = 4000  # read together, so that time grows only in step with the data
FEWEST_HELD_OUT = 10
SURE = 0.6


@dataclass(frozen=True, eq=False)
class Labelling:
    """`table` has the `id`, `label` and `confidence` of each unlabelled item; `summary` says how far to trust it."""

    table: pd.DataFrame
    summary: dict[str, Any]
    model: Model | None = None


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
    if sum(map(len, folds)) < FEWEST_HELD_OUT:
        folds = [np.array([], int)]
    stages = _Stages(run, (model is None) + len(folds) + keep_model)
    shape: dict[str, Any] = {"latents": latents, "size": size, "arch": arch, "backbone": backbone}
    if model is None:
        base = pretrain(data, **shape, **stages.next("Pretraining", min(max(len(data) // 4, 500), 3000)))
    else:
        refuse_shape(**shape)
        base = load_model(model)
    steps = min(max(3 * len(data.classes), len(data.labelled) // 2, 200), 1500)
    tuned = [
        finetune(base, _without(data, fold), augment=augment, self_train=False, **stages.next("Fine-tuning", steps))
        for fold in folds
    ]
    rest = np.flatnonzero(data.labels < 0)
    chances, summary = _read(data, random.permutation(rest), tuned, folds)
    names, confidence = np.array(data.classes)[chances[rest].argmax(1)], chances[rest].max(1)
    table = pd.DataFrame({"id": data.ids[rest], "label": names, "confidence": confidence.round(4)})
    summary = {"examples": len(data.labelled), "classes": len(data.classes), "items": len(rest), **summary}
    summary["mean_confidence"] = float(confidence.mean()) if len(rest) else None
    if not keep_model:
        return Labelling(table, summary)
    taught = data.label_names
    taught[rest] = np.where(confidence >= min(SURE, np.median(confidence) if len(rest) else 1), names, "")
    settings = stages.next("Fine-tuning a model to keep", 2 * steps)
    return Labelling(
        table, summary, finetune(base, data.with_labels(taught), augment=augment, self_train=False, **settings)
    )


class _Stages:
    """Shares the user's time among several runs, and gives each a checkpoint of its own."""

    def __init__(self, run: Training, count: int) -> None:
        self._run, self._count, self._done = run, count, 0

    def next(self, task: str, steps: int) -> dict[str, Any]:
        run, self._done = self._run, self._done + 1
        notice(f"{task} (run {self._done} of {self._count}).")
        own = replace(
            run,
            steps=run.steps or (None if run.minutes else steps),
            minutes=run.minutes and run.minutes / self._count,
            seed=run.seed + self._done - 1,
            checkpoint=run.checkpoint and f"{run.checkpoint}-{self._done}",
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
        inputs = np.vstack([chunk.flatten(1).nan_to_num().numpy() for chunk in items])
        given, latents = Space(inputs), [Space(model.compared(part).mean.numpy(force=True)) for model in tuned]
        if turn.start == 0:
            held = [np.searchsorted(positions, fold) for fold in folds]
            committee, summary = _judged(part.labels, held, inputs, given, latents)
        members = [given.read(part.labels), np.mean([space.read(part.labels) for space in latents], 0)]
        chances[positions] = committee(np.concatenate(members))
    return chances, summary


def _judged(
    labels: np.ndarray, folds: list[np.ndarray], inputs: np.ndarray, given: Space, latents: list[Space]
) -> tuple[Committee, dict[str, Any]]:
    """Each fold is read in the latent space of the model that never saw its labels."""
    answers, by_centroid = [], []
    for fold, latent in zip(folds, latents, strict=True):
        shown = _hidden(labels, fold)
        answers.append(np.concatenate([given.read(shown), latent.read(shown)])[:, fold])
        centres = np.stack([inputs[shown == each].mean(0) for each in range(labels.max() + 1)])
        by_centroid.append((2 * inputs[fold] @ centres.T - (centres**2).sum(1)).argmax(1))
    chances, truth = np.concatenate(answers, 1), labels[np.concatenate(folds)]
    committee = Committee.judged_on(chances, truth)
    members = [f"{reader} on {space}" for space in SPACES for reader in READERS]
    summary: dict[str, Any] = {
        "held_out": len(truth),
        "weights": dict(zip(members, committee.weights.round(3).tolist(), strict=True)),
    }
    summary |= dict.fromkeys(("estimated_accuracy", "accuracy_interval", "baseline_accuracy", "centroid_accuracy"))
    if len(truth):
        right = int((committee(chances).argmax(1) == truth).sum())
        summary["estimated_accuracy"] = right / len(truth)
        summary["accuracy_interval"] = list(map(float, binomtest(right, len(truth)).proportion_ci(method="wilson")))
        summary["baseline_accuracy"] = float(np.bincount(truth).max() / len(truth))
        summary["centroid_accuracy"] = float((np.concatenate(by_centroid) == truth).mean())
    return committee.for_the_final_answer(), summary
