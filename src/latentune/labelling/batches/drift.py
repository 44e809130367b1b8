"""How a batch differs from those before it."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features import Featuriser, reading_items
from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.features import Features
from latentune.labelling.novelty import NOVEL
from latentune.labelling.predictor import Predictor
from latentune.labelling.spaces import CLOSE_NEIGHBOURS
from latentune.preprocessing.tables import TablePreprocessing
from latentune.vae.model import Model

MOST_COMPARED, FEWEST_COMPARED = 1000, 10
#: A batch has drifted from this `separation` on, if that is also so many times what chance gives.
APART, BEYOND_CHANCE = 0.25, 3.5
#: A class's share is named if it has moved by so much of its deviation among the items, and beyond chance.
MOVED = 0.15


class Drift:
    """Of the items of `data` that are fresh (N,) among the `index`'s own, from the `previous` predictor's earlier ones.

    It says `why` they have drifted, or else that is empty text. No label is read.
    """

    def __init__(
        self, previous: Predictor, index: FeatureIndex, data: Dataset, is_fresh: np.ndarray, seed: int
    ) -> None:
        self.why = ""
        self._data = data
        self._emptier: list[str] = []
        self._new_categories = new_categories(data, index.model, index.featurisers)
        self._samples: tuple[Features, Features] | None = None
        assert previous.earlier
        random = np.random.default_rng(seed)
        earlier, fresh = (random.permutation(each) for each in (previous.earlier.recent, np.flatnonzero(is_fresh)))
        if min(len(earlier), len(fresh)) < FEWEST_COMPARED:
            return
        before = Features.of(previous.earlier.vectors_at(earlier[:MOST_COMPARED]), index.spaces)
        now = index.items[fresh[:MOST_COMPARED]]
        self._samples = before, now
        as_seen = Features.of({name: now.vectors[name] for name in previous.featurisers}, previous.index)
        missing = as_seen.is_missing.float().mean(0)
        self._emptier = previous.emptier_columns(missing, index.model)
        self.why = previous.drift(missing, previous.answers(as_seen)[1]) or why_apart(before.main.local, now.main.local)

    def summary(self, predictor: Predictor) -> dict[str, Any]:
        """With what the later `predictor` makes of both."""
        summary: dict[str, Any] = {"compared": bool(self._samples), "drift": self.why or None}
        summary |= {"emptier_columns": self._emptier, "new_categories": self._new_categories}
        if not self._samples:
            return summary | {"shares": {}, "novel": None}
        (before, was_novel), (now, is_novel) = (_guessed(each, predictor, self._data) for each in self._samples)
        return summary | {"shares": moved_shares(before, now), "novel": {"before": was_novel, "now": is_novel}}


def separation(earlier: Tensor, later: Tensor) -> tuple[float, float]:
    """A nearest-neighbour two-sample statistic (Schilling, 1986) of directions (m, l) and (n, l), and its error.

    It is 0 if an item's neighbours are of either batch alike, and 1 if all are of its own. Exact copies count once.
    """
    earlier, later = (each.unique(dim=0) for each in (earlier, later))
    count = min(len(earlier), len(later))
    if count < FEWEST_COMPARED:
        return 0.0, 1.0
    random = torch.Generator().manual_seed(0)
    points = torch.cat([each[torch.randperm(len(each), generator=random)[:count]] for each in (earlier, later)])
    neighbours = (points @ points.T).fill_diagonal_(-torch.inf).topk(CLOSE_NEIGHBOURS).indices
    is_later = torch.arange(2 * count) >= count
    alike = (is_later[neighbours] == is_later[:, None]).float().mean()
    return float(2 * alike - 1), (CLOSE_NEIGHBOURS * count) ** -0.5


def why_apart(earlier: Tensor, later: Tensor) -> str:
    """As a clause, or else empty text."""
    apart, error = separation(earlier, later)
    if apart < max(APART, BEYOND_CHANCE * error):
        return ""
    return f"{(1 + apart) / 2:.0%} of an item's nearest neighbours are of its own batch, where 50% would be by chance"


def moved_shares(before: pd.DataFrame, now: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Of the earlier items' amounts (m, K) and the later ones' (n, K): the means that differ, by how much they do."""
    if min(len(before), len(now)) < FEWEST_COMPARED:
        return {}
    both = pd.concat([before, now], ignore_index=True).astype(float).fillna(0)
    means = pd.DataFrame({"before": both[: len(before)].mean(), "now": both[len(before) :].mean()})
    moves = ((means["now"] - means["before"]) / both.std()).abs().sort_values(ascending=False)
    least = max(MOVED, BEYOND_CHANCE * (1 / len(before) + 1 / len(now)) ** 0.5)
    return means.loc[moves.index[moves >= least]].round(4).to_dict("index")


def new_categories(data: Dataset, model: Model, featurisers: dict[str, Featuriser]) -> dict[str, list[str]]:
    """By column, of those that the model or a featuriser reads."""
    readers = [(each.preprocessing, each.items_in(data)) for each in reading_items(featurisers).values()]
    found: dict[str, list[str]] = {}
    for preprocessing, items in [(model.config.preprocessing, data), *readers]:
        if isinstance(preprocessing, TablePreprocessing):
            found |= preprocessing.new_categories(items)
    return found


def _guessed(items: Features, predictor: Predictor, data: Dataset) -> tuple[pd.DataFrame, float]:
    """The target's amounts (n, K) by the guesses for the `items`, and the share of them that is novel."""
    outputs, novelty = predictor.answers(items)
    blank = replace(data.subset(np.zeros(len(outputs), int)), checked=None).with_labels([""] * len(outputs))
    guesses = predictor.target.predictions(outputs, blank)["label"]
    return predictor.target.amounts(blank.with_labels(guesses.astype(str))), float((novelty >= NOVEL).float().mean())
