"""Keeps her work. A change is on disk before it is in memory, so whatever the page shows as saved is."""

import threading
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from latentune.data import Dataset
from latentune.ui.review.answers import ANSWERS, Answering
from latentune.ui.review.saving.files import Estimate, Files
from latentune.ui.review.saving.opening import opened
from latentune.ui.review.saving.work import Entry, Work

MOST_UNDOS = 200


class _Undo(NamedTuple):
    """The `entries` that a change replaced, and the `rest` of the work as it was."""

    tag: str
    entries: dict[int, Entry]
    rest: Work


class Store:
    """Starts from the labels of `data`, overruled by those at `path`, and writes that file at once.

    The `offered` classes, with their descriptions, are listed even while they have no label.
    """

    def __init__(
        self,
        data: Dataset,
        path: Path,
        offered: Mapping[str, str] | None = None,
        seed: int = 0,
        target: Answering = ANSWERS["class"],
    ) -> None:
        self.data = data
        self.seed = seed
        self.files = Files(path)
        self._lock = threading.Lock()
        self._undos: deque[_Undo] = deque(maxlen=MOST_UNDOS)
        found = opened(self.files, data, target, offered, seed)
        self.roster, self.changes, self.estimates = found.roster, found.changes, found.estimates
        self.work = replace(found.work, revision=1)
        contents = self.files.contents(self.work, self.roster.ids, self.estimates)
        self.files.write_together(contents | {self.files.roster: self.roster.model_dump_json()})

    @property
    def can_undo(self) -> bool:
        return bool(self._undos)

    def change(self, edit: Callable[[Work], Work], tag: str = "") -> Work:
        """Changes in a row that have the same `tag` are undone together."""
        with self._lock:
            before = self._fresh()
            after = edit(before).settled()
            replaced = {at: before[at] for at, _ in before.entries.items() ^ after.entries.items()}
            if not replaced and _rest_of(after) == _rest_of(before):
                return before
            self._commit(after)
            undo = _Undo(tag, replaced, replace(before, entries={}))
            if tag and self._undos and self._undos[-1].tag == tag:
                first = self._undos.pop()
                undo = first._replace(entries=replaced | first.entries)
            self._undos.append(undo)
            return self.work

    def undo(self, tag: str = "") -> list[int]:
        """The last change, if it has that `tag` or none is given. Gives the positions of the items that it touched."""
        with self._lock:
            before = self._fresh()
            if not self._undos or tag not in ("", self._undos[-1].tag):
                return []
            _, entries, rest = self._undos[-1]
            renames = tuple(each for each in before.renames if each[0] != rest.revision + 1)
            self._commit(replace(rest, entries=before.entries, renames=renames).with_entries(entries).settled())
            self._undos.pop()
            return list(entries)

    def refresh(self) -> None:
        """Takes in what another program has written to the labels."""
        with self._lock:
            self._fresh()

    def note_estimate(self, estimate: Estimate) -> None:
        """It goes to disk with the next change."""
        self.estimates = (*(each for each in self.estimates if each.labels < estimate.labels), estimate)

    def namesakes(self) -> dict[str, int]:
        """By id, new items that have a missing one's id: perhaps the same, edited. She has not yet answered them."""
        work = self.work
        missing = {each.id for each in work.missing if each.entry.label or each.entry.note}
        new = self.roster.new if missing else []
        untouched = (at for at in new if work[at].label == work.as_renamed(work[at].copied) and not work[at].note)
        return {self.roster.ids[at]: at for at in untouched if self.roster.ids[at] in missing}

    def _commit(self, work: Work) -> None:
        before = self.work
        revision = before.revision + 1
        renames = [(revision, old, new) for old, new in before.codebook.renames_to(work.codebook).items()]
        self.files.write(self.files.contents(work, self.roster.ids, self.estimates))
        self.work = replace(work, revision=revision, renames=(*work.renames, *renames))

    def _fresh(self) -> Work:
        """With another program's edits, which would otherwise be lost. No earlier change can be undone past them."""
        if self.files.were_edited:
            edited = opened(self.files, self.data, self.work.target, None, self.seed, self.roster).work
            self._commit(replace(edited, renames=self.work.renames))
            self._undos.clear()
        return self.work


def _rest_of(work: Work) -> tuple[object, ...]:
    return work.codebook, work.missing, work.labels_at_draw, work.earlier_check
