"""`Labeller`: the one fitted object behind `label`, `classify`, the report and the classifier for scikit-learn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.loading import Data, load_data
from latentune.data.readers.arrays import label_texts
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.labelling.folds import double_entries, hold_out, replicate_sets
from latentune.labelling.learning import Lesson, learn
from latentune.labelling.recipes import INPUTS, MEASURES
from latentune.models.config import LabellerConfig
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.models.predicting import as_table, predictions_of, probabilities_of
from latentune.models.taught import was_taught
from latentune.options import Architecture, Augment, check_choice
from latentune.training.hardware import choose_device
from latentune.training.settings import Training
from latentune.workflows.finetuning import check_two_classes
from latentune.workflows.fitting import Network
from latentune.workflows.summaries import advice_on, doubts_about, in_words, summary_of
from latentune.workflows.surveying import Survey, model_of


class Labeller:
    """Labels a collection from a few examples, learns from each further label at once, and labels later items.

    `fit` pretrains a VAE on views of the items, from `model` if one is given. A `model` that has learned from views or
    from labels is used as it is. `training` takes `steps`, `minutes`, `seed`, `device` and the other fields of
    `Training`.
    """

    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        augment: Augment | None = None,
        latents: int | None = None,
        size: int | None = None,
        arch: Architecture | None = None,
        backbone: str | None = None,
        **training: Any,
    ) -> None:
        check_choice("augment", augment, Augment)
        self._augment = augment
        self._network = Network(latents, size, arch, backbone)
        self._training = Training(**training)
        self._base = None if model is None else load_model(model)
        self._model: Model | None = None
        self._fit: _Fit | None = None

    @staticmethod
    def load(path: PathLike | Model) -> Labeller:
        """One that was saved. It predicts at once; to take more labels, `fit` it on the data, which trains nothing."""
        model = load_model(path)
        if not model.committee:
            raise LatentuneError("This model holds no labeller. Make one with Labeller(model).fit(data).")
        last = next(step for step in reversed(model.config.history) if step.verb == "label")
        labeller = Labeller(model, **last.settings)
        labeller._model = model
        return labeller

    def fit(self, data: Data) -> Labeller:
        """On the labelled and unlabelled items of `data`. The slow part needs no labels, and is cached."""
        data = load_data(data)
        check_two_classes(data)
        model = model_of(data, self._base, self._augment, self._network, self._training)
        if model is self._base:  # the caller's own is never changed
            model = deepcopy(model).to(choose_device(self._training.device))
        return self._learn(Survey(model, data, self._training.seed), data, advice_on(model, data))

    def update(self, labels: Mapping[Any, Any]) -> Labeller:
        """Takes new or changed `labels` by id, of new classes too. None, "" or -1 removes one."""
        fit = self._fitted()
        given = dict(labels)
        names = fit.data.label_names.astype(object)
        positions = fit.data.positions_of([str(name) for name in given], "The update")
        names[positions] = np.char.strip(label_texts(list(given.values()), len(given), "The update"))
        data = fit.data.with_labels(names)
        check_two_classes(data)
        return self._learn(fit.survey, data, self.summary["advice"])

    def predict(self, data: Data | None = None) -> pd.DataFrame:
        """`id`, `label` and `confidence` for every item of `data`, or by default for the unlabelled ones of `fit`."""
        return self._fitted().table.copy() if data is None else predictions_of(self.model, load_data(data))

    def predict_proba(self, data: Data | None = None) -> pd.DataFrame:
        """For the same items as `predict`: a row for each id, and a column for each class."""
        if data is None:
            ids, chunks = self._fitted().unlabelled()
        else:
            data = load_data(data)
            ids, chunks = data.ids, probabilities_of(self.model, data)
        return self._frame(ids, torch.cat(list(chunks)))

    @property
    def classes(self) -> tuple[str, ...]:
        return self.model.config.classes

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """The probabilities of the labelled items that could be held out, each with its label hidden."""
        assert self.model.committee
        return self._frame(self._stored.held_out_ids, self.model.committee.out_of_fold)

    @property
    def summary(self) -> dict[str, Any]:
        """How far to trust it. `str(labeller)` says the same in words."""
        return self._stored.summary

    @property
    def model(self) -> Model:
        """The VAE with this labeller in it, which every verb takes."""
        if self._model is None:
            raise LatentuneError("This labeller has not been fitted. Call fit(data) first.")
        return self._model

    def save(self, path: PathLike, force: bool = False) -> None:
        self.model.save(path, force)

    def __str__(self) -> str:
        return in_words(self.summary) if self._model else "A labeller that has not been fitted."

    @property
    def _stored(self) -> LabellerConfig:
        assert self.model.config.labeller
        return self.model.config.labeller

    def _fitted(self) -> _Fit:
        if self._fit is None:
            raise LatentuneError("This labeller has no data of its own. Call fit(data) first.")
        return self._fit

    def _frame(self, ids: Iterable[str], probabilities: Tensor) -> pd.DataFrame:
        return pd.DataFrame(probabilities.numpy(), pd.Index(ids, name="id"), list(self.classes), copy=True)

    def _learn(self, survey: Survey, data: Dataset, advice: list[str]) -> Labeller:
        examples = data.subset(data.labelled)
        placed = survey.place(data.labelled)
        is_unlabelled = data.labels[survey.positions] < 0
        groups = examples.groups
        if groups is None:
            space = INPUTS if INPUTS in placed else MEASURES
            groups = double_entries(placed[space], survey.samples[space].points[is_unlabelled])
        replicates = replicate_sets(len(examples), groups)
        is_taught = np.isin(replicates, replicates[was_taught(survey.model, examples)])
        folds = [fold[~is_taught[fold]] for fold in hold_out(examples.labels, replicates, self._training.seed)]
        folds = [fold for fold in folds if len(fold)]
        lesson = Lesson(survey.samples, placed, torch.tensor(examples.labels), folds, replicates, is_unlabelled)
        doubts = doubts_about(survey.model)
        learned = learn(lesson, in_doubt=bool(doubts))
        summary = {
            "examples": len(examples),
            "classes": len(data.classes),
            "items": len(data) - len(examples),
            **summary_of(lesson, learned, examples, int(is_taught.sum()), survey.column_names),
            "advice": advice,
        }
        summary["caveats"] += doubts
        stored = LabellerConfig(
            members=tuple(learned.committee.members),
            held_out_ids=examples.ids[lesson.held_out].tolist(),
            held_out_labels=examples.label_names[lesson.held_out].tolist(),
            summary=summary,
        )
        model = copy(survey.model)  # it shares the weights, which no update changes
        model.forget_classes()
        model.committee = learned.committee
        model.configure(classes=data.classes, labeller=stored)
        model.record("label", data, settings={"augment": self._augment, "seed": self._training.seed})
        self._model = model
        self._fit = _Fit(survey, data, model, learned.probabilities)
        return self


@dataclass(eq=False)
class _Fit:
    """What a labeller knows of the `data` that it was fitted on. `probabilities` (N, K) are of the survey's sample."""

    survey: Survey
    data: Dataset
    model: Model
    probabilities: Tensor

    def unlabelled(self) -> tuple[np.ndarray, Iterable[Tensor]]:
        """Their ids, and their probabilities in chunks (n, K)."""
        rest = np.flatnonzero(self.data.labels < 0)
        if self.survey.is_whole or not len(rest):
            return self.data.ids[rest], [self.probabilities[rest]]
        return self.data.ids[rest], probabilities_of(self.model, self.data.subset(rest))

    @cached_property
    def table(self) -> pd.DataFrame:
        ids, probabilities = self.unlabelled()
        return as_table(ids, self.data.classes, probabilities)
