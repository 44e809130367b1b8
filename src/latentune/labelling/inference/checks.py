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
from latentune.labelling.inference.intervals import wilson
from latentune.labelling.inference.sure import PROMISES, Thresholds, by_check, fewest_checks
from latentune.labelling.novelty import NOVEL
from latentune.labelling.targets.classes import Predictions
from latentune.messages import LatentuneError

FEWEST_FOR_A_CLASS = 5
#: A sample is refused if a random one would be so unlike the other items less often than this.
NOT_RANDOM = 1e-4
#: More checks are advised if so many times as many, with the same outcomes, would make this share more sure.
LARGER, WORTH_CHECKING = (2, 3, 5), 0.1


def random_order(count: int, seed: int) -> np.ndarray:
    """In which items are drawn for a check."""
    return np.random.default_rng([seed, 1]).permutation(count)


@dataclass(frozen=True, eq=False)
class Check:
    """The checks of `data`, beside the `predictions` for all its items, whose labels are among these `classes`."""

    data: Dataset
    predictions: Predictions
    classes: tuple[str, ...]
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
    def _truth(self) -> np.ndarray:
        assert self.data.checked is not None
        return self.data.checked[self.positions]

    @cached_property
    def _is_right(self) -> np.ndarray:
        return np.array(self.classes, object)[self.predictions.labels[self.positions]] == self._truth

    @cached_property
    def _may_be_sure(self) -> tuple[np.ndarray, np.ndarray]:
        """The confidence and the outcome of each check that is not novel. One that was skipped may be an error."""
        drawn = np.append(self.positions, self.data.skipped)
        is_right = np.append(self._is_right, np.zeros(len(self.data.skipped), bool))
        is_usual = ~(self.predictions.novelty[drawn] >= NOVEL)
        return self.predictions.confidence[drawn][is_usual], is_right[is_usual]

    def threshold(self, promise: float) -> float:
        return by_check(*self._may_be_sure, promise)

    def thresholds(self) -> Thresholds:
        return Thresholds.of([self.threshold(promise) for promise in PROMISES])

    def summary(self, promise: float) -> dict[str, Any]:
        right = self._is_right
        skipped = len(self.data.skipped)
        outcomes = pd.Series(right).groupby(self._truth)
        confidence, is_right = self._may_be_sure
        is_sure = confidence >= self.threshold(promise)
        return {
            **_measured(right, skipped),
            "skipped": skipped,
            "by_class": {name: _measured(own.to_numpy()) for name, own in outcomes if len(own) >= FEWEST_FOR_A_CLASS},
            "other_classes": sorted(set(self._truth) - set(self.classes)),
            "sure_checked": int(is_sure.sum()),
            "sure_right": int(is_right[is_sure].sum()),
            **self._more_checks(promise),
        }

    def _more_checks(self, promise: float) -> dict[str, float | None]:
        """How many would help, and the share of the other items that would then be sure, if they were like these."""
        confidence, is_right = self._may_be_sure
        is_open = self.data.is_open
        others = self.predictions.confidence[is_open & ~(self.predictions.novelty >= NOVEL)]
        sure_now = np.sum(others >= self.threshold(promise))
        fewest = math.ceil(min(fewest_checks(promise) / max(len(confidence), 1), 1000))
        for times in sorted({*LARGER, max(fewest, LARGER[0])}):
            more = (times - 1) * len(self.positions)
            sure = np.sum(others >= by_check(confidence.repeat(times), is_right.repeat(times), promise))
            if 2 * more <= is_open.sum() and sure - sure_now >= WORTH_CHECKING * is_open.sum():
                return {"more_checks": more, "sure_after_more": float(sure / is_open.sum())}
        return {"more_checks": None, "sure_after_more": None}

    def _why_not_random(self) -> str:
        from scipy.stats import hypergeom, ks_2samp  # slow to import, and not needed to load a model

        predictions, is_open = self.predictions, self.data.is_open
        if not is_open.any():
            return ""
        sample = np.append(self.positions, self.data.skipped)
        own, others = predictions.confidence[sample], predictions.confidence[is_open]
        if ks_2samp(own, others, method="asymp").pvalue < NOT_RANDOM:
            return f"their median confidence is {np.median(own):.0%}, and the others' is {np.median(others):.0%}"
        drawn, left = (np.bincount(predictions.labels[at], minlength=len(self.classes)) for at in (sample, is_open))
        tails = hypergeom.sf(drawn - 1, len(own) + len(others), drawn + left, len(own))
        if tails.min() * len(tails) < NOT_RANDOM:
            at = tails.argmin()
            return (
                f"{drawn[at] / len(own):.0%} of them are guessed to be {self.classes[at]!r}, and "
                f"{left[at] / len(others):.0%} of the others"
            )
        return ""


def _measured(is_right: np.ndarray, skipped: int = 0) -> dict[str, Any]:
    """The interval allows for the `skipped` checks being all wrong, or all right."""
    right, drawn = int(is_right.sum()), len(is_right) + skipped
    interval = [wilson(right / drawn, drawn)[0], wilson((right + skipped) / drawn, drawn)[1]]
    return {"checked": len(is_right), "right": right, "accuracy": right / len(is_right), "interval": interval}
