"""The items that a labeller offers to be labelled next, each with its reason."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from latentune.labelling.novelty import NOVEL
from latentune.labelling.selection import coordinates, covering, pool_of
from latentune.labelling.surveying import Survey
from latentune.labelling.transduction import Transduction

#: The items are chosen from a pool of at least so many. A larger one finds better ones; the cost is its square.
SMALLEST_POOL, LARGEST_POOL = 1200, 5000
MOST_COVERED = 3000
#: Of a batch, for novel items. More reach rare classes sooner, and spend labels on outliers.
NOVEL_SHARE = 0.1
#: Below this margin, an item is said to lie between two classes.
NARROW = 0.5


def at_random(is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position. One order serves every call, so the items drawn over several are a random sample too."""
    order = np.random.default_rng([seed, 1]).permutation(len(is_open))
    return pd.Series("drawn at random", order[is_open[order]][:count], object)


def most_useful(survey: Survey, known: Transduction | None, is_open: np.ndarray, count: int, seed: int) -> pd.Series:
    """Reasons by position, for `count` of the items that are open (N,), or for all of them."""
    batch = _Batch(survey, known, is_open.copy(), np.random.default_rng([seed, 2, int(is_open.sum())]))
    if known is None:
        chosen = pd.Series("typical of a part with no label", batch.take(np.ones(len(is_open)), count), object)
    else:
        novelty = known.verdicts.novelty.astype(float)
        strangeness = np.where(novelty >= NOVEL, np.exp(novelty), 0)
        novel = batch.take(strangeness, min(math.ceil(NOVEL_SHARE * count), count - 1))
        doubt = np.square(1 - known.verdicts.margins.astype(float)) + 1e-9
        positions = np.append(novel, batch.take(doubt, count - len(novel)))
        chosen = pd.Series(_reasons(known, positions), positions, object)
    return pd.concat([chosen, at_random(batch.is_open, count - len(chosen), seed)])


@dataclass(eq=False)
class _Batch:
    """Items that are not open count as covered, so it offers none like those labelled, skipped or taken."""

    survey: Survey
    known: Transduction | None
    is_open: np.ndarray
    random: np.random.Generator

    def take(self, weights: np.ndarray, count: int) -> np.ndarray:
        """The positions of up to `count` open items, which stand for the most of the `weights` (N,)."""
        pool, stood_for = pool_of(weights * self.is_open, min(max(SMALLEST_POOL, 4 * count), LARGEST_POOL), self.random)
        if not count or not len(pool):
            return pool[:0]
        covered = self.random.permutation(np.flatnonzero(~self.is_open))[:MOST_COVERED]
        items = self.survey.place(np.append(pool, covered))
        if self.known:
            points = coordinates(items, self.known.scales, self.known.learned.committee.predict_proba(items))
        else:
            points = coordinates(items)
        taken = pool[covering(points[: len(pool)], stood_for, points[len(pool) :], count)]
        self.is_open[taken] = False
        return taken


def _reasons(known: Transduction, positions: np.ndarray) -> list[str]:
    verdicts = known.verdicts
    classes = known.data.classes
    grouped = {position for group in known.new_classes for position in group.tolist()}

    def reason(position: int) -> str:
        if position in grouped:
            return "may be a new class"
        if verdicts.novelty[position] >= NOVEL:
            return "unlike every labelled class"
        if verdicts.margins[position] < NARROW:
            return f"could also be {classes[verdicts.rivals[position]]}"
        return "typical of a part with few labels"

    return [reason(position) for position in positions.tolist()]
