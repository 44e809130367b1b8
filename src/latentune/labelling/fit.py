"""The quick half of labelling: a head fitted to the labels, and what it makes of the data that it was fitted on."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from latentune.data import Dataset
from latentune.data.sampling import hold_out, replicate_sets
from latentune.features import LEARNED, PRETRAINED
from latentune.labelling.batches.batch import Batch
from latentune.labelling.batches.evidence import AFTER_DRIFT, holding_out_the_typical, speak_for_the_items
from latentune.labelling.coders import agreement_of
from latentune.labelling.distillation import distilled
from latentune.labelling.duplicates import duplicate_sets
from latentune.labelling.encoders import encoders_in
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import HEADS, FittedHead
from latentune.labelling.inference.checks import Check
from latentune.labelling.inference.sure import Thresholds
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.names import Names
from latentune.labelling.novelty import NOVEL, groups_of
from latentune.labelling.predictor import OutOfFold, Predictor, Record
from latentune.labelling.summary import caveats_on_leaks, columns_of, counts_of, doubts_about, named_groups
from latentune.labelling.targets.target import Sources, Target, Validation
from latentune.vae.seen_labels import FALSE_MATCHES, labels_with


class Fit:
    """The labels of `data` lack nothing for the `target`, with the help of earlier batches and any classes' `names`.

    `settings` are the labeller's arguments that a later `fit` repeats. Only the head is fitted at once.
    An update gives the fit of the same items that came `before`, whose cross-validation may still serve.
    """

    # NumPy's idle threads would spin on the cores that torch's need, which doubles the time.
    @ThreadpoolController().wrap(limits=1, user_api="blas")
    def __init__(
        self,
        batch: Batch,
        data: Dataset,
        target: Target,
        names: Names | None,
        settings: dict[str, Any],
        before: "Fit | None" = None,
    ) -> None:
        self.index = index = batch.index
        self._batch = batch
        self.data = data
        self._settings = settings
        self._is_named = bool(names)
        self._doubts = [] if PRETRAINED in index.featurisers else doubts_about(index.model)
        self._examples = batch.examples(data)
        start = names.start(target.classes) if names else None
        last = before._validation.last if before else None
        sources = Sources(self._training_set(target), self._examples, start, bool(self._doubts), last)
        validation = target.validated(cast(type[FittedHead], HEADS[settings["head"]]), sources)
        self._validation: Validation = validation
        self.target = validation.target
        self.training = training = validation.training
        # An example that cannot be held out is judged by the items next to it.
        self._of_examples = training.main.around(training.examples.main, validation.of_items)
        self._of_examples[training.held_out] = validation.of_held_out
        self._has_evidence = speak_for_the_items(validation, batch.untypical(data))
        read = [name for name in index.featurisers if name == LEARNED or validation.head.reads(name)]
        calibrated = validation if self._has_evidence else replace(validation, training=batch.as_before(training))
        self.predictor = Predictor(
            featurisers={name: index.featurisers[name] for name in read},
            head=validation.head,
            target=validation.target,
            holds_examples=True,
            temperature=validation.temperature,
            index={name: index.spaces[name] for name in read},
            novelty=replace(validation.novelty(self._of_examples), unseen=batch.unseen(data, training)),
            shift=calibrated.shift(),
            roles=data.roles,
        )

    def _training_set(self, target: Target) -> TrainingSet:
        index, batch, examples = self.index, self._batch, self._examples
        is_unlabelled, is_own = batch.unlabelled(self.data)
        if not len(examples):
            return TrainingSet.without_examples(index.items, index.samples, is_own)
        features = batch.features(self.data)
        if examples.groups is None:
            replicates = duplicate_sets(features.main, index.items.main[is_unlabelled], self._settings["seed"])
        else:
            replicates = replicate_sets(len(examples), examples.groups)
        strata = target.strata(examples)
        training = TrainingSet(
            items=index.items,
            samples=index.samples,
            is_unlabelled=is_unlabelled & is_own,
            examples=features,
            labels=torch.tensor(strata),
            every_fold=hold_out(strata, replicates, self._settings["seed"], target.folds),
            replicates=replicates,
            is_seen=np.isin(replicates, replicates[batch.were_seen(self.data)]),
            is_chosen=np.zeros(len(examples), bool) if examples.is_chosen is None else examples.is_chosen,
        )
        untypical = batch.untypical(self.data)
        return holding_out_the_typical(replace(training, drifted=is_own), untypical) if len(untypical) else training

    def chunks(self) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """All the items in order, a few at a time: where they stand, their outputs, and their novelty."""
        if self.index.is_whole:
            own = slice(0, len(self.data))
            outputs, novelty = self._of_items
            yield own, outputs[own], novelty[own]
            return
        for chunk, features in self.index.chunks():
            yield chunk, *self.predictor.answers(features)

    @cached_property
    def _of_items(self) -> tuple[Tensor, Tensor]:
        """The outputs and the novelty of the index's items."""
        return self.predictor.answers(self.training.items, self._validation.of_items)

    def expected(self) -> pd.DataFrame:
        """(N, K), as the target gives it."""
        return self.target.expected(torch.cat([outputs for _, outputs, _ in self.chunks()]))

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """The target's, with `novelty`, for every item. A given label is judged while held out, where it could be."""
        return self._predicted(self.data)

    def _predicted(self, shown: Dataset) -> pd.DataFrame:
        given, novelty_of_examples = self.data.labelled, self._novelty_of_examples
        parts = []
        for chunk, outputs, novelty in self.chunks():
            own = np.flatnonzero((chunk.start <= given) & (given < chunk.stop))
            places = (torch.tensor(given[own] - chunk.start),)
            predictions = self.target.predictions(
                outputs.index_put(places, self._of_examples[own]), shown.subset(chunk)
            )
            parts.append(predictions.assign(novelty=novelty.index_put(places, novelty_of_examples[own]).numpy()))
        return pd.concat(parts, ignore_index=True)

    @cached_property
    def _novelty_of_examples(self) -> Tensor:
        return self.predictor.novelty_of(self.training.examples, self._of_examples)

    def guesses(self) -> pd.Series:
        """(N,) as if no item had a label. That of a labelled one is out of fold, where it could be."""
        return self._predicted(self.data.with_labels([""] * len(self.data)))["label"]

    @cached_property
    def check(self) -> Check | None:
        if not self.data.is_checked.any():
            return None
        return Check(self.data, self.predictions, self.target, self._settings["seed"])

    @cached_property
    def thresholds(self) -> Thresholds:
        """By the check, or else by the held-out labels."""
        if self.check:
            return self.check.thresholds()
        training, novelty = self.training, self._of_items[1]
        is_usual = training.typical(novelty, self._novelty_of_examples[training.held_out]) < NOVEL
        thresholds = self._validation.thresholds(is_usual.numpy())
        return thresholds if self._has_evidence else thresholds.without_evidence()

    def threshold(self, promise: float) -> float:
        return self.check.threshold(promise) if self.check else self.thresholds.at(promise)

    @cached_property
    def corrected(self) -> pd.DataFrame:
        """The `predictions`, with whatever a check corrects in them."""
        return self.target.after_check(self.predictions, self.data)

    def assess(self, sure: float) -> pd.DataFrame:
        return self.target.assessment(self.data, self.corrected, self.threshold(sure))

    @cached_property
    def new_classes(self) -> list[np.ndarray]:
        """The positions of each group of novel items."""
        novelty = self.predictions["novelty"].to_numpy()
        novel = np.flatnonzero((novelty >= NOVEL) & self.data.is_open)
        if not len(novel):
            return []
        nodes = self.index.features(novel).main.neighbours[:, 0].numpy()
        groups = groups_of(self.training.main, nodes, novelty[novel], len(self._examples) / self._batch.size)
        return [novel[group] for group in groups]

    @cached_property
    def summary(self) -> dict[str, Any]:
        sure, estimate = self._settings["sure"], self._validation.summary()
        summary = {
            "examples": len(self._examples),
            "target": self._settings["target"],
            "can_predict": True,
            "classes": len(self.target.classes),
            "by_names": self._is_named,
            "items": int(self.data.is_open.sum()),
            **columns_of(self.training, self.index.column_names),
            **(estimate if self._has_evidence else dict.fromkeys(estimate) | AFTER_DRIFT),
            "batch": self._batch.summary(self.data, self.predictor),
            "check": self.check and self.check.summary(sure),
            "weights": self._validation.head.shares_of_members(),
            **counts_of(self.assess(sure)["status"], sure, self.threshold(sure), self.target.usual_status),
            "new_classes": named_groups(self.new_classes, self.data.ids),
            "advice": self.index.advice,
            **agreement_of(self.data, self.target),
            **encoders_in(self.index.model, self.index.featurisers, self.predictor.featurisers),
        }
        on_estimate = [] if self.check else summary["caveats"]  # a measurement replaces the estimate
        return summary | {"caveats": on_estimate + caveats_on_leaks(summary["leaks"]) + self._doubts}

    @cached_property
    def answering(self) -> ModelWithHead:
        """Only to predict with, since its VAE may be untrained."""
        return ModelWithHead(self.index.model, self._recorded)

    @cached_property
    def exact(self) -> ModelWithHead:
        """The model with this very predictor, which holds rows of the data."""
        model = ModelWithHead(self.index.vae.trained, self._recorded)
        in_brief = {name: value for name, value in self._settings.items() if name != "classes"}
        model.record("label", self.data, settings=in_brief)
        return model

    @cached_property
    def _recorded(self) -> Predictor:
        """With all that is saved beside it."""
        is_own = self.training.held_out < len(self.data.labelled)
        held_out = self._examples.subset(self.training.held_out[is_own])
        ids, labels = tuple(held_out.ids.tolist()), tuple(held_out.label_names.tolist())
        out_of_fold = OutOfFold(ids, labels, self._validation.of_held_out[torch.tensor(is_own)])
        has_copies = len(self.training.main.space.nodes) < (1 - FALSE_MATCHES) * len(self.training.is_unlabelled)
        seen = labels_with(self._batch.hashes(self.data), self._examples, with_ids=has_copies)
        file_column = self.data.sheet.file_column if self.data.sheet else None
        record = Record(self._settings, self.summary, self.thresholds, seen, out_of_fold, file_column=file_column)
        return replace(self.predictor, record=record, earlier=self._batch.kept(self.data))

    @cached_property
    def student(self) -> ModelWithHead:
        """The model with a predictor that was distilled from this one, and holds no rows."""
        seed = self._settings["seed"]
        with torch.inference_mode(False):  # the caller's would stop the student's training
            return ModelWithHead(self.exact, distilled(self._recorded, self.index.most_vectors(seed), seed))
