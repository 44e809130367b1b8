"""What a fitted predictor makes of later data: its guesses, how far its evidence carries over, and any check."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features.used_columns import check_used_columns
from latentune.labelling.inference.checks import Check
from latentune.labelling.model_with_head import ModelWithHead, trained_on
from latentune.labelling.shift import empty_columns_in_words
from latentune.labelling.summary import counts_of
from latentune.labelling.targets import name_of
from latentune.messages import LatentuneError, counted, notice
from latentune.vae.model import Model
from latentune.vae.seen_labels import labels_of, recognised


class Classification:
    """Of all the items of `data`. With checks in it, those decide what is sure. Else the model's own evidence does.

    `support` holds the examples that the model's prototypes were just made of, if any.
    """

    @torch.no_grad()
    def __init__(self, model: ModelWithHead, data: Dataset, sure: float, support: Dataset | None = None) -> None:
        check_used_columns(data, model.predictor.featurisers)
        model.mention_differences(data)
        self.target = target = model.predictor.target
        self.data = data = without_seen_checks(model, data.with_checks_spelt_as(target.classes), support)
        self._predictor = predictor = model.predictor
        self._promise = sure
        self.outputs, self._novelty, missing = model.answers(data)
        self._predictions = self._predicted(data)
        self._check = Check(data, self._predictions, target) if data.is_checked.any() else None
        self._threshold = self._check.threshold(sure) if self._check else predictor.threshold(sure)
        self._drift = self._mention_shift(model, missing)
        if self._drift and sure and not self._check:
            self._threshold = math.inf

    @cached_property
    def assessed(self) -> pd.DataFrame:
        """As `Labeller.assess` gives it."""
        is_calibrated = bool(self._predictor.record)
        predictions = self.target.after_check(self._predictions, self.data)
        return self.target.assessment(self.data, predictions, self._threshold, is_calibrated)

    @cached_property
    def guesses(self) -> pd.DataFrame:
        """The same, as if no item had a label."""
        unlabelled = replace(self.data.with_labels([""] * len(self.data)), checked=None)
        predictions = self.target.after_check(self._predicted(unlabelled), self.data)
        return self.target.assessment(unlabelled, predictions, self._threshold)

    @cached_property
    def summary(self) -> dict[str, Any]:
        return {
            "target": name_of(self.target),
            **counts_of(self.assessed["status"], self._promise, self._threshold, self.target.usual_status),
            "check": self._check and self._check.summary(self._promise),
            "drift": self._drift or None,
        }

    def _predicted(self, data: Dataset) -> pd.DataFrame:
        return self.target.predictions(self.outputs, data).assign(novelty=self._novelty.numpy())

    def _mention_shift(self, model: ModelWithHead, missing: Tensor) -> str:
        """Gives the reason, if the items have drifted."""
        if columns := self._predictor.emptier_columns(missing, model):
            notice(f"{self.data.name}: {empty_columns_in_words(columns)}")
        if drift := self._predictor.drift(missing, self._novelty):
            until = " So no item is sure, until a random check (--checked) shows that it is."
            if "sure" in self.target.unusable:
                until = f" Measure the {self.target.quality} by a random check (--checked)."
            until = "" if self._check else until
            notice(f"{self.data.name} is unlike the training data: {drift}.{until}")
        return drift


def without_seen_checks(model: Model, data: Dataset, support: Dataset | None = None) -> Dataset:
    """A checked label that the model was trained on counts as a given one."""
    if data.checked is None:
        return data
    checks = data.with_checks_as_labels().subset(data.is_checked)
    is_seen = data.is_checked
    is_seen[data.is_checked] = trained_on(model, checks)
    if support:
        is_seen[data.is_checked] |= recognised(model, labels_of(model, support.subset(support.labelled)), checks)
    if not is_seen.any():
        return data
    if is_seen.sum() == data.is_checked.sum():
        raise LatentuneError(
            "The model was trained on the checked labels, so they cannot score it. Check other items, drawn at random."
        )
    notice(f"Not scoring {counted(int(is_seen.sum()), 'checked label')} that the model was trained on.")
    given = data.with_labels(np.where(is_seen, data.checked, data.label_names))
    return replace(given, checked=np.where(is_seen, "", data.checked))
