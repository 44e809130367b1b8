"""What the page asks about the items, answered from the store and the learner. An item goes by its position."""

from collections.abc import Sequence
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from latentune.data import SoundFiles
from latentune.ui.review.advice import advice_on
from latentune.ui.review.cards import Card, Cards, add_duplicates
from latentune.ui.review.columns import Columns
from latentune.ui.review.finding import Finder
from latentune.ui.review.learner import Learner, Suggestion
from latentune.ui.review.likeness import Likeness
from latentune.ui.review.saving.files import Estimate
from latentune.ui.review.saving.store import Store
from latentune.ui.review.standing import Standing
from latentune.ui.shared.maps import colours_of
from latentune.ui.shared.pictures import has_pictures
from latentune.ui.shared.rows import shortened

MOST_OFFERED = 30
MOST_ESTIMATES = 100
MOST_MISSING_LISTED = 200


class Desk:
    def __init__(self, store: Store, learner: Learner, backbone: str | None) -> None:
        self.data = data = store.data
        self.store = store
        self.learner = learner
        self.has_images = has_pictures(data)
        self.sounds = data.items if isinstance(data.items, SoundFiles) else None
        self.is_closed = False
        self.likeness = Likeness(store, learner, backbone)
        self._columns = Columns(data)
        self.finder = Finder(store, self._columns, self.likeness.scores_of)
        self._cards = Cards(data, self._columns)
        self._shuffled = np.random.default_rng(store.seed).permutation(len(data))
        self._standing = Standing(store.work, learner.knowledge)

    @property
    def standing(self) -> Standing:
        known = self.learner.knowledge  # read first, so that it is never newer than the work
        standing, work = self._standing, self.store.work
        if standing.work is not work or standing.known is not known:
            standing = self._standing = Standing(work, known)
        return standing

    @property
    def version(self) -> str:
        """Changes whenever `state` would."""
        progress = self.learner.progress
        stage = f"{progress.task} {progress.fraction:.2f}" if progress else len(self.learner.notices)
        return f"{self.store.work.revision} {self.learner.knowledge.revision} {stage}"

    def about(self) -> dict[str, Any]:
        """What stays the same until the command ends."""
        files = self.store.files
        return {
            "name": shortened(Path(self.data.name).name or self.data.name),
            "output": shortened(files.labels.name),
            "files": {"classes": str(files.classes), "missing": str(files.missing)},
            "items": len(self.data),
            "hasImages": self.has_images,
            "hasSounds": self.sounds is not None,
            "columns": self._columns.names,
            "changes": asdict(self.store.changes),
            "newItems": len(self.store.roster.new),
        }

    def state(self) -> dict[str, Any]:
        version = self.version  # read first, so that a change meanwhile is asked for again
        standing, progress = self.standing, self.learner.progress
        work, known = standing.work, standing.known
        summary = known.summary or {}
        estimates = self.store.estimates if summary.get("estimated_accuracy") is not None else ()
        marks = {"skipped": "is_skipped", "flagged": "is_flagged", "noted": "note"}
        return {
            "version": version,
            "revision": work.revision,
            "learned": known.revision,
            "labels": len(work.labels),
            "isReady": known.labeller is not None,
            "canPredict": known.items is not None,
            "canUndo": self.store.can_undo,
            "readsDescriptions": summary.get("by_names", False),
            "takesPhrases": self.likeness.takes_phrases,
            "progress": progress
            and {"task": progress.task, "fraction": progress.fraction, "seconds": progress.seconds},
            "notices": self.learner.notices,
            "error": known.error,
            "classes": _classes(standing),
            "renames": work.renames,
            "counts": standing.counts,
            "marks": {name: int(work.where(attribute).sum()) for name, attribute in marks.items()},
            "missing": sum(bool(each.entry.label) for each in work.missing),
            "newClasses": [len(group) for group in known.new_classes],
            "estimates": [each.model_dump() for each in _thinned(estimates)],
            "caveats": [*summary.get("caveats", ()), *summary.get("advice", ())],
            "suggestions": self._suggestions(standing),
            "check": _check(standing),
            "advice": advice_on(standing)._asdict(),
        }

    def cards(self, positions: Sequence[int], cells: int, is_blind: bool, with_duplicates: bool) -> list[Card]:
        standing = self.standing
        cards = self._cards.of(standing, positions, cells, is_blind)
        if with_duplicates and self.learner.duplicates and cards:
            add_duplicates(cards, standing, self.learner.duplicates)
        return cards

    def missing(self) -> dict[str, Any]:
        """The labels of items that have gone, and the new items that have the id of one."""
        entries = [(each.id, each.entry) for each in self.store.work.missing if each.entry.label or each.entry.note]
        listed = [{"id": shortened(name), "label": entry.label, "note": entry.note} for name, entry in entries]
        namesakes = list(self.store.namesakes().values())
        return {"listed": listed[:MOST_MISSING_LISTED], "total": len(listed), "namesakes": namesakes}

    def _suggestions(self, standing: Standing) -> list[dict[str, Any]]:
        """Random items follow, for while the learner has not started or not caught up."""
        work, suggestions = standing.work, standing.known.suggestions
        order = dict.fromkeys([*suggestions, *self._shuffled[: len(work.entries) + MOST_OFFERED].tolist()])
        offered = list(islice((at for at in order if work[at].is_open and not work[at].is_in_check), MOST_OFFERED))
        listed = []
        for row in standing.items.iloc[offered].itertuples():
            reason, basis = suggestions.get(row.Index, Suggestion())
            listed.append({"item": row.Index, "reason": reason * (basis == (row.guess, row.runner_up, row.status))})
        return listed


def _classes(standing: Standing) -> list[dict[str, Any]]:
    classes = standing.work.codebook.classes
    palette = colours_of([str(place) for place in range(max((each.colour + 1 for each in classes), default=0))])
    given, sizes = standing.by_class(standing.items["label"]), standing.by_class(standing.shown)
    return [
        {"name": each.name, "key": each.key, "colour": palette[str(each.colour)], "description": each.description}
        | {"given": given[each.name], "size": sizes[each.name]}
        for each in classes
    ]


def _check(standing: Standing) -> dict[str, Any]:
    """Its `result` is held back while items are waiting, since each step of it would tell her a guess."""
    waiting, summary = standing.waiting, standing.known.summary or {}
    return {
        "drawn": len(standing.work.check),
        "waiting": len(waiting),
        "next": waiting[:MOST_OFFERED],
        "result": None if waiting or standing.is_scoring else summary.get("check"),
        "earlier": standing.work.earlier_check,
    }


def _thinned(estimates: Sequence[Estimate]) -> Sequence[Estimate]:
    """To what a small chart can show, with the latest kept."""
    every = len(estimates) // MOST_ESTIMATES + 1
    return estimates[::-every][::-1]
