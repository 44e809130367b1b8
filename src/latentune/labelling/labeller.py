"""`Labeller`: the one fitted object behind `label`, `suggest`, `audit`, `review` and `FewShotClassifier`."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features.used_columns import used_columns_for
from latentune.files import PathLike
from latentune.io.loading import Data, load_for
from latentune.io.readers.codebooks import Codebook, read_codebook
from latentune.labelling.batches.batch import Batch
from latentune.labelling.batches.previous import (
    carried_over,
    check_goes_on,
    head_of,
    matching_among,
    previous_in,
    with_target_of,
)
from latentune.labelling.by_language import with_languages_apart
from latentune.labelling.classification import Classification, without_seen_checks
from latentune.labelling.collection import Collection
from latentune.labelling.encoders import choose_encoders
from latentune.labelling.fit import Fit
from latentune.labelling.heads import head_for
from latentune.labelling.inference.sure import SURE, check_sure
from latentune.labelling.model_with_head import ModelWithHead, load_model
from latentune.labelling.names import Names, matching_or_none, with_matching
from latentune.labelling.predictor import Record
from latentune.labelling.pretraining import check_settings, from_base, from_scratch
from latentune.labelling.targets import TARGETS, Target
from latentune.labelling.wording import in_words
from latentune.messages import LatentuneError, each_notice_once
from latentune.options import NONE, Architecture, Augment, TargetName, check_choice, plain_numbers
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.training.settings import Training, choose_device


def check_count(name: str, count: int) -> None:
    if not isinstance(count, Integral) or count < 1:
        raise LatentuneError(f"--{name} is {count}, but it must be a whole number, 1 or more.")


class Labeller:
    """Labels a collection from a few examples, learns from each further label at once, and labels later items.

    Args:
        model: A model to start from. One that was pretrained contrastively or fine-tuned is used as it is. To a
            labeller that kept its examples, `fit` adds its data as a later batch.
        network_only: Of a labeller that is given as the `model`, use the network and none of the labels.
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
        network_only: bool = False,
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
        self._base = None if model is None else load_model(model)
        self._previous = previous_in(self._base, network_only)
        classes = None if classes is None else read_codebook(classes)
        if self._previous:
            target, classes = carried_over(self._previous, target, classes)
            head = head or head_of(self._previous)
        self._target, self._head = target, head
        self._keep_examples = keep_examples
        self._network = Network(latents, size, arch, backbone)
        self._training = Training(**training)
        self._settings: dict[str, Any] = {"augment": augment, "seed": self._training.seed, "sure": float(sure)}
        if backbone == NONE:
            self._settings["backbone"] = NONE
        if classes is not None:
            self._settings["classes"] = classes
        if self._base:
            check_settings(self._base, augment, self._network, self._training)
        self._loaded: ModelWithHead | None = None
        self._own: Collection | None = None

    @staticmethod
    def load(path: PathLike | Model) -> "Labeller":
        """Opens a saved one. It predicts at once; to take more labels, `fit` it on the data, which trains nothing.

        If it kept its examples, `fit` also takes a later batch.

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

        The labels of a table without text or counts need no VAE, so one is pretrained only for `model` or `save`.

        Args:
            data: Anything that `load_data` takes. Any number of its items may have labels.
        """
        data = load_for(self._base, data)
        if not self.awaits_examples:
            self.check_goes_on(data)
        data = self._with_target(data)
        data = without_seen_checks(self._base.alone(), data) if self._base else data
        data = data if self._base or self._network.backbone == NONE else with_languages_apart(data)
        batch, names = self._encoded(data)
        return self._learn(batch, names, batch.with_earlier_labels(data))

    def settle(self, data: Dataset) -> tuple[Dataset, str]:
        """The quick start of `fit`. It gives the data as its target reads it, and that target, which then stays."""
        self.check_goes_on(data)
        data = self._with_target(data)
        self._target = self._settings["target"]
        return data, self._settings["target"]

    def lack(self, data: Dataset) -> str:
        """What the labels of such data lack for it to predict, as a clause. Earlier batches lack nothing."""
        if self._previous and self._previous.earlier:
            return ""
        return TARGETS[self._settings["target"]].of(data, self._settings.get("classes", ())).lack(data)

    def check_goes_on(self, data: Dataset) -> None:
        """Refuses data that cannot be added to the labeller that was given as the model."""
        if self._base and self._previous:
            check_goes_on(self._base, self._previous, data, self._network.backbone)

    def update(self, labels: Mapping[Any, Any], *, chosen: bool = False) -> Self:
        """Fits the head again, with more labels. It trains no network.

        Args:
            labels: New or changed labels by id, of new classes too. None or "" removes one, as -1 does a class.
            chosen: Whether `suggest` picked these items, or someone did for being hard. The estimate of accuracy then
                does not treat them as a random sample. Those from `suggest(check=True)` are one.
        """
        own = self._own_data()
        data = own.relabelled(dict(labels), chosen)
        are_first = not own.data.with_checks_as_labels().classes
        return self._learn(own.batch, own.names, self._with_target(data) if are_first else data, own.fit)

    def refit(self, data: Dataset, classes: Codebook | None = None) -> Self:
        """As `fit`, for the very items of the last one under other labels and checks. It fits only the head.

        `classes` take the place of the descriptions that the labeller was made with, if it reads any.
        """
        own = self._own_data()
        if own.names and classes is not None and (descriptions := read_codebook(classes)) != self._settings["classes"]:
            self._settings = self._settings | {"classes": descriptions}
            self._own = own = replace(own, names=Names(descriptions, own.batch.index))
        data, _ = with_target_of(self._previous, data, self._settings["target"], self._settings.get("classes"))
        data = without_seen_checks(self._base.alone(), data) if self._base else data
        return self._learn(own.batch, own.names, own.batch.with_earlier_labels(data))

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
            return Classification(self.answering, load_for(self.answering, data), sure=0).guesses[columns]
        fit = self._fit()
        return fit.corrected.assign(id=fit.data.ids).loc[fit.data.is_asked, columns].reset_index(drop=True)

    def predict_proba(self, data: Data | None = None) -> pd.DataFrame:
        """A table with a row for each id, and a column for each class. For a number it is `predict`, unrounded.

        Args:
            data: As for `predict`.
        """
        if data is not None:
            data = load_for(self.answering, data)
            return self._frame(data.ids, self.answering.predict_proba(data))
        fit = self._fit()
        is_open = fit.data.is_asked
        chunks = [probabilities[torch.tensor(is_open[chunk])] for chunk, probabilities, _ in fit.chunks()]
        return self._frame(fit.data.ids[is_open], torch.cat(chunks))

    def assess(self, data: Data | None = None, *, sure: float | None = None) -> pd.DataFrame:
        """A row for every item, in order.

        `id`; `label`, the given one or else the likeliest; `confidence`, which for a given label is its probability
        while it was held out; `status`, one of given, suspect, sure, unsure and novel; `runner_up`, the likeliest
        other class; and `novelty`, which is higher for a stranger item.

        A number has `low` and `high` in place of `confidence`, and `predicted` in place of `runner_up`. For a given
        label, those are out of fold. An ordinary item's status is estimated.

        Args:
            data: The items. By default, all those of `fit`.
            sure: In place of the labeller's own.
        """
        promise: float = self._settings["sure"] if sure is None else sure
        check_sure(promise)
        self.target.refuse(sure=promise != SURE)
        if data is None:
            return self._fit().assess(promise)
        return Classification(self.answering, load_for(self.answering, data), promise).assessed

    def guesses(self) -> pd.Series:
        """A label for every item of `fit`, as if it had none. That of a labelled item is from while it was held out."""
        return self._fit().guesses()

    def shares(self, groups: pd.Series | None = None) -> pd.DataFrame:
        """Each class's share of the items of `fit`, which must have checks, as `latentune.shares` gives it.

        Args:
            groups: A named value for each item. Each value then gets its own shares.
        """
        return self._own_data().shares(groups)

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
        return self._own_data().audit(top)

    @plain_numbers
    def suggest(self, count: int = 10, *, check: bool = False, skip: Iterable[Any] = ()) -> pd.DataFrame:
        """The unlabelled items to label next (active learning): `id`, `reason`, and `guess` once it can predict.

        Args:
            count: How many items.
            check: Draw them at random, to measure the accuracy.
            skip: Ids that must not be suggested.
        """
        check_count("count", count)
        skipped = [skip] if isinstance(skip, str) else list(map(str, skip))
        return self._own_data().suggest(count, check, skipped)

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
        return self._own.summary() if self._own else self._record.summary

    @property
    def model(self) -> Model:
        """The VAE, which every verb takes. Once the labeller can predict, it comes with the head that `save` writes."""
        return self.without_head if self._own and not self._own.fit else self._to_keep(None)

    @property
    def without_head(self) -> Model:
        """The VAE of `fit`, for which no student need be trained."""
        return self._own_data().batch.index.vae.trained.alone()

    @property
    def reader(self) -> Model:
        """What prepares the items of `fit`. Its VAE may be untrained."""
        return self._own_data().batch.index.model

    @property
    def answering(self) -> ModelWithHead:
        """As `in_use`, but only to predict with, since its VAE may be untrained."""
        return self._fit().answering if self._own else self.in_use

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

    def _encoded(self, data: Dataset) -> tuple[Batch, Names | None]:
        """The slow half: choosing the encoders, pretraining, and running the featurisers."""
        descriptions, previous = self._settings.get("classes", {}), self._previous
        device = choose_device(self._training.device)
        settled = previous.earlier.featurisers if previous and previous.earlier else {}
        backbone, has_examples = self._network.backbone, self.awaits_examples or len(data.classes) > 1 or bool(settled)
        matching = matching_or_none(data, self._base, backbone, device, has_examples) if descriptions else None
        matching = matching_among(settled, matching) if settled else matching
        earlier = settled or (self._base.predictor.featurisers if isinstance(self._base, ModelWithHead) else {})
        of_columns = used_columns_for(data, earlier, is_offline=self._network.backbone == NONE)
        encoders = choose_encoders(data, self._base, self._settings["augment"], self._network, self._training)
        encoders = with_matching(encoders, matching)
        how = (data, self._settings["augment"], encoders.network, self._training)
        vae = from_base(self._base, previous, *how) if self._base else from_scratch(*how)
        batch = Batch(vae, data, self._training.seed, replace(encoders, of_columns=of_columns), previous)
        return batch, Names(descriptions, batch.index) if matching else None

    def _with_target(self, data: Dataset) -> Dataset:
        """Settles the target and its head, and gives the data as that target reads it."""
        data, target = with_target_of(self._previous, data, self._target, self._settings.get("classes"))
        TARGETS[target].refuse(sure=self._settings["sure"] != SURE)
        self._settings = self._settings | {"target": target, "head": head_for(target, self._head)}
        return data

    def _to_keep(self, keep_examples: bool | None) -> ModelWithHead:
        if not self._own and keep_examples in (None, self.in_use.predictor.holds_examples):
            return self.in_use
        keeps = self._keep_examples if keep_examples is None else keep_examples
        return self._fit().exact if keeps else self._fit().student

    @property
    def _record(self) -> Record:
        assert self.answering.predictor.record
        return self.answering.predictor.record

    def _own_data(self) -> Collection:
        if self._own is None:
            raise LatentuneError("This labeller has no data of its own. Call fit(data) first.")
        return self._own

    def _fit(self) -> Fit:
        return self._own_data().fitted()

    def _frame(self, ids: Iterable[str], probabilities: Tensor) -> pd.DataFrame:
        return pd.DataFrame(probabilities.numpy(), pd.Index(ids, name="id"), list(self.target.headings), copy=True)

    def _learn(self, batch: Batch, names: Names | None, data: Dataset, before: Fit | None = None) -> Self:
        self._own = Collection.of(batch, names, data, self._settings, before)
        return self


def fit_of(labeller: Labeller) -> Fit:
    """For the report, which shows more of it than a labeller's own methods give."""
    return labeller._fit()
