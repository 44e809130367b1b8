"""What a labeller makes of the data that it was fitted on. Only `learn` is paid for at once, and the rest on demand."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.sampling.folds import double_entries, hold_out, replicate_sets
from latentune.labelling.assessing import Verdicts, statuses_of
from latentune.labelling.classifiers import Evidence
from latentune.labelling.learning import learn
from latentune.labelling.lesson import Lesson
from latentune.labelling.novelty import NOVEL, groups_of
from latentune.labelling.recipes import INPUTS, MEASURES
from latentune.labelling.spaces import Placed, main_space
from latentune.labelling.summaries import counts_of, doubts_about, summary_of
from latentune.labelling.surveying import Survey
from latentune.vae.config import LabellerConfig
from latentune.vae.model import Model
from latentune.vae.taught import was_taught


class Transduction:
    """`data` has two classes or more. `is_chosen` (N,) marks its labels that were not drawn at random.

    `settings` are the labeller's `seed`, `sure` and `augment`, which its model records.
    """

    def __init__(self, survey: Survey, data: Dataset, is_chosen: np.ndarray, settings: dict[str, Any]) -> None:
        self.survey = survey
        self.data = data
        self._settings = settings
        self._examples = data.subset(data.labelled)
        self._lesson = self._lesson_of(is_chosen[data.labelled])
        self._doubts = doubts_about(survey.model)
        self.learned = learn(self._lesson, in_doubt=bool(self._doubts))

    def _lesson_of(self, is_chosen: np.ndarray) -> Lesson:
        survey, examples = self.survey, self._examples
        placed = survey.place(self.data.labelled)
        is_unlabelled = self.data.labels[survey.positions] < 0
        groups = examples.groups
        if groups is None:
            space = INPUTS if INPUTS in placed else MEASURES
            groups = double_entries(placed[space], survey.samples[space].points[is_unlabelled])
        replicates = replicate_sets(len(examples), groups)
        return Lesson(
            samples=survey.samples,
            examples=placed,
            labels=torch.tensor(examples.labels),
            every_fold=hold_out(examples.labels, replicates, self._settings["seed"]),
            replicates=replicates,
            is_taught=np.isin(replicates, replicates[was_taught(survey.model, examples)]),
            is_chosen=is_chosen,
            is_unlabelled=is_unlabelled,
        )

    def chunks(self) -> Iterator[tuple[slice, Placed, Tensor]]:
        """All the items in order, a few at a time: where they stand, how they are placed, and their probabilities."""
        for chunk, items in self.survey.chunks():
            is_known = self.survey.is_whole
            yield chunk, items, self.learned.probabilities if is_known else self.learned.committee.predict_proba(items)

    @cached_property
    def verdicts(self) -> Verdicts:
        """On every item. A given label is judged while it is hidden, where it could be."""
        committee, labels = self.learned.committee, self.data.labels
        verdicts = Verdicts.cat([Verdicts.of(committee, items, own, labels[at]) for at, items, own in self.chunks()])
        given = self.data.labelled
        verdicts.put(given, Verdicts.of(committee, self._lesson.examples, self.learned.of_examples, labels[given]))
        return verdicts

    @cached_property
    def scales(self) -> Tensor:
        """(D,), which stretch the values of the main space that tell the classes apart."""
        lesson = self._lesson
        main = main_space(lesson.samples)
        return Evidence(lesson.examples[main], lesson.labels, lesson.samples[main]).scales

    @cached_property
    def new_classes(self) -> list[np.ndarray]:
        """The positions of each group of novel items."""
        novel = np.flatnonzero((self.verdicts.novelty >= NOVEL) & (self.data.labels < 0))
        sample = self.survey.samples[main_space(self.survey.samples)]
        labelled_share = len(self._examples) / len(self.data)
        groups = groups_of(sample, self.verdicts.nodes[novel], self.verdicts.novelty[novel], labelled_share)
        return [novel[group] for group in groups]

    @cached_property
    def model(self) -> Model:
        """The survey's, with the committee and the summary in it."""
        data, examples, lesson = self.data, self._examples, self._lesson
        sure = self._settings["sure"]
        summary = {
            "examples": len(examples),
            "classes": len(data.classes),
            "items": len(data) - len(examples),
            **summary_of(lesson, self.learned, examples, self.survey.column_names),
            **counts_of(statuses_of(self.verdicts, data.labels >= 0, sure), sure, data.ids, self.new_classes),
            "advice": self.survey.advice,
        }
        summary["caveats"] += self._doubts
        stored = LabellerConfig(
            members=tuple(self.learned.committee.members),
            held_out_ids=examples.ids[lesson.held_out].tolist(),
            held_out_labels=tuple(examples.classes[each] for each in examples.labels[lesson.held_out]),
            summary=summary,
        )
        model = copy(self.survey.model)  # it shares the weights, which no update changes
        model.forget_classes()
        model.committee = self.learned.committee
        model.configure(classes=data.classes, labeller=stored)
        model.record("label", data, settings=self._settings)
        return model
