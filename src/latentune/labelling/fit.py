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
from latentune.features import LEARNED, PRETRAINED, STATISTICS
from latentune.labelling.distillation import distilled
from latentune.labelling.encoders import encoders_in
from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads import HEADS, FittedHead
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.novelty import NOVEL, Novelty, groups_of
from latentune.labelling.predictor import OutOfFold, Predictor, Record
from latentune.labelling.summary import counts_of, doubts_about, summary_of
from latentune.labelling.targets.classes import Classes, Predictions
from latentune.vae.seen_labels import were_seen


class Fit:
    """`data` has two classes or more. `is_chosen` (N,) marks its labels that were not drawn at random.

    `settings` are the labeller's arguments that a later `fit` repeats. Only the head is fitted at once.
    """

    # NumPy's idle threads would spin on the cores that torch's need, which doubles the time.
    @ThreadpoolController().wrap(limits=1, user_api="blas")
    def __init__(self, index: FeatureIndex, data: Dataset, is_chosen: np.ndarray, settings: dict[str, Any]) -> None:
        self.index = index
        self.data = data
        self._settings = settings
        self._doubts = [] if PRETRAINED in index.featurisers else doubts_about(index.model)
        self._examples = data.subset(data.labelled)
        self.training = training = self._training_set(is_chosen[data.labelled])
        self.target = target = Classes(data.classes)
        head = cast(type[FittedHead], HEADS[settings["head"]])
        self._validated = validated = head.cross_validate(training)
        self._calibration = target.calibrate(training, validated, bool(self._doubts))
        temperature = self._calibration.temperature
        self._of_items = target.probabilities(validated.of_items / temperature, training.items.is_blank)
        self._of_held_out = (validated.of_held_out / temperature).softmax(1)
        # An example that cannot be held out is judged by the items next to it.
        self._of_examples = training.main.around(training.examples.main, self._of_items)
        self._of_examples[training.held_out] = self._of_held_out
        novelty = Novelty.fit(training, self._of_items, self._of_examples, self._calibration.shares)
        read = [name for name in index.featurisers if name == LEARNED or validated.head.reads(name)]
        featurisers, spaces = {n: index.featurisers[n] for n in read}, {n: index.spaces[n] for n in read}
        self.predictor = Predictor(featurisers, validated.head, target, True, temperature, spaces, novelty)

    def _training_set(self, is_chosen: np.ndarray) -> TrainingSet:
        index, examples = self.index, self._examples
        features = index.features(self.data.labelled)
        is_unlabelled = self.data.labels[index.positions] < 0
        groups = examples.groups
        if groups is None:
            groups = _double_entries(features, index.items[is_unlabelled])
        replicates = replicate_sets(len(examples), groups)
        return TrainingSet(
            items=index.items,
            samples=index.samples,
            is_unlabelled=is_unlabelled,
            examples=features,
            labels=torch.tensor(examples.labels),
            every_fold=hold_out(examples.labels, replicates, self._settings["seed"]),
            replicates=replicates,
            is_seen=np.isin(replicates, replicates[were_seen(index.model, examples)]),
            is_chosen=is_chosen,
        )

    def chunks(self) -> Iterator[tuple[slice, Features, Tensor]]:
        """All the items in order, a few at a time: where they stand, their features, and their probabilities."""
        for chunk, features in self.index.chunks():
            yield chunk, features, self._of_items if self.index.is_whole else self.predictor.predict_proba(features)

    @cached_property
    def predictions(self) -> Predictions:
        """For every item. A given label is judged while it is held out, where it could be."""
        predict, labels = self.predictor.predictions, self.data.labels
        predictions = Predictions.cat([predict(features, own, labels[at]) for at, features, own in self.chunks()])
        given = self.data.labelled
        predictions.put(given, predict(self.training.examples, self._of_examples, labels[given]))
        return predictions

    def assess(self, sure: float) -> pd.DataFrame:
        return self.target.assessment(self.data, self.predictions, sure)

    @cached_property
    def new_classes(self) -> list[np.ndarray]:
        """The positions of each group of novel items."""
        novelty = self.predictions.novelty
        novel = np.flatnonzero((novelty >= NOVEL) & (self.data.labels < 0))
        if not len(novel):
            return []
        nodes = self.index.features(novel).main.neighbours[:, 0].numpy()
        groups = groups_of(self.training.main, nodes, novelty[novel], len(self._examples) / len(self.data))
        return [novel[group] for group in groups]

    @cached_property
    def summary(self) -> dict[str, Any]:
        sure = self._settings["sure"]
        summary = {
            "examples": len(self._examples),
            "classes": len(self.data.classes),
            "items": len(self.data) - len(self._examples),
            **summary_of(self.training, self._calibration, self._of_held_out, self._examples, self.index.column_names),
            "weights": self._validated.head.shares_of_members(),
            **counts_of(self.assess(sure)["status"], sure, self.data.ids, self.new_classes),
            "advice": self.index.advice,
            **encoders_in(self.index.model, self.index.featurisers, self.predictor.featurisers),
        }
        summary["caveats"] += self._doubts
        return summary

    @cached_property
    def exact(self) -> ModelWithHead:
        """The model with this very predictor, which holds rows of the data."""
        held_out = self._examples.subset(self.training.held_out)
        out_of_fold = OutOfFold(tuple(held_out.ids.tolist()), tuple(held_out.label_names.tolist()), self._of_held_out)
        record = Record(self._settings, self.summary, out_of_fold)
        model = ModelWithHead(self.index.model, replace(self.predictor, record=record))
        model.record("label", self.data, settings=self._settings)
        return model

    @cached_property
    def student(self) -> ModelWithHead:
        """The model with a predictor that was distilled from this one, and holds no rows."""
        seed = self._settings["seed"]
        with torch.inference_mode(False):  # the caller's would stop the student's training
            return ModelWithHead(self.exact, distilled(self.exact.predictor, self.index.most_vectors(seed), seed))


def _double_entries(examples: Features, unlabelled: Features) -> np.ndarray:
    """As groups (n,), the `examples` that are identical, where no `unlabelled` item is identical to them too.

    Such a twin would vouch for a held-out label, as none does for the items that the estimate is about.
    """
    # A network may round two copies of an image differently, and plain statistics do not.
    own, others = (each.points.get(STATISTICS, each.main) for each in (examples, unlabelled))
    twins = own.values.unique(dim=0, return_inverse=True)[1].numpy()
    is_common = np.isin(own.neighbours[:, 0], others.neighbours[:, 0]) | (len(others.values) == 0)
    return np.where(is_common | (np.bincount(twins)[twins] == 1), "", twins.astype(str))
