"""`Labeller`: the one fitted object behind `label`, `suggest`, `audit`, `review` and `FewShotClassifier`."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features.used_columns import used_columns_for
from latentune.files import PathLike
from latentune.io.loading import Data, load_for
from latentune.io.readers.arrays import label_texts
from latentune.io.readers.codebooks import Codebook, read_codebook
from latentune.labelling.by_language import with_languages_apart
from latentune.labelling.classification import Classification, without_seen_checks
from latentune.labelling.coders import agreement_of, with_disagreements
from latentune.labelling.encoders import choose_encoders, encoders_in
from latentune.labelling.feature_index import FeatureIndex, check_settings, model_for
from latentune.labelling.fit import Fit
from latentune.labelling.heads import head_for
from latentune.labelling.inference.shares import cross_fitted, shares_of
from latentune.labelling.inference.sure import SURE, check_sure
from latentune.labelling.label_errors import LISTED
from latentune.labelling.model_with_head import ModelWithHead, load_model
from latentune.labelling.names import Names, matching_or_none, with_matching
from latentune.labelling.predictor import Record
from latentune.labelling.selection import at_random, most_useful
from latentune.labelling.summary import before_predicting
from latentune.labelling.targets import TARGETS, Target, with_target
from latentune.labelling.wording import in_words
from latentune.messages import LatentuneError, each_notice_once
from latentune.options import NONE, Architecture, Augment, TargetName, check_choice, plain_numbers
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.training.settings import Training, choose_device

#: Of the items that `suggest` would pick, so many are looked for among the checks.
MOST_RETRACED = 50


def check_count(name: str, count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise LatentuneError(f"--{name} is {count}, but it must be a whole number, 1 or more.")


@dataclass(frozen=True, eq=False)
class _OwnData:
    """There is no `fit` until the labels, with any classes' `names`, are enough for the `target`."""

    index: FeatureIndex
    names: Names | None
    data: Dataset
    target: Target
    fit: Fit | None


