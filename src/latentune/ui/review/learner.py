"""Follows the store with a `Labeller`. Saving a label never waits for it, and labels that come fast share an update."""

import threading
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.labelling.labeller import Labeller
from latentune.messages import LatentuneError, Notice, Progress, listening, printed
from latentune.ui.review.store import Estimate, Saved, Store

#: Suggested at once. A batch is balanced between doubtful and novel items, so it is kept until so few of it are left.
BATCH = 10
FEWEST_LEFT = 3
SECONDS_BEFORE_PROGRESS = 1.0
SECONDS_BETWEEN_LOOKS = 0.5  # some systems deliver Ctrl-C only between waits


@dataclass(frozen=True, eq=False)
class Knowledge:
    """What the `labeller` made of the store's `revision`. It is never changed, so any thread may read it.

    `suggestions` are reasons by position. `items` is `assess`'s frame, once there are two classes.
    """

    revision: int = -1
    labeller: Labeller | None = None
    suggestions: dict[int, str] = field(default_factory=dict)
    items: pd.DataFrame | None = None
    new_classes: list[np.ndarray] = field(default_factory=list)
    summary: dict[str, Any] | None = None
    error: str = ""

    @cached_property
    def guessed(self) -> dict[str, np.ndarray]:
        """The unlabelled items of each class, from the surest."""
        if self.items is None:
            return {}
        unlabelled = self.items[~self.items["status"].isin(["given", "suspect"])]
        ranked = unlabelled.sort_values("confidence", ascending=False)
        return {name: positions.to_numpy() for name, positions in ranked.groupby("label").groups.items()}


class Learner:
    def __init__(self, data: Dataset, store: Store, labeller: Labeller) -> None:
        self.knowledge = Knowledge()
        #: Of any work that is taking long.
        self.progress: Progress | None = None
        self.notices: list[str] = []
        self._data = data
        self._store = store
        self._labeller = labeller
        self._positions = pd.Index(data.ids)
        self._known: dict[int, str] = {}
        self._changed = threading.Event()
        self._learned = threading.Condition()

    def wake(self) -> None:
        """Says that the store has changed."""
        self._changed.set()

    def run(self) -> NoReturn:
        """The slow half needs no labels, and the first update gives it those that were made meanwhile."""
        with listening(self._hear):
            self._labeller.fit(self._data.with_labels([""] * len(self._data)))
            while True:
                self._changed.clear()
                self._catch_up(self._store.saved)
                self._changed.wait(SECONDS_BETWEEN_LOOKS)

    def started(self) -> Labeller:
        """As it last was, if the slow half is done."""
        if (labeller := self.knowledge.labeller) is None:
            raise LatentuneError("The model is still learning what the items look like. Try again when it has.")
        return labeller

    def up_to_date(self) -> Labeller:
        """Waits until it has learned every saved label."""
        revision = self._store.saved.revision
        self.started()
        with self._learned:
            self._learned.wait_for(lambda: self.knowledge.revision >= revision)
        known = self.knowledge
        if known.error or not (known.labeller and known.labeller.can_predict):
            raise LatentuneError(known.error or "Label items of two classes first.")
        return known.labeller

    def positions_of(self, ids: Any) -> np.ndarray:
        return self._positions.get_indexer(ids)

    def _hear(self, event: Notice | Progress) -> None:
        printed(event)
        if isinstance(event, Notice):
            self.notices.append(event.message)
        else:
            self.progress = None if event.is_over or event.seconds < SECONDS_BEFORE_PROGRESS else event

    def _catch_up(self, saved: Saved) -> None:
        if saved.revision == self.knowledge.revision:
            return
        try:
            knowledge = self._learn(saved)
        except LatentuneError as error:  # labels go on being saved, and the next change may mend what went wrong
            knowledge = replace(self.knowledge, revision=saved.revision, error=str(error))
        with self._learned:
            self.knowledge = knowledge
            self._learned.notify_all()

    def _learn(self, saved: Saved) -> Knowledge:
        self._update(saved)
        labeller = copy(self._labeller)  # an update replaces what a labeller holds, so a copy stays as it is
        suggestions = self._suggestions(saved)
        if not labeller.can_predict:
            return Knowledge(saved.revision, labeller, suggestions)
        summary = labeller.summary
        if (accuracy := summary["estimated_accuracy"]) is not None:
            estimate = Estimate(labels=summary["examples"], accuracy=accuracy, interval=summary["accuracy_interval"])
            self._store.note_estimate(estimate)
        new_classes = [self.positions_of(ids) for ids in labeller.new_classes()]
        return Knowledge(saved.revision, labeller, suggestions, labeller.assess(), new_classes, summary)

    def _suggestions(self, saved: Saved) -> dict[int, str]:
        left = {at: reason for at, reason in self.knowledge.suggestions.items() if saved.is_open(at, self._data)}
        if len(left) > FEWEST_LEFT:
            return left
        more = self._labeller.suggest(BATCH, skip=[*sorted(saved.notes.skipped), *self._data.ids[list(left)]])
        return left | dict(zip(self.positions_of(more["id"]).tolist(), more["reason"], strict=True))

    def _update(self, saved: Saved) -> None:
        changed = [at for at in {*saved.labels, *self._known} if saved.labels.get(at, "") != self._known.get(at, "")]
        for chosen in (False, True):
            own = [at for at in changed if (self._data.ids[at] in saved.notes.chosen) == chosen]
            if own:
                self._labeller.update({self._data.ids[at]: saved.labels.get(at, "") for at in own}, chosen=chosen)
                self._known |= {at: saved.labels.get(at, "") for at in own}
