"""What needs only the model, and no labels: items like some others or like a phrase, and the map."""

import threading
from collections.abc import Sequence
from copy import deepcopy
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import TableItems
from latentune.messages import LatentuneError
from latentune.options import NONE
from latentune.preprocessing.phrases import Matching, Unmatched, cosines, matching_for, texts_in
from latentune.ui.review.learner import Learner
from latentune.ui.review.saving.store import Store
from latentune.ui.review.standing import Standing
from latentune.ui.shared.maps import laid_out
from latentune.vae.config import HeadConfig
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model
from latentune.vae.search import most_alike

MOST_ALIKE = 240
MOST_POINTS = 2000


class Likeness:
    """`backbone` is the command's own."""

    def __init__(self, store: Store, learner: Learner, backbone: str | None) -> None:
        self._store = store
        self._data = store.data
        self._learner = learner
        self._backbone = backbone
        self._encoding = threading.RLock()
        self._latest_phrase: tuple[str, np.ndarray] | None = None

    @property
    def takes_phrases(self) -> bool:
        if self._learner.knowledge.labeller is None:
            return False
        if isinstance(self._data.items, TableItems):
            return bool(texts_in(self._learner.started().reader.preprocessing))
        return len(self._data.items.shape) == 3 and self._backbone != NONE

    def alike(self, positions: Sequence[int]) -> list[int]:
        """Without the items that are drawn, since their company would suggest their class."""
        with self._encoding:
            searcher, embedding = self._searcher, self._embedding
        found = most_alike(searcher, embedding, self._data.ids[list(positions)], top=MOST_ALIKE)
        work = self._store.work
        return [at for at in self._learner.positions_of(found["id"]).tolist() if not work[at].is_in_check]

    def scores_of(self, phrase: str) -> np.ndarray:
        """(N,)."""
        with self._encoding:
            if not (self._latest_phrase and self._latest_phrase[0] == phrase):
                self._latest_phrase = (phrase, cosines(self._matching, self._data, phrase))
            return self._latest_phrase[1]

    def map(self, standing: Standing) -> dict[str, Any]:
        """Of a sample: each item's point, its label or guess, and whether that was given."""
        with self._encoding:
            positions, points = self._layout
        return {
            "items": positions,
            "points": points,
            "labels": standing.shown.iloc[positions].tolist(),
            "isGiven": [bool(standing.work[at].label) for at in positions],
        } | standing.work.target.on_map(standing.items.iloc[positions])

    @cached_property
    def _model(self) -> Model:
        return self._learner.started().without_head

    @cached_property
    def _matching(self) -> Matching:
        try:
            return matching_for(self._data, self._learner.started().reader.preprocessing, self._backbone)
        except Unmatched as error:
            raise LatentuneError(f"These items cannot be searched by a phrase: {error}.") from error

    @cached_property
    def _searcher(self) -> Model:
        """The same encoder, comparing an item with a set by the Bayes factor."""
        model = deepcopy(self._model)
        if model.config.head.kind != "reasoning":  # which has learned to summarise a set for it
            model.replace_head(HeadConfig(similarity="lvbf"))
        return model

    @cached_property
    def _embedding(self) -> Embedding:
        return self._searcher.embed(self._data)

    @cached_property
    def _layout(self) -> tuple[list[int], list[list[float]]]:
        shuffled = np.random.default_rng(self._store.seed).permutation(len(self._data))
        labelled = shuffled[self._store.work.where("label")[shuffled]][: MOST_POINTS // 4]
        positions = np.sort(pd.unique(np.append(labelled, shuffled))[:MOST_POINTS])
        points = laid_out(self._model.embed(self._data.subset(positions)).mean, self._store.seed)
        return positions.tolist(), points.astype(float).round(4).tolist()
