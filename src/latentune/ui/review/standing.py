"""Where each item stands: her own word as it is now, beside the learner's guesses, which may be a little older."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from latentune.ui.review.learner import Knowledge
from latentune.ui.review.saving.work import Work

#: `checked` items have her answer to the check, and `drawn` ones are waiting for it.
HERS = ("given", "checked", "drawn")


@dataclass(frozen=True, eq=False)
class Standing:
    work: Work
    known: Knowledge

    @cached_property
    def items(self) -> pd.DataFrame:
        """A row for each: her `label`, its `status`, a `guess`, and the other columns of `Labeller.assess`.

        The guess for a suspect label is the likelier one. An item of the check has none, so no view can give it away.
        """
        work, assessed = self.work, self.known.items
        labels = work.texts("label")
        if assessed is None:
            blank = {"label": "", "given": "", "status": "", "runner_up": "", "confidence": np.nan, "novelty": np.nan}
            assessed = pd.DataFrame(blank, range(work.items))
        guesses, runners_up, learned = (self._current(assessed[name]) for name in ("label", "runner_up", "given"))
        statuses = assessed["status"].to_numpy(object)
        is_given, is_in_check = labels != "", work.where("is_in_check")
        is_suspect = is_given & (statuses == "suspect") & (learned == labels) & (runners_up != labels)
        is_guessed = ~is_given & assessed["status"].isin(work.target.guessed).to_numpy()
        conditions = [is_in_check & is_given, is_in_check, is_suspect, is_given, is_guessed]
        columns = {
            "label": labels,
            "status": np.select(conditions, ["checked", "drawn", "suspect", "given", statuses], ""),
            "guess": np.select(conditions, ["", "", runners_up, "", guesses], ""),
            "runner_up": np.where(runners_up == guesses, "", runners_up),
        }
        return assessed.assign(**{name: pd.Series(column, dtype=object) for name, column in columns.items()})

    @cached_property
    def shown(self) -> pd.Series:
        """(N,): her label, or else the guess."""
        return self.items["label"].where(self.items["label"] != "", self.items["guess"])

    @cached_property
    def counts(self) -> dict[str, int]:
        counts = self.items["status"].value_counts()
        return {status: int(counts.get(status, 0)) for status in (*HERS, *self.work.target.guessed, "suspect")}

    @property
    def waiting(self) -> list[int]:
        """The items of the check that she has yet to meet, in order."""
        return [at for at in self.work.check if self.work[at].is_open]

    @property
    def is_scoring(self) -> bool:
        """Whether the learner has yet to take in her answers to the check."""
        scored = (self.known.summary or {}).get("check") or {"checked": 0}
        answers = len(self.work.labels) - self.work.examples
        return self.known.revision < self.work.revision and scored["checked"] != answers

    def guess_against(self, position: int) -> str:
        """For an item that most of its coders labelled alike."""
        return self._current(pd.Series([self.known.held_out.get(position, "")]))[0]

    def by_class(self, labels: pd.Series) -> Counter[str]:
        sizes: Counter[str] = Counter()
        for label, count in labels.value_counts().items():
            sizes.update(dict.fromkeys(self.work.target.classes_in(label), count))
        return sizes

    def members(self, name: str) -> np.ndarray:
        """Those that she put in that class, and then those that are guessed to be in it, from the surest."""
        own = np.flatnonzero(self.work.target.have(self.shown, name))
        return own[np.argsort(self._ranks[own], kind="stable")]

    def ordinary(self, name: str) -> np.ndarray:
        """The `members` that show what is usual for the class."""
        members = self.members(name)
        return members[~self._is_odd[members]]

    @cached_property
    def _is_odd(self) -> np.ndarray:
        return self.items["status"].isin(["novel", "suspect"]).to_numpy()

    @cached_property
    def _ranks(self) -> np.ndarray:
        return np.where(self.work.where("label"), -np.inf, -self.items["confidence"].to_numpy(float))

    def _current(self, labels: pd.Series) -> np.ndarray:
        """(N,), under today's names. One of a class that has gone is empty."""
        work = self.work
        classes: Mapping[str, str] = work.codebook.descriptions
        codes, distinct = pd.factorize(labels)
        renamed = [work.current(label, self.known.revision) for label in distinct]
        kept = [label if all(name in classes for name in work.target.classes_in(label)) else "" for label in renamed]
        return np.array([*kept, ""], object)[codes]
