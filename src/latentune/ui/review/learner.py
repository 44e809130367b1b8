"""Follows the store with a `Labeller`. Saving a label never waits for it, and labels that come fast share an update."""

import threading
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, NoReturn

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.io.loading import load_data
from latentune.labelling.duplicates import NearDuplicates
from latentune.labelling.labeller import Labeller
from latentune.messages import LatentuneError, Notice, Progress, listening, printed
from latentune.ui.review.saving.files import Estimate
from latentune.ui.review.saving.store import Store
from latentune.ui.review.saving.work import Work

#: Suggested at once. A batch is balanced between doubtful and novel items, so it is kept until so few of it are left.
BATCH = 10
FEWEST_LEFT = 3
BASIS = ["label", "runner_up", "status"]
SECONDS_BEFORE_PROGRESS = 1.0
SECONDS_BETWEEN_LOOKS = 0.5  # some systems deliver Ctrl-C only between waits


class Suggestion(NamedTuple):
    """The `reason` holds only while the item has the guess, the runner-up and the status that were its `basis`."""

    reason: str = ""
    basis: tuple[str, ...] = ("", "", "")


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What the `labeller` made of the work's `revision`. It is never changed, so any thread may read it.

    `suggestions` go by position. `items` is `assess`'s frame, once the labeller can predict, with the labels that
    it was `given`. Where a disputed item has a label, `held_out` is the guess from while that was held out.
    """

    revision: int = -1
    labeller: Labeller | None = None
    suggestions: dict[int, Suggestion] = field(default_factory=dict)
    items: pd.DataFrame | None = None
    new_classes: list[np.ndarray] = field(default_factory=list)
    summary: dict[str, Any] | None = None
    error: str = ""
    held_out: dict[int, str] = field(default_factory=dict)


def as_dataset(data: Dataset, work: Work) -> Dataset:
    """As `--labels` and `--checked` read her files."""
    data = replace(data.with_labels(work.texts("label")), is_chosen=work.where("is_chosen"))
    data = replace(data, is_withdrawn=work.where("copied") & ~work.where("label"))
    data = replace(data, coders=(), codings=None, codes=work.target.kept_whole(work.in_use), has_decimal_commas=False)
    answers = {data.ids[at]: label for at, label in work.answers.items()}
    with listening(lambda _: None):  # that the labels have the answers too is no news
        return load_data(data, checked=answers) if any(answers.values()) else data


class Learner:
    """One that `reads_descriptions` was made with `classes`."""

    def __init__(self, store: Store, labeller: Labeller, reads_descriptions: bool) -> None:
        self.knowledge = Knowledge()
        self.reads_descriptions = reads_descriptions
        self.duplicates: NearDuplicates | None = None
        #: Of any work that is taking long.
        self.progress: Progress | None = None
        self.notices: list[str] = []
        self._store = store
        self._labeller = labeller
        self._positions = pd.Index(store.data.ids)
        self._lesson: object = None
        self._changed = threading.Event()
        self._learned = threading.Condition()

    def wake(self) -> None:
        """Says that the store has changed."""
        self._changed.set()

    def run(self) -> NoReturn:
        """The slow half needs no labels, and the first update gives it those that were made meanwhile."""
        data = self._store.data
        with listening(self._hear):
            self._labeller.fit(data.with_labels([""] * len(data)))
            if not (data.sheet and data.sheet.used):  # there, two rows of one file may differ in class
                inputs = self._labeller.reader.stream(data, "Finding near-duplicates")
                self.duplicates = NearDuplicates(inputs, self._store.seed)
            while True:
                self._changed.clear()
                with suppress(LatentuneError):  # her next change will meet it too, and say so
                    self._store.refresh()
                self._catch_up(self._store.work)
                self._changed.wait(SECONDS_BETWEEN_LOOKS)

    def started(self) -> Labeller:
        """As it last was, if the slow half is done."""
        if (labeller := self.knowledge.labeller) is None:
            raise LatentuneError("The model is still being trained. Try again when it is ready.")
        return labeller

    def up_to_date(self) -> tuple[Labeller, Work]:
        """Waits until it has learned all the work that is saved."""
        self.started()
        with self._learned:
            while (work := self._store.work).revision != self.knowledge.revision:
                self._learned.wait(SECONDS_BETWEEN_LOOKS)
            known = self.knowledge
        if known.error or not (known.labeller and known.labeller.can_predict):
            raise LatentuneError(known.error or f"There are no guesses until {work.target.needs}.")
        return known.labeller, work

    def positions_of(self, ids: Any) -> np.ndarray:
        return self._positions.get_indexer(ids)

    def _hear(self, event: Notice | Progress) -> None:
        if isinstance(event, Progress):
            self.progress = None if event.is_over or event.seconds < SECONDS_BEFORE_PROGRESS else event
        elif event.message in self.notices:
            return
        else:
            self.notices.append(event.message)
        printed(event)

    def _catch_up(self, work: Work) -> None:
        if work.revision == self.knowledge.revision:
            return
        try:
            knowledge = self._learn(work)
        except LatentuneError as error:  # labels go on being saved, and the next change may mend what went wrong
            self._lesson = None
            knowledge = Knowledge(work.revision, copy(self._labeller), error=str(error))
        with self._learned:
            self.knowledge = knowledge
            self._learned.notify_all()

    def _learn(self, work: Work) -> Knowledge:
        descriptions = work.codebook.descriptions if self.reads_descriptions else None
        answers = list(work.answers.items()) if any(work.answers.values()) else []
        lesson = (work.labels, work.where("is_chosen").tobytes(), answers, descriptions)
        if lesson == self._lesson:  # she has only skipped an item, or written a note
            known = self.knowledge
            return replace(known, revision=work.revision, suggestions=self._suggestions(work, known.items))
        self._labeller.refit(as_dataset(self._store.data, work), descriptions)
        self._lesson = lesson
        labeller = copy(self._labeller)  # a refit replaces what a labeller holds, so a copy stays as it is
        if not labeller.can_predict:
            return Knowledge(work.revision, labeller, self._suggestions(work, None))
        target, summary = work.target, labeller.summary
        items = target.for_the_page(labeller.assess(), summary).assign(given=work.texts("label"))
        score, interval = (summary[key] for key in target.score)
        if score is not None:
            self._store.note_estimate(Estimate(labels=summary["examples"], accuracy=score, interval=interval))
        new_classes = [self.positions_of(ids) for ids in labeller.new_classes()]
        by_majority = [at for at in work.unsettled if work[at].label]
        held_out = target.as_texts(labeller.guesses().iloc[by_majority], summary) if by_majority else []
        guesses = dict(zip(by_majority, held_out, strict=True))
        suggestions = self._suggestions(work, items)
        return Knowledge(work.revision, labeller, suggestions, items, new_classes, summary, held_out=guesses)

    def _suggestions(self, work: Work, items: pd.DataFrame | None) -> dict[int, Suggestion]:
        is_out = work.where("label") | work.where("is_skipped") | work.where("is_in_check")
        left = {at: each for at, each in self.knowledge.suggestions.items() if not is_out[at]}
        if len(left) > FEWEST_LEFT:
            return left
        is_out[list(left)] = True
        more = self._labeller.suggest(BATCH, skip=self._store.data.ids[is_out & ~work.where("label")])
        for at, reason in zip(self.positions_of(more["id"]).tolist(), more["reason"], strict=True):
            left[at] = Suggestion(reason) if items is None else Suggestion(reason, tuple(items.loc[at, BASIS]))
        return left