class Labeller:
    """Labels a collection from a few examples, learns from each further label at once, and labels later items.

    Args:
        model: A model to start from. One that was pretrained contrastively or fine-tuned is used as it is.
        target: What a label is: one "class", any number of codes ("multilabel"), or a "number". By default the labels
            decide, where that is plain.
        classes: The names of the classes, for a start with no examples among texts or images: a list, descriptions by
            name, or the path of a table with `label` and optionally `description`.
        sure: The share of the sure items that must be right. No item is sure without evidence of that.
        keep_examples: Whether `save` and `model` give the exact labeller, which holds rows of the data, and not a
            student that was distilled from it.
        head: The name of the head that is fitted to the labels. By default, the target's own.
        backbone: By default, or with "auto", images are read by an encoder that is trained on them, by a pretrained
            one, or by both. "none" downloads nothing, for text either. Any other value is as for `pretrain`.
        augment, latents, size, arch, training: As for `pretrain`, whose objective here is contrastive.

    Example:
        >>> digits = lt.load_data("digits", labelled_fraction=0.3).subset(slice(100))
        >>> labeller = lt.Labeller(steps=2).fit(digits).update({"20": "0"})
        >>> list(labeller.predict().columns), labeller.predict_proba().shape[1], len(labeller.assess())
        (['id', 'label', 'confidence'], 10, 100)
        >>> to_label, suspects, clusters = labeller.suggest(5), labeller.audit(), labeller.new_classes()
        >>> labeller.save("labeller")
        >>> len(lt.Labeller.load("labeller").predict(digits))
        100
    """

    #: Whether examples will come by `update`, and so may do without names that cannot be compared with the items.
    awaits_examples = False

    @plain_numbers
    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        target: TargetName | None = None,
        classes: Codebook | None = None,
        sure: float = SURE,
        keep_examples: bool = False,
        head: str | None = None,
        augment: Augment | None = None,
        latents: int | None = None,
        size: int | None = None,
        arch: Architecture | None = None,
        backbone: str | None = None,
        **training: Any,
    ) -> None:
        check_choice("augment", augment, Augment)
        check_sure(sure)
        check_choice("target", target, TargetName)
        head_for(target, head)
        self._target, self._head = target, head
        self._keep_examples = keep_examples
        self._network = Network(latents, size, arch, backbone)
        self._training = Training(**training)
        self._settings: dict[str, Any] = {"augment": augment, "seed": self._training.seed, "sure": float(sure)}
        if backbone == NONE:
            self._settings["backbone"] = NONE
        if classes is not None:
            self._settings["classes"] = read_codebook(classes)
        self._base = None if model is None else load_model(model)
        if self._base:
            check_settings(self._base, augment, self._network, self._training)
        self._loaded: ModelWithHead | None = None
        self._own: _OwnData | None = None

    @staticmethod
    def load(path: PathLike | Model) -> "Labeller":
        """Opens a saved one. It predicts at once; to take more labels, `fit` it on the data, which trains nothing.

        Args:
            path: The folder that `save` wrote, or a labeller's `model`.
        """
        model = load_model(path)
        if not (isinstance(model, ModelWithHead) and model.predictor.record):
            raise LatentuneError("This model holds no labeller. Make one with Labeller(model).fit(data).")
        settings = model.predictor.record.settings
        # Its model is trained already, so these two are not checked against it.
        labeller = Labeller(model, **{name: settings[name] for name in settings if name not in ("augment", "backbone")})
        labeller._settings |= settings
        labeller._network = Network(backbone=settings.get("backbone"))
        labeller._loaded = model
        return labeller

    @each_notice_once()
    def fit(self, data: Data) -> Self:
        """Pretrains on the items, which is slow and cached, and then fits the head to their labels.

        Args:
            data: Anything that `load_data` takes. Any number of its items may have labels.
        """
        descriptions = self._settings.get("classes", {})
        data, target = with_target(load_for(self._base, data), self._target, descriptions)
        self._settings = self._settings | {"target": target, "head": head_for(target, self._head)}
        data = without_seen_checks(self._base.alone(), data) if self._base else data
        data = data if self._base or self._network.backbone == NONE else with_languages_apart(data)
        device = choose_device(self._training.device)
        backbone, has_examples = self._network.backbone, self.awaits_examples or len(data.classes) > 1
        matching = matching_or_none(data, self._base, backbone, device, has_examples) if descriptions else None
        earlier = self._base.predictor.featurisers if isinstance(self._base, ModelWithHead) else {}
        of_columns = used_columns_for(data, earlier, is_offline=self._network.backbone == NONE)
        encoders = choose_encoders(data, self._base, self._settings["augment"], self._network, self._training)
        encoders = with_matching(encoders, matching)
        model = model_for(data, self._base, self._settings["augment"], encoders.network, self._training)
        if model is self._base:  # the caller's own is never changed
            model = deepcopy(model.alone()).to(device)
        index = FeatureIndex(model, data, self._training.seed, replace(encoders, of_columns=of_columns))
        return self._learn(index, Names(descriptions, index) if matching else None, data)

    def update(self, labels: Mapping[Any, Any], *, chosen: bool = False) -> Self:
        """Fits the head again, with more labels. It trains no network.

        Args:
            labels: New or changed labels by id, of new classes too. None, "" or -1 removes one.
            chosen: Whether `suggest` picked these items, or someone did for being hard. The estimate of accuracy then
                does not treat them as a random sample. Those from `suggest(check=True)` are one.
        """
        own = self._own_data()
        given = dict(labels)
        positions = own.data.positions_of([str(name) for name in given], "The update")
        data = own.data
        names = data.with_checks_as_labels().label_names.astype(object)
        names[positions] = [label_texts([each], 1, "The update")[0].strip() for each in given.values()]
        is_chosen = np.zeros(len(data), bool) if data.is_chosen is None else data.is_chosen & (data.labels >= 0)
        is_chosen[positions] |= chosen
        # A checked item stays one, since taking only some out of the sample would bias it.
        checked = np.where(data.is_checked, names, "") if data.is_checked.any() else None
        data = replace(data.with_labels(np.where(data.is_checked, "", names)), checked=checked, is_chosen=is_chosen)
        return self._learn(own.index, own.names, data)

    @property
    def can_predict(self) -> bool:
        """Whether it has labels enough, such as of two classes. Until then it can only `suggest`."""
        return bool(self._own.fit if self._own else self._loaded)

    def predict(self, data: Data | None = None) -> pd.DataFrame:
        """A table of `id`, `label` and `confidence`, or for a number of `id`, `label`, `low` and `high`.

        Args:
            data: The items to label. By default, the unlabelled ones of `fit`.
        """
        columns = ["id", *self.target.answer]
        if data is not None:
            return Classification(self.in_use, load_for(self.in_use, data), sure=0).guesses[columns]
        return self.assess().loc[self._fit().data.is_open, columns].reset_index(drop=True)

    def predict_proba(self, data: Data | None = None) -> pd.DataFrame:
        """A table with a row for each id, and a column for each class.

        Args:
            data: As for `predict`.
        """
        if data is not None:
            data = load_for(self.in_use, data)
            return self._frame(data.ids, self.in_use.predict_proba(data))
        fit = self._fit()
        is_open = fit.data.is_open
        chunks = [probabilities[torch.tensor(is_open[chunk])] for chunk, probabilities, _ in fit.chunks()]
        return self._frame(fit.data.ids[is_open], torch.cat(chunks))

    def assess(self, data: Data | None = None, *, sure: float | None = None) -> pd.DataFrame:
        """A row for every item, in order.

        `id`; `label`, the given one or else the likeliest; `confidence`, which for a given label is its probability
        while it was held out; `status`, one of given, suspect, sure, unsure and novel; `runner_up`, the likeliest
        other class; and `novelty`, which is higher for a stranger item.

        Args:
            data: The items. By default, all those of `fit`.
            sure: In place of the labeller's own.
        """
        promise: float = self._settings["sure"] if sure is None else sure
        check_sure(promise)
        if data is None:
            return self._fit().assess(promise)
        return Classification(self.in_use, load_for(self.in_use, data), promise).assessed

    def shares(self, groups: pd.Series | None = None) -> pd.DataFrame:
        """Each class's share of the items of `fit`, which must have checks, as `latentune.shares` gives it.

        Args:
            groups: A named value for each item. Each value then gets its own shares.
        """
        own = self._own_data()
        if not own.data.is_checked.any():
            raise LatentuneError("No share can be known without a random check. Fit on load_data(..., checked=...).")

        def fitted(data: Dataset) -> pd.DataFrame:
            fit = self._fitted(own.index, own.names, data).fit
            return fit.expected() if fit else pd.DataFrame(index=range(len(data)))

        known = own.data.with_checks_as_labels()
        names = sorted({*own.target.amounts(known.subset(known.labelled)), *own.target.classes})
        return shares_of(own.data, own.target, cross_fitted(own.data, fitted, names, self._training.seed), groups)

    def new_classes(self) -> list[list[str]]:
        """The ids of each cluster of novel items: the largest first, and its most typical item first."""
        own = self._own_data()
        return [own.data.ids[group].tolist() for group in own.fit.new_classes] if own.fit else []

    def audit(self, top: int | None = None) -> pd.DataFrame:
        """Given labels that may be wrong, worst first: `id`, `label`, the likeliest other as `suggested`, and `score`.

        With several coders, their disagreements come first, and each coder has a column.

        Args:
            top: How many to list, whatever their scores. By default the list runs well past the suspect labels.
        """
        if top is not None:
            check_count("top", top)
        fit = self._fit()
        table = fit.predictions.assign(id=fit.data.ids).iloc[fit.data.labelled].rename(columns={"error": "score"})
        table = table[["id", "label", "suggested", "score"]].sort_values("score", ascending=False, kind="stable")
        table = with_disagreements(table, fit.data, fit.target, fit.guesses()) if fit.data.coders else table
        return (table[table["score"] >= LISTED] if top is None else table.head(top)).reset_index(drop=True)

    @plain_numbers
    def suggest(self, count: int = 10, *, check: bool = False, skip: Iterable[Any] = ()) -> pd.DataFrame:
        """The unlabelled items to label next (active learning): `id`, `reason`, and `guess` once it can predict.

        Args:
            count: How many items.
            check: Draw them at random, to measure the accuracy.
            skip: Ids that must not be suggested.
        """
        check_count("count", count)
        own = self._own_data()
        is_open = own.data.is_open
        if skipped := [str(name) for name in ([skip] if isinstance(skip, str) else skip)]:
            is_open[own.data.positions_of(skipped, "skip")] = False
        seed = self._training.seed
        reasons = at_random(is_open, count, seed) if check else most_useful(own.index, own.fit, is_open, count, seed)
        positions = reasons.index.to_numpy(int, copy=True)
        guesses = pd.Series("", range(len(positions)), object)
        if own.fit:
            guesses = own.fit.predictions["label"].iloc[positions].reset_index(drop=True)
        return pd.DataFrame({"id": own.data.ids[positions], "guess": guesses, "reason": reasons.to_numpy()})

    @property
    def target(self) -> Target:
        """What it predicts."""
        return self._own.target if self._own else self.in_use.predictor.target

    @property
    def classes(self) -> tuple[str, ...]:
        return self.target.classes

    @property
    def out_of_fold(self) -> pd.DataFrame:
        """The cross-validated probabilities of the labelled items that could be held out."""
        if (held_out := self._record.out_of_fold) is None:
            raise LatentuneError(
                "This labeller was saved without its examples. Call fit(data), or save it with keep_examples=True."
            )
        return self._frame(held_out.ids, held_out.probabilities)

    @property
    def summary(self) -> dict[str, Any]:
        """How far to trust it, and how many items have each status. `str(labeller)` says the same in words."""
        if self._own and not self._own.fit:
            index = self._own.index
            about = (self._settings["target"], len(self.classes), self._settings["sure"], index.advice)
            summary = before_predicting(self._own.data, *about) | agreement_of(self._own.data, self.target)
            return summary | encoders_in(index.model, index.featurisers, index.featurisers)
        return self._fit().summary if self._own else self._record.summary

    @property
    def model(self) -> Model:
        """The VAE, which every verb takes. Once the labeller can predict, it comes with the head that `save` writes."""
        return self.without_head if self._own and not self._own.fit else self._to_keep(None)

    @property
    def without_head(self) -> Model:
        """The VAE of `fit`, for which no student need be trained."""
        return self._own_data().index.model.alone()

    @property
    def in_use(self) -> ModelWithHead:
        """The model and the head that give this labeller's own answers."""
        if self._own:
            return self._fit().exact
        if self._loaded is None:
            raise LatentuneError("This labeller has not been fitted. Call fit(data) first.")
        return self._loaded

    def save(self, path: PathLike, force: bool = False, *, keep_examples: bool | None = None) -> None:
        """Writes a model folder, which by default holds no rows and no ids.

        Args:
            path: The folder.
            force: Replace a model that is already there.
            keep_examples: In place of the labeller's own. One that was loaded is saved as it is.
        """
        self._to_keep(keep_examples).save(path, force)

    def __str__(self) -> str:
        return in_words(self.summary) if self._own or self._loaded else "A labeller that has not been fitted."

    def _to_keep(self, keep_examples: bool | None) -> ModelWithHead:
        if not self._own and keep_examples in (None, self.in_use.predictor.holds_examples):
            return self.in_use
        keeps = self._keep_examples if keep_examples is None else keep_examples
        return self._fit().exact if keeps else self._fit().student

    @property
    def _record(self) -> Record:
        assert self.in_use.predictor.record
        return self.in_use.predictor.record

    def _own_data(self) -> _OwnData:
        if self._own is None:
            raise LatentuneError("This labeller has no data of its own. Call fit(data) first.")
        return self._own

    def _fit(self) -> Fit:
        own = self._own_data()
        if own.fit is None:
            raise LatentuneError(f"{own.data.name} {own.target.lack(own.data)}. Label those that `suggest` picks.")
        return own.fit

    def _frame(self, ids: Iterable[str], probabilities: Tensor) -> pd.DataFrame:
        return pd.DataFrame(probabilities.numpy(), pd.Index(ids, name="id"), list(self.target.headings), copy=True)

    def _fitted(self, index: FeatureIndex, names: Names | None, data: Dataset) -> _OwnData:
        target = TARGETS[self._settings["target"]].of(data, self._settings["classes"] if names else ())
        fit = None if target.lack(data) else Fit(index, data, target, names, self._settings)
        return _OwnData(index, names, data, fit.target if fit else target, fit)

    def _learn(self, index: FeatureIndex, names: Names | None, data: Dataset) -> Self:
        own = self._fitted(index, names, data)
        fit = own.fit
        if fit and fit.check and not fit.check.is_our_draw:
            count = min(len(fit.check.positions), MOST_RETRACED)
            fit.check.refuse_if_among(most_useful(index, fit, data.labels < 0, count, self._training.seed).index)
        self._own = own
        return self
