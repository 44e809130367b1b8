"""A random check: items that were drawn at random and labelled by the user, and that the head never trained on."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.io.readers.checks import DRAW_ONE
from latentune.labelling.inference.intervals import measured_share
from latentune.labelling.inference.randomness import NOT_RANDOM
from latentune.labelling.inference.sure import PROMISES, Thresholds, by_check, fewest_checks
from latentune.labelling.novelty import NOVEL
from latentune.labelling.targets import Target
from latentune.messages import LatentuneError

#: More checks are advised if so many times as many, with the same outcomes, would make this share more sure.
LARGER, WORTH_CHECKING = (2, 3, 5), 0.1


def random_order(count: int, seed: int) -> np.ndarray:
    """In which items are drawn for a check."""
    return np.random.default_rng([seed, 1]).permutation(count)


@dataclass(frozen=True, eq=False)
class Check:
    """The checks of `data`, beside the `predictions` that the `target` made for all its items."""

    data: Dataset
    predictions: pd.DataFrame
    target: Target
    seed: int = 0

    def __post_init__(self) -> None:
        if not self.is_our_draw and (why := self._why_not_random()):
            self._refuse(why)

    @cached_property
    def is_our_draw(self) -> bool:
        """Then it is random, however unusual it looks. To refuse it would only have the same items drawn again."""
        sample = np.append(self.positions, self.data.skipped)
        order = random_order(len(self.data), self.seed)
        return bool(np.isin(order[self.data.labels[order] < 0][: len(sample)], sample).all())

    def refuse_if_among(self, suggested: Collection[int]) -> None:
        """Refuses checks that hold more of the `suggested` positions than a random sample would."""
        from scipy.stats import hypergeom  # slow to import, and not needed to load a model

        common = np.isin(self.positions, list(suggested)).sum()
        if hypergeom.sf(common - 1, (self.data.labels < 0).sum(), len(suggested), len(self.positions)) < NOT_RANDOM:
            self._refuse(f"{common} of them are items that `suggest` picks for being informative")

    def _refuse(self, why: str) -> NoReturn:
        raise LatentuneError(
            f"The checked items are not a random sample of {self.data.name}: {why}. So they cannot measure anything. "
            f"Give them as --labels. {DRAW_ONE}"
        )

    @cached_property
    def positions(self) -> np.ndarray:
        return np.flatnonzero(self.data.is_checked)

    @cached_property
    def _answers(self) -> tuple[pd.DataFrame, Dataset]:
        """The predictions for the checked items, and their true labels."""
        return self.predictions.iloc[self.positions], self.data.with_checks_as_labels().subset(self.positions)

    @cached_property
    def _is_right(self) -> np.ndarray:
        return self.target.are_right(*self._answers)

    @cached_property
    def _confidence(self) -> np.ndarray:
        """(N,), which is NaN for an item that cannot be sure, such as a novel one."""
        return self.predictions["confidence"].mask(self.predictions["novelty"] >= NOVEL).to_numpy()

    @cached_property
    def _may_be_sure(self) -> tuple[np.ndarray, np.ndarray]:
        """The confidence and the outcome of each such check. One that was skipped may be an error."""
        confidence = self._confidence[np.append(self.positions, self.data.skipped)]
        is_right = np.append(self._is_right, np.zeros(len(self.data.skipped), bool))
        return confidence[~np.isnan(confidence)], is_right[~np.isnan(confidence)]

    def threshold(self, promise: float) -> float:
        return by_check(*self._may_be_sure, promise)

    def thresholds(self) -> Thresholds:
        return Thresholds.of([self.threshold(promise) for promise in PROMISES])

    def summary(self, promise: float) -> dict[str, Any]:
        skipped = len(self.data.skipped)
        confidence, is_right = self._may_be_sure
        is_sure = confidence >= self.threshold(promise)
        return {
            **measured_share(self._is_right, skipped),
            "skipped": skipped,
            **self.target.measured(*self._answers),
            "sure_checked": int(is_sure.sum()),
            "sure_right": int(is_right[is_sure].sum()),
            **self._more_checks(promise),
        }

    def _more_checks(self, promise: float) -> dict[str, float | None]:
        """How many would help, and the share of the other items that would then be sure, if they were like these."""
        confidence, is_right = self._may_be_sure
        is_open = self.data.is_open
        others = self._confidence[is_open]
        sure_now = np.sum(others >= self.threshold(promise))
        fewest = math.ceil(min(fewest_checks(promise) / max(len(confidence), 1), 1000))
        for times in sorted({*LARGER, max(fewest, LARGER[0])}):
            more = (times - 1) * len(self.positions)
            if 2 * more > is_open.sum():
                break
            sure = np.sum(others >= by_check(confidence.repeat(times), is_right.repeat(times), promise))
            if sure - sure_now >= WORTH_CHECKING * is_open.sum():
                return {"more_checks": more, "sure_after_more": float(sure / is_open.sum())}
        return {"more_checks": None, "sure_after_more": None}

    def _why_not_random(self) -> str:
        sample = self.predictions.iloc[np.append(self.positions, self.data.skipped)]
        return self.target.unlike(sample, self.predictions[self.data.is_open]) if self.data.is_open.any() else ""
