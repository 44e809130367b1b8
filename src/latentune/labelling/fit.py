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
from latentune.labelling.distillation import distilled
from latentune.labelling.duplicates import duplicate_sets
from latentune.labelling.encoders import encoders_in
from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import HEADS, FittedHead
from latentune.labelling.inference.checks import Check
from latentune.labelling.inference.sure import Thresholds, by_held_out
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.names import Start, modest, only_far_out
from latentune.labelling.novelty import NOVEL, Novelty, groups_of
from latentune.labelling.predictor import OutOfFold, Predictor, Record
from latentune.labelling.shift import Shift
from latentune.labelling.summary import counts_of, doubts_about, named_groups, summary_of, unvalidated
from latentune.labelling.targets.classes import Classes, Predictions
from latentune.vae.seen_labels import FALSE_MATCHES, labels_of, were_seen


class Fit:
    """`data` has two classes or more, unless there is a `start` from their names.

    `settings` are the labeller's arguments that a later `fit` repeats. Only the head is fitted at once.
    """

    # NumPy's idle threads would spin on the cores that torch's need, which doubles the time.
    @ThreadpoolController().wrap(limits=1, user_api="blas")
    def __init__(self, index: FeatureIndex, data: Dataset, settings: dict[str, Any], start: Start | None) -> None:
        self.index = index
        self.data = data
        self._settings = settings
        self._doubts = [] if PRETRAINED in index.featurisers else doubts_about(index.model)
        self._examples = data.subset(data.labelled)
        self.target = target = Classes(start.classes if start else data.classes)
        self._labels = target.encode(data)
        counts = np.bincount(self._labels[data.labelled], minlength=len(target.classes))
        training = self._training_set()
        self.training = training = start.added_to(training, counts) if start else training
        self._is_named = bool(start)
        self._is_validated = not start or start.is_validated(training, counts)
        head = cast(type[FittedHead], HEADS[settings["head"]])
        validated = head.cross_validate(training)
        self._validated = validated = start.joined(validated, training, counts) if start else validated
        self._calibration = target.calibrate(training, validated, bool(self._doubts))
        if not self._is_validated:
            self._calibration = modest(self._calibration, validated.of_items)
        temperature = self._calibration.temperature
        self._of_items = target.probabilities(validated.of_items / temperature, training.items.is_blank)
        self._of_held_out = (validated.of_held_out / temperature).softmax(1)
        # An example that cannot be held out is judged by the items next to it.
        self._of_examples = training.main.around(training.examples.main, self._of_items)
        self._of_examples[training.held_out] = self._of_held_out
        novelty = Novelty.fit(training, self._of_items, self._of_examples, self._calibration.shares)
        novelty = novelty if self._is_validated else only_far_out(novelty)
        read = [name for name in index.featurisers if name == LEARNED or validated.head.reads(name)]
        spaces = {name: index.spaces[name] for name in read}
        parts = ({name: index.featurisers[name] for name in read}, validated.head, target)
        self.predictor = Predictor(*parts, True, temperature, spaces, novelty, Shift.fit(training))

    def _training_set(self) -> TrainingSet:
        index, examples = self.index, self._examples
        is_unlabelled = self.data.labels[index.positions] < 0
        if not len(examples):
            return TrainingSet.without_examples(index.items, index.samples)
        features = index.features(self.data.labelled)
        if examples.groups is None:
            replicates = duplicate_sets(features.main, index.items.main[is_unlabelled], self._settings["seed"])
        else:
            replicates = replicate_sets(len(examples), examples.groups)
        return TrainingSet(
            items=index.items,
            samples=index.samples,
            is_unlabelled=is_unlabelled,
            examples=features,
            labels=torch.tensor(self._labels[self.data.labelled]),
            every_fold=hold_out(examples.labels, replicates, self._settings["seed"]),
            replicates=replicates,
            is_seen=np.isin(replicates, replicates[were_seen(index.model, examples)]),
            is_chosen=np.zeros(len(examples), bool) if examples.is_chosen is None else examples.is_chosen,
        )

    def chunks(self) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """All the items in order, a few at a time: where they stand, their probabilities, and their novelty."""
        for chunk, features in self.index.chunks():
            yield chunk, *self.predictor.answers(features, self._of_items if self.index.is_whole else None)

    def probabilities(self) -> pd.DataFrame:
        """(N, K), with a column for each class."""
        return pd.DataFrame(torch.cat([own for _, own, _ in self.chunks()]).numpy(), columns=list(self.target.classes))

    @cached_property
    def predictions(self) -> Predictions:
        """For every item. A given label is judged while it is held out, where it could be."""
        predict, labels = self.target.predictions, self._labels
        predictions = Predictions.cat([predict(own, novelty, labels[at]) for at, own, novelty in self.chunks()])
        given = self.data.labelled
        novelty = self.predictor.novelty_of(self.training.examples, self._of_examples)[: len(given)]
        predictions.put(given, predict(self._of_examples[: len(given)], novelty, labels[given]))
        return predictions

    @cached_property
    def check(self) -> Check | None:
        if not self.data.is_checked.any():
            return None
        return Check(self.data, self.predictions, self.target.classes, self._settings["seed"])

    @cached_property
    def thresholds(self) -> Thresholds:
        """By the check, or else by the held-out labels."""
        if self.check:
            return self.check.thresholds()
        training, validated, calibration = self.training, self._validated, self._calibration
        novelty = torch.tensor(self.predictions.novelty)
        is_usual = (
            training.typical(novelty[self.index.positions], novelty[self.data.labelled[training.held_out]]) < NOVEL
        )
        logits = training.typical(validated.of_items, validated.of_held_out)[is_usual]
        temperatures = (calibration.temperature, calibration.cautious_temperature)
        confidence, cautious = ((logits / each).softmax(1).amax(1).numpy() for each in temperatures)
        # Ranked at the usual temperature, since the calibrated one was fitted to these very labels.
        held_out = (validated.of_held_out / validated.head.usual_temperature).softmax(1).max(1)
        is_right = (held_out.indices == training.labels[training.held_out])[held_out.values.argsort(descending=True)]
        return by_held_out(confidence, cautious, is_right.numpy()[: None if self._is_validated else 0])

    def threshold(self, promise: float) -> float:
        return self.check.threshold(promise) if self.check else self.thresholds.at(promise)

    def assess(self, sure: float) -> pd.DataFrame:
        return self.target.assessment(self.data, self.predictions, self.threshold(sure))

    @cached_property
    def new_classes(self) -> list[np.ndarray]:
        """The positions of each group of novel items."""
        novelty = self.predictions.novelty
        novel = np.flatnonzero((novelty >= NOVEL) & self.data.is_open)
        if not len(novel):
            return []
        nodes = self.index.features(novel).main.neighbours[:, 0].numpy()
        groups = groups_of(self.training.main, nodes, novelty[novel], len(self._examples) / len(self.data))
        return [novel[group] for group in groups]

    @cached_property
    def summary(self) -> dict[str, Any]:
        sure = self._settings["sure"]
        examples = replace(self._examples, labels=self._labels[self.data.labelled], classes=self.target.classes)
        about = (examples, self.index.column_names, bool(self.check))
        summary = {
            "examples": len(self._examples),
            "classes": len(self.target.classes),
            "by_names": self._is_named,
            "items": int(self.data.is_open.sum()),
            **summary_of(self.training, self._calibration, self._of_held_out, *about),
            "check": self.check and self.check.summary(sure),
            "weights": self._validated.head.shares_of_members(),
            **counts_of(self.assess(sure)["status"], sure, self.threshold(sure)),
            "new_classes": named_groups(self.new_classes, self.data.ids),
            "advice": self.index.advice,
            **encoders_in(self.index.model, self.index.featurisers, self.predictor.featurisers),
        }
        if not self._is_validated:
            summary |= unvalidated(summary)
        summary["caveats"] += self._doubts
        return summary

    @cached_property
    def exact(self) -> ModelWithHead:
        """The model with this very predictor, which holds rows of the data."""
        held_out = self._examples.subset(self.training.held_out)
        out_of_fold = OutOfFold(tuple(held_out.ids.tolist()), tuple(held_out.label_names.tolist()), self._of_held_out)
        has_copies = len(self.training.main.space.nodes) < (1 - FALSE_MATCHES) * len(self.index.positions)
        seen = labels_of(self.index.model, self._examples, with_ids=has_copies)
        file_column = self.data.sheet.file_column if self.data.sheet else None
        record = Record(self._settings, self.summary, self.thresholds, seen, out_of_fold, file_column=file_column)
        model = ModelWithHead(self.index.model, replace(self.predictor, record=record))
        in_brief = {name: value for name, value in self._settings.items() if name != "classes"}
        model.record("label", self.data, settings=in_brief)
        return model

    @cached_property
    def student(self) -> ModelWithHead:
        """The model with a predictor that was distilled from this one, and holds no rows."""
        seed = self._settings["seed"]
        with torch.inference_mode(False):  # the caller's would stop the student's training
            return ModelWithHead(self.exact, distilled(self.exact.predictor, self.index.most_vectors(seed), seed))
