"""What the page asks about the items, answered from the store and the learner. An item goes by its position."""

import threading
from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset, SoundFiles
from latentune.labelling.inference.intervals import wilson
from latentune.messages import LatentuneError
from latentune.ui.review.learner import Learner
from latentune.ui.review.store import Check, Estimate, Store
from latentune.ui.shared.maps import colours_of, laid_out
from latentune.ui.shared.pictures import has_pictures
from latentune.ui.shared.rows import Rows, shortened
from latentune.vae.config import HeadConfig
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model
from latentune.vae.search import most_alike

MOST_OFFERED = 30
MOST_LISTED = 10_000
MOST_ALIKE = 240
MOST_POINTS = 2000
MOST_ESTIMATES = 100
STATUSES = ("given", "sure", "unsure", "novel", "suspect")


class Desk:
    def __init__(self, data: Dataset, store: Store, learner: Learner, seed: int) -> None:
        self.data = data
        self.store = store
        self.learner = learner
        self.has_images = has_pictures(data)
        self.sounds = data.items if isinstance(data.items, SoundFiles) else None
        self.is_closed = False
        self._seed = seed
        self._shuffled = np.random.default_rng(seed).permutation(len(data))
        self._rows = None if self.has_images else Rows(data)
        self._encoding = threading.RLock()

    @property
    def version(self) -> str:
        """Changes whenever `state` would."""
        progress = self.learner.progress
        stage = f"{progress.task} {progress.fraction:.2f}" if progress else len(self.learner.notices)
        return f"{self.store.saved.revision} {self.learner.knowledge.revision} {stage}"

    def state(self) -> dict[str, Any]:
        version = self.version  # read first, so that a change meanwhile is asked for again
        saved, known, progress = self.store.saved, self.learner.knowledge, self.learner.progress
        summary = known.summary or {}
        given = Counter(filter(None, saved.labels.values()))
        counts = {status: summary.get(status, 0) for status in STATUSES}
        counts["given"] = max(given.total() - counts["suspect"], 0)
        colours = colours_of(saved.notes.classes)
        estimates = self.store.estimates if summary.get("estimated_accuracy") is not None else ()
        return {
            "version": version,
            "revision": saved.revision,
            "learned": known.revision,
            "name": shortened(Path(self.data.name).name or self.data.name),
            "output": shortened(self.store.path.name),
            "items": len(self.data),
            "hasImages": self.has_images,
            "hasSounds": self.sounds is not None,
            "labels": given.total(),
            "isReady": known.labeller is not None,
            "canPredict": known.items is not None,
            "canUndo": self.store.can_undo,
            "progress": progress
            and {"task": progress.task, "fraction": progress.fraction, "seconds": progress.seconds},
            "notices": self.learner.notices,
            "error": known.error,
            "classes": [
                {
                    "name": name,
                    "colour": colours[name],
                    "given": given[name],
                    "size": given[name] + len(known.guessed.get(name, ())),
                }
                for name in saved.notes.classes
            ],
            "counts": counts,
            "newClasses": [len(group) for group in known.new_classes],
            "estimates": [each.model_dump() for each in _thinned(estimates)],
            "caveats": [*summary.get("caveats", ()), *summary.get("advice", ())],
            "suggestions": self._suggestions(),
            "skipped": len(saved.notes.skipped),
            "check": self.check(),
        }

    def _suggestions(self) -> list[dict[str, Any]]:
        """Random items follow, for while the learner has not started or not caught up."""
        saved = self.store.saved
        reasons = dict(self.learner.knowledge.suggestions)
        for position in self._shuffled[: len(saved.labels) + len(saved.notes.skipped) + MOST_OFFERED].tolist():
            reasons.setdefault(position, "")
        still_open = (at for at in reasons if saved.is_open(at, self.data))
        return [{"item": at, "reason": reasons[at]} for at in islice(still_open, MOST_OFFERED)]

    def check(self) -> dict[str, Any] | None:
        saved = self.store.saved
        if not (check := saved.notes.check):
            return None
        positions = self.learner.positions_of(list(check.guesses)).tolist()
        answers = {
            at: (saved.labels.get(at), guess) for at, guess in zip(positions, check.guesses.values(), strict=True)
        }
        are_right = [answer == guess for answer, guess in answers.values() if answer]
        return {
            "drawn": len(positions),
            "labels": check.labels,
            "answered": len(are_right),
            "right": sum(are_right),
            "interval": wilson(float(np.mean(are_right)), len(are_right)) if are_right else None,
            "open": [at for at in positions if saved.is_open(at, self.data)],
        }

    @property
    def _unanswered(self) -> list[int]:
        """The check's open items. No view gives their guesses away, or she could accept those as her answers."""
        check = self.check()
        return check["open"] if check else []

    def start_check(self, count: int) -> None:
        labeller = self.learner.up_to_date()
        drawn = labeller.suggest(count, check=True, skip=sorted(self.store.saved.notes.skipped))
        if drawn.empty:
            raise LatentuneError("Every item is labelled or skipped, so there is none to draw.")
        guesses = dict(zip(drawn["id"], drawn["guess"], strict=True))
        self.store.start_check(Check(guesses=guesses, labels=labeller.summary["examples"]))

    def cards(self, positions: Sequence[int], cells: int, blind: bool) -> list[dict[str, Any]]:
        """With up to so many `cells`. `blind` ones give no hint of the guess."""
        labels = self.store.saved.labels
        items = None if blind else self.learner.knowledge.items
        cards: list[dict[str, Any]] = [
            {"item": at, "id": shortened(self.data.ids[at]), "label": labels.get(at, "")} for at in positions
        ]
        if items is not None:
            unanswered = set(self._unanswered)
            for card, known in zip(cards, items.iloc[list(positions)].itertuples(), strict=True):
                card |= {} if card["item"] in unanswered else _prediction(card["label"], known)
        if self._rows:
            for name in {_class_of(card) for card in cards}:
                own = [card for card in cards if _class_of(card) == name]
                members = self._members(name) if name and not blind else np.empty(0, int)
                looks = self._rows.describe(np.array([card["item"] for card in own]), members, cells)
                for card, look in zip(own, looks, strict=True):
                    card |= look | {"usualFor": name if len(members) else ""}
        return cards

    def _members(self, name: str) -> np.ndarray:
        """Those given that label, and then those guessed to have it, from the surest."""
        given = [at for at, label in self.store.saved.labels.items() if label == name]
        return pd.unique(np.concatenate([given, self.learner.knowledge.guessed.get(name, [])]).astype(int))

    def listing(self, view: str, name: str) -> dict[str, Any]:
        """The `items` of a view in the order to look at them, and their `total`."""
        known = self.learner.knowledge
        if view == "skipped":
            positions = np.sort(self.learner.positions_of(list(self.store.saved.notes.skipped)))
        elif view in ("class", "doubtful"):
            positions = self._members(name)[:: 1 if view == "class" else -1]
        elif view == "group":
            groups = {str(number): group for number, group in enumerate(known.new_classes)}
            positions = groups.get(name, np.empty(0, int))
        elif known.items is None:
            positions = np.empty(0, int)
        else:
            own = known.items[known.items["status"] == view]
            positions = (-own["novelty"] if view == "novel" else own["confidence"]).sort_values().index.to_numpy()
        positions = positions[~np.isin(positions, self._unanswered)]
        return {"items": positions[:MOST_LISTED].tolist(), "total": len(positions)}

    def alike(self, positions: Sequence[int]) -> dict[str, Any]:
        with self._encoding:
            searcher, embedding = self._searcher, self._embedding
        found = most_alike(searcher, embedding, self.data.ids[list(positions)], top=MOST_ALIKE)
        return {"items": self.learner.positions_of(found["id"]).tolist(), "total": len(found)}

    def map(self) -> dict[str, Any]:
        """Of a sample: each item's point, its label or guess, and whether that was given."""
        with self._encoding:
            positions, points = self._layout
        given, items = self.store.saved.labels, self.learner.knowledge.items
        guesses = [""] * len(positions) if items is None else items["label"].iloc[positions].tolist()
        return {
            "items": positions,
            "points": points,
            "labels": [given.get(at) or guess for at, guess in zip(positions, guesses, strict=True)],
            "isGiven": [bool(given.get(at)) for at in positions],
        }

    @cached_property
    def _searcher(self) -> Model:
        """The same encoder, comparing an item with a set by the Bayes factor."""
        model = deepcopy(self.learner.started().without_head)
        if model.config.head.kind != "reasoning":  # which has learned to summarise a set for it
            model.replace_head(HeadConfig(similarity="lvbf"))
        return model

    @cached_property
    def _embedding(self) -> Embedding:
        return self._searcher.embed(self.data)

    @cached_property
    def _layout(self) -> tuple[list[int], list[list[float]]]:
        labelled = self._shuffled[np.isin(self._shuffled, list(self.store.saved.labels))][: MOST_POINTS // 4]
        positions = np.sort(pd.unique(np.append(labelled, self._shuffled))[:MOST_POINTS])
        points = laid_out(self.learner.started().without_head.embed(self.data.subset(positions)).mean, self._seed)
        return positions.tolist(), points.astype(float).round(4).tolist()


def _thinned(estimates: Sequence[Estimate]) -> Sequence[Estimate]:
    """To what a small chart can show, with the latest kept."""
    every = len(estimates) // MOST_ESTIMATES + 1
    return estimates[::-every][::-1]


def _prediction(label: str, known: Any) -> dict[str, Any]:
    """From a row of `assess`, which may be older than the `label`."""
    was_given = known.status in ("given", "suspect")
    if label and known.status == "suspect" and known.label == label:
        return {"status": "suspect", "guess": known.runner_up}
    if label:
        return {"status": "given"}
    if was_given:
        return {}
    return {"status": known.status, "guess": known.label, "confidence": known.confidence, "runnerUp": known.runner_up}


def _class_of(card: dict[str, Any]) -> str:
    return card["label"] or card.get("guess", "")
