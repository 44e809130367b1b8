"""`Labeller`: the one fitted object behind `label`, `classify`, the report and the classifier for scikit-learn."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy, deepcopy
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError, counted
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.io.readers.arrays import label_texts
from latentune.labelling.assessing import SURE, assessment, check_sure, verdicts_on
from latentune.labelling.choosing import at_random, most_useful
from latentune.labelling.predicting import named, predictions_of, probabilities_of
from latentune.labelling.summaries import before_two_classes, in_words
from latentune.labelling.surveying import Survey, model_of
from latentune.labelling.suspects import LISTED
from latentune.labelling.transduction import Transduction
from latentune.options import Architecture, Augment, check_choice
from latentune.vae.config import LabellerConfig
from latentune.vae.fitting import Network
from latentune.vae.loading import load_model
from latentune.vae.model import Model
from latentune.vae.training.hardware import choose_device
from latentune.vae.training.settings import Training


def check_count(name: str, count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise LatentuneError(f"--{name} is {count}, but it must be a whole number, 1 or more.")


class Labeller:
    """Labels a collection from a few examples, learns from each further label at once, and labels later items.

    `fit` pretrains a VAE on views of the items, from `model` if one is given. A `model` that has learned from views or
    from labels is used as it is. `sure` is the confidence from which an item counts as sure. `training` takes `steps`,
    `minutes`, `seed`, `device` and the other fields of `Training`.
    """

    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        sure: float = SURE,
        augment: Augment | None = None,
        latents: int | None = None,
        size: int | None = None,
        arch: Architecture | None = None,
        backbone: str | None = None,
        **training: Any,
    ) -> None:
        check_choice("augment", augment, Augment)
        check_sure(sure)
        self._sure = float(sure)
        self._augment = augment
        self._network = Network(latents, size, arch, backbone)
        self._training = Training(**training)
        self._base = None if model is None else load_model(model)
        self._loaded: Model | None = None
        self._fit: _Fit | None = None

    @staticmethod
    def load(path: PathLike | Model) -> Labeller:
        """One that was saved. It predicts at once; to take more labels, `fit` it on the data, which trains nothing."""
        model = load_model(path)
        if not model.committee:
            raise LatentuneError("This model holds no labeller. Make one with Labeller(model).fit(data).")
        last = next(step for step in reversed(model.config.history) if step.verb == "label")
        labeller = Labeller(model, **last.settings)
        labeller._loaded = model
        return labeller

    def fit(self, data: Data) -> Labeller:
        """On the items of `data`, of which any number have labels. The slow part needs none, and is cached."""
        data = load_data(data)
        model = model_of(data, self._base, self._augment, self._network, self._training)
        if model is self._base:  # the caller's own is never changed
            model = deepcopy(model).to(choose_device(self._training.device))
        return self._learn(Survey(model, data, self._training.seed), data, np.zeros(len(data), bool))

    def update(self, labels: Mapping[Any, Any], *, chosen: bool = False) -> Labeller:
        """Takes new or changed `labels` by id, of new classes too. None, "" or -1 removes one.

        Say that they were `chosen` if `suggest` picked the items, or someone did for being hard: the estimate of
        accuracy then does not treat them as a random sample. Those from `suggest(check=True)` are one.
        """
        fit = self._fitted()
        given = dict(labels)
        positions = fit.data.positions_of([str(name) for name in given], "The update")
        names = np.array([*fit.data.classes, ""], object)[fit.data.labels]
        names[positions] = [label_texts([each], 1, "The update")[0].strip() for each in given.values()]
        is_chosen = fit.is_chosen & (fit.data.labels >= 0)
        is_chosen[positions] |= chosen
        return self._learn(fit.survey, fit.data.with_labels(names), is_chosen)

    @property
    def can_predict(self) -> bool:
        """Whether it knows two classes or more. Until then it can only `suggest`."""
        return bool(self._fit.known if self._fit else self._loaded)

    def predict(self, data: Data | None = None) -> pd.DataFrame:
        """`id`, `label` and `confidence` for every item of `data`, or by default for the unlabelled ones of `fit`."""
        if data is not None:
            return predictions_of(self._predictor, load_data(data))
        known = self._known()
        rest = np.flatnonzero(known.data.labels < 0)
        labels = named(self.classes, known.verdicts.labels[rest])
        return pd.DataFrame(
            {"id": known.data.ids[rest], "label": labels, "confidence": known.verdicts.confidence[rest]}
        )

    def predict_proba(self, data: Data | None = None) -> pd.DataFrame:
        """For the same items as `predict`: a row for each id, and a column for each class."""
        if data is not None:
            data = load_data(data)
            return self._frame(data.ids, torch.cat(list(probabilities_of(self._predictor, data))))
        known = self._known()
        is_unlabelled = known.data.labels < 0
        chunks = [probabilities[torch.tensor(is_unlabelled[chunk])] for chunk, _, probabilities in known.chunks()]
        return self._frame(known.data.ids[is_unlabelled], torch.cat(chunks))

    def assess(self, data: Data | None = None, *, sure: float | None = None) -> pd.DataFrame:
        """A row for every item of `data`, or by default of `fit`, in order. `sure` is by default the labeller's own.

        `id`; `label`, the given one or else the likeliest; `confidence`, which for a given label is its probability
        while it was hidden; `status`, one of given, suspect, sure, unsure and novel; `runner_up`, the likeliest other
        class; and `novelty`, which is higher for a stranger item.
        """
        sure = self._sure if sure is None else sure
        check_sure(sure)
        if data is None:
            known = self._known()
            return assessment(known.data, self.classes, known.verdicts, sure)
        data = load_data(data)
        return assessment(data, self.classes, verdicts_on(self._predictor, data), sure)

    def new_classes(self) -> list[list[str]]:
        """The ids of each group of novel items that hang together: the largest first, its most typical item first."""
        fit = self._fitted()
        return [fit.data.ids[group].tolist() for group in fit.known.new_classes] if fit.known else []

    def audit(self, top: int | None = None) -> pd.DataFrame:
        """Given labels that may be wrong, worst first: `id`, `label`, the likeliest other as `suggested`, and `score`.

        The list runs well past the labels whose status is suspect. With `top`, it has that many, whatever their scores.
        """
        if top is not None:
            check_count("top", top)
        known = self._known()
        verdicts = known.verdicts
        scores = verdicts.suspicion
        given = known.data.labelled
        order = given[np.argsort(-scores[given], kind="stable")]
        listed = order[scores[order] >= LISTED] if top is None else order[:top]
        return pd.DataFrame(
            {
                "id": known.data.ids[listed],
                "label": named(self.classes, verdicts.labels[listed]),
                "suggested": named(self.classes, verdicts.rivals[listed]),
                "score": scores[listed],
            }
        )

    def suggest(self, count: int = 10, *, check: bool = False, skip: Iterable[Any] = ()) -> pd.DataFrame:
        """The `count` unlabelled items to label next, none with an id in `skip`: `id`, `guess` and `reason`.

        `guess` is empty until it can predict. With `check` the items are drawn at random, to measure the accuracy.
        """
        check_count("count", count)
        fit = self._fitted()
        is_open = fit.data.labels < 0
        if skipped := [str(name) for name in ([skip] if isinstance(skip, str) else skip)]:
            is_open[fit.data.positions_of(skipped, "skip")] = False
        seed = self._training.seed
        reasons = at_random(is_open, count, seed) if check else most_useful(fit.survey, fit.known, is_open, count, seed)
        positions = reasons.index.to_numpy(int, copy=True)
        guesses = named([""], np.zeros_like(positions))
        if fit.known:
            guesses = named(self.classes, fit.known.verdicts.labels[positions])
        return pd.DataFrame({"id": fit.data.ids[positions], "guess": guesses, "reason": reasons.to_numpy()})

    @property
    def classes(self) -> tuple[str, ...]:
        return self._fit.data.classes if self._fit else self.model.config.classes

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """The probabilities of the labelled items that could be held out, each with its label hidden."""
        committee = self._predictor.committee
        assert committee
        return self._frame(self._stored.held_out_ids, committee.out_of_fold)

    @property
    def summary(self) -> dict[str, Any]:
        """How far to trust it, and how many items have each status. `str(labeller)` says the same in words."""
        if self._fit and not self._fit.known:
            return before_two_classes(self._fit.data, self._sure, self._fit.survey.advice)
        return self._stored.summary

    @property
    def model(self) -> Model:
        """The VAE, which every verb takes. This labeller is in it, once it can predict."""
        if self._fit and self._fit.known:
            return self._fit.known.model
        if self._fit:
            model = copy(self._fit.survey.model)
            model.forget_classes()
            return model
        if self._loaded is None:
            raise LatentuneError("This labeller has not been fitted. Call fit(data) first.")
        return self._loaded

    def save(self, path: PathLike, force: bool = False) -> None:
        self._predictor.save(path, force)

    def __str__(self) -> str:
        return in_words(self.summary) if self._fit or self._loaded else "A labeller that has not been fitted."

    @property
    def _predictor(self) -> Model:
        return self._known().model if self._fit else self.model

    @property
    def _stored(self) -> LabellerConfig:
        assert self.model.config.labeller
        return self.model.config.labeller

    def _fitted(self) -> _Fit:
        if self._fit is None:
            raise LatentuneError("This labeller has no data of its own. Call fit(data) first.")
        return self._fit

    def _known(self) -> Transduction:
        fit = self._fitted()
        if fit.known is None:
            found = counted(len(fit.data.classes), "labelled class", "labelled classes")
            raise LatentuneError(
                f"{fit.data.name} has {found}, but at least 2 classes need labels. Label those that `suggest` picks."
            )
        return fit.known

    def _frame(self, ids: Iterable[str], probabilities: Tensor) -> pd.DataFrame:
        return pd.DataFrame(probabilities.numpy(), pd.Index(ids, name="id"), list(self.classes), copy=True)

    def _learn(self, survey: Survey, data: Dataset, is_chosen: np.ndarray) -> Labeller:
        settings = {"augment": self._augment, "seed": self._training.seed, "sure": self._sure}
        known = Transduction(survey, data, is_chosen, settings) if len(data.classes) > 1 else None
        self._fit = _Fit(survey, data, is_chosen, known)
        return self


@dataclass(frozen=True, eq=False)
class _Fit:
    """`is_chosen` (N,) marks the labels of `data` that were not drawn at random. `known` needs two classes."""

    survey: Survey
    data: Dataset
    is_chosen: np.ndarray
    known: Transduction | None
