"""A number for each item, with an interval that holds 90% of the true values."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from scipy.special import bdtrc
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from latentune.data import Dataset
from latentune.data.coders import are_close, majority
from latentune.data.measurements import Notation, counts_in, verdict_for
from latentune.data.sampling import replicate_sets
from latentune.data.scaling import FARTHEST
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import FittedHead
from latentune.labelling.heads.regression.head import surprise
from latentune.labelling.inference.errors import COVERAGE, conformal_multiple, error_sizes, mean_error_interval
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT
from latentune.labelling.inference.intervals import measured_share
from latentune.labelling.inference.randomness import differ
from latentune.labelling.inference.shares import Checks, power
from latentune.labelling.label_errors import chance_of_slip
from latentune.labelling.shift import Shift
from latentune.labelling.summary import NO_ESTIMATE, caveats_on_held_out, mostly_chosen, without_estimate
from latentune.labelling.targets.target import Sources, Summary, Target, Validation
from latentune.labelling.warp import Warp
from latentune.messages import LatentuneError, counted, notice, some_of, with_interval

MEAN = "mean"
#: Half of a normal distribution's 90% interval, in deviations.
NORMAL = 1.645
#: The knees of the warps that are tried, and the log evidence for one label that each must gain. Ties flatter a log.
HANDICAPS = {None: 0.0, 1.0: 0.05, 0.125: 0.15}
MOST_STRATA, LABELS_A_STRATUM = 4, 4
#: Intervals are widened if as many misses as a check found would be rarer than this.
TOO_NARROW = 0.05
#: A result is rounded to a power of ten, of which so many fit in its interval.
STEPS = 30
#: A student agrees with its teacher within this share of the interval's width.
NEARLY = 0.125
#: A student's error counts in its teacher's deviations, plus this. Else the surest items would drown the rest.
PRECISE_ENOUGH = 0.1
#: A head's results have seven digits, so the labels must differ by this share of their size.
LEAST_RANGE = 1e-5
UNCALIBRATED = "So `low` and `high` are only a guess, and may hold far fewer than 90% of the true values."


class Numbers(Target):
    """A head gives the mean and the log deviation on the scale of the `warp`. An interval is a `multiple` of that."""

    notation: Notation
    warp: Warp = Warp()
    multiple: float = NORMAL
    is_never_negative: bool = False

    answer = ("label", "low", "high")
    alternative = "predicted"
    output_name = "numbers"
    usual_status = "estimated"
    folds = 10
    quality, known, cluster, noun = "error", "labelled item", "a kind that has no label", "kind"
    agreeing = ("Two numbers agree if they are close beside the spread of all the labels, and their mean is used.",)
    is_signed = needs_precision = True
    unusable: ClassVar = {
        "sure": "a number is never sure, and has an interval instead",
        "into": "the labels are numbers, so there are no classes to make folders for",
        **dict.fromkeys(("classes", "refine"), "the labels are numbers, and not classes"),
        "support": "this model predicts a number. To learn from more labels, run `label` with it as -m",
    }

    @classmethod
    def suits(cls, data: Dataset, described: Collection[str]) -> bool:
        verdict, such = verdict_for(data), f"labels such as {some_of(data.classes, 3)}"
        if verdict == "unclear":
            raise LatentuneError(
                f"{data.name}: {such} may be measurements, or the names of classes. Say which, with --target number or "
                "--target class."
            )
        if verdict == "codes":
            notice(f"Reading {such} as classes. If they are measurements, add --target number.")
        if verdict == "measurements":
            notice(f"Reading {such} as numbers to predict. If they are classes, add --target class.")
        return verdict == "measurements"

    @classmethod
    def prepared(cls, data: Dataset, descriptions: Mapping[str, str]) -> Dataset:
        values = cls.of(data).notation.checked(data)
        if len(values) and 0 < np.ptp(values) < LEAST_RANGE * abs(values).max():
            raise LatentuneError(
                f"{data.name}: the labels run only from {values.min():.15g} to {values.max():.15g}, and predictions "
                "have too few digits to tell those apart. Subtract one round number from all of them."
            )
        return data

    @classmethod
    def of(cls, data: Dataset, described: Collection[str] = ()) -> Self:
        data = data if data.classes else data.with_checks_as_labels()
        counts = Counter(counts_in(data)) + Counter(() if data.codings is None else data.codings[data.codings != ""])
        notation = Notation.fit(counts, "," if data.has_decimal_commas else ".")
        notation.values(data)
        return cls((), notation)

    def for_more(self, data: Dataset, described: Collection[str]) -> Self:
        return self

    def as_later(self, data: Dataset) -> Dataset:
        self.notation.checked(data)
        return data

    def lack(self, data: Dataset) -> str:
        count = len({*self.written(data.classes)})
        return f"has {counted(count, 'labelled value')}, but at least 2 must differ" if count < 2 else ""

    def written(self, labels: Sequence[str]) -> Sequence[float]:
        return list(map(self.notation.value, labels))

    def typed(self, written: Any) -> str:
        return self.notation.text(written)

    def agreed(self, codings: np.ndarray) -> np.ndarray:
        """The mean of those that are close."""
        values = pd.DataFrame(self._meanings(codings).astype(float))
        means = values.where(majority(codings, self._alike(codings))).mean(axis=1)
        return means.map(self.typed, na_action="ignore").astype(object).fillna("").to_numpy()

    def _alike(self, codings: np.ndarray) -> np.ndarray:
        return are_close(self._meanings(codings).astype(float))

    def amounts(self, examples: Dataset) -> pd.DataFrame:
        return pd.DataFrame({MEAN: self.notation.values(examples)})

    def strata(self, examples: Dataset) -> np.ndarray:
        """Ranges with equally many labels. Each has several groups, so that any group can be held out."""
        values = self.notation.values(examples)
        count = min((replicate_sets(len(values), examples.groups).max() + 1) // LABELS_A_STRATUM, MOST_STRATA)
        ranks = pd.Series(values).rank().to_numpy() - 0.5
        return np.unique(ranks * count // len(values), return_inverse=True)[1]

    def validated(self, head: type[FittedHead], sources: Sources) -> "ValidatedNumbers":
        values = self.notation.values(sources.examples)
        warp, training = _warped(sources.training, values)
        fitted = head.cross_validate(training)
        means, deviations = fitted.of_held_out[:, 0], fitted.of_held_out[:, 1].exp()
        errors = warp.forward(torch.tensor(values[training.held_out])) - means
        multiple = conformal_multiple((errors.abs() / deviations).numpy())
        target = replace(self, warp=warp, multiple=multiple, is_never_negative=bool(values.min() >= 0))
        of_items = target.outputs(fitted.of_items, training.items.is_blank)
        of_held_out = target.outputs(fitted.of_held_out, training.examples.is_blank[training.held_out])
        return ValidatedNumbers(target, fitted.head, 1.0, training, of_items, of_held_out, sources.examples, values)

    @property
    def headings(self) -> tuple[str, ...]:
        return self.answer

    def outputs(self, logits: Tensor, is_blank: Tensor) -> Tensor:
        """The expected value, `low` and `high`. A row with no values gets the labels' own middle and spread."""
        middle = torch.where(is_blank[:, None], 0.0, logits[:, :1])
        reach = self.multiple * logits[:, 1:].clamp(max=5).exp()
        reach = torch.where(is_blank[:, None], max(self.multiple, NORMAL), reach)
        if self.is_never_negative:
            middle = middle.maximum(self.warp.forward(torch.zeros_like(middle)))
        steps = torch.tensor([-1, -1 / NORMAL, 1 / NORMAL, 1])
        low, below, above, high = self.warp.inverse(middle + reach * steps).unbind(1)
        return torch.stack([(below + above) / 2, low, high], 1).clamp(min=self._least)

    def discounted(self, outputs: Tensor, kept: Tensor) -> Tensor:
        """The share of the labels' variance that the empty cells would have explained is added to the interval's."""
        scores = self.warp.forward(outputs)
        middle = scores[:, :1]
        reaches = ((scores - middle).square() + NORMAL**2 * (1 - kept[:, None].square())).sqrt()
        return torch.where(kept[:, None] < 1, self._values(middle + reaches * torch.tensor([0.0, -1, 1])), outputs)

    @property
    def _least(self) -> float:
        return 0.0 if self.is_never_negative else float(np.finfo("f4").min)

    def _values(self, scores: Tensor) -> Tensor:
        return self.warp.inverse(scores).clamp(min=self._least)

    def _scores(self, values: np.ndarray | pd.DataFrame) -> np.ndarray:
        return self.warp.forward(torch.tensor(np.array(values, float))).numpy()

    def expected(self, outputs: Tensor) -> pd.DataFrame:
        return pd.DataFrame({MEAN: outputs[:, 0].numpy()})

    def predictions(self, outputs: Tensor, data: Dataset) -> pd.DataFrame:
        exact, given = outputs.double().numpy(), self.notation.values(data)
        predicted, low, high = _rounded(*exact.T)
        middle, lowest, highest = self._scores(exact).T
        columns = {
            "label": np.where(np.isnan(given), predicted, given),
            "low": low,
            "high": high,
            "confidence": np.nan,
            "suggested": predicted,
            "doubt": np.square((exact[:, 2] - exact[:, 1]) / self.warp.knee) + 1e-12,
            "error": chance_of_slip(self._scores(given), middle, np.maximum(highest - middle, middle - lowest)),
        }
        return pd.DataFrame(columns)

    def reasons(self, predictions: pd.DataFrame) -> list[str]:
        ends = zip(predictions["low"], predictions["high"], strict=True)
        return [f"could be from {low:.12g} to {high:.12g}" for low, high in ends]

    def places(self, outputs: Tensor) -> Tensor:
        return self.warp.forward(outputs[:, :1])

    def after_check(self, predictions: pd.DataFrame, data: Dataset) -> pd.DataFrame:
        checks = data.with_checks_as_labels().subset(data.is_checked)
        widening = self._widening(predictions[data.is_checked], checks)
        if widening == 1:
            return predictions
        scores = self._scores(predictions[["suggested", "low", "high"]])
        ends = self._values(torch.tensor(scores[:, :1] + widening * (scores[:, 1:] - scores[:, :1]))).numpy()
        _, low, high = _rounded(predictions["suggested"].to_numpy(), *ends.T)
        return predictions.assign(
            low=predictions["low"].mask(data.is_open, low), high=predictions["high"].mask(data.is_open, high)
        )

    def _widening(self, predictions: pd.DataFrame, checks: Dataset) -> float:
        """The factor on the intervals that would hold 90% of the `checks`, if they show that one is needed."""
        misses = np.sum(~self.are_right(predictions, checks))
        if not misses or bdtrc(misses - 1, len(checks), 1 - COVERAGE) >= TOO_NARROW:
            return 1.0
        middle, low, high = self._scores(predictions[["suggested", "low", "high"]]).T
        errors = self._scores(self.notation.values(checks)) - middle
        reaches = np.where((errors < 0) & (low < middle), middle - low, high - middle)
        return max(conformal_multiple(abs(errors) / reaches.clip(min=1e-9)), 1.0)

    def are_right(self, predictions: pd.DataFrame, checks: Dataset) -> np.ndarray:
        """Whether the interval holds the true value."""
        truth = self.notation.values(checks)
        return (predictions["low"].to_numpy() <= truth) & (truth <= predictions["high"].to_numpy())

    def measured(self, predictions: pd.DataFrame, checks: Dataset) -> Summary:
        held = measured_share(self.are_right(predictions, checks))
        return {
            **dict.fromkeys(("right", "accuracy", "interval")),
            **error_sizes(self.notation.values(checks), predictions["suggested"].to_numpy()),
            "unit": self.notation.unit,
            "coverage": held["accuracy"],
            "coverage_interval": held["interval"],
            "widened": self._widening(predictions, checks),
        }

    def unlike(self, sample: pd.DataFrame, others: pd.DataFrame) -> str:
        for what, column in (("predictions", "suggested"), ("intervals", "doubt")):
            if differ(sample[column], others[column]):
                return f"their {what} are not spread as the others' are"
        return ""

    def totals(self, expected: np.ndarray, own: Checks, everyone: Checks, unknown: float) -> np.ndarray:
        """The `unknown` share of the items may have any value from the lowest that was checked to the highest."""
        weight = power(everyone)
        errors, all_errors = own.errors(weight)[:, 0], everyone.errors(weight)[:, 0]
        guessed = weight * expected.mean()
        ends = guessed + np.array(mean_error_interval(errors, all_errors, len(expected)))
        mean = guessed + np.append(errors, all_errors.mean()).mean()
        ends = (1 - unknown) * ends + unknown * np.array([everyone.truth.min(), everyone.truth.max()])
        least = self._least if everyone.truth.min() >= 0 else -math.inf
        return len(expected) * np.array([[mean, np.minimum(ends[0], mean), np.maximum(ends[1], mean)]]).clip(min=least)

    def imitation_loss(self, student: Tensor, teacher: Tensor, items: int) -> Tensor:
        """The student's deviation also takes in its own error, so that its intervals hold as many values."""
        errors, deviations = (student[:, 0] - teacher[:, 0]).abs(), teacher[:, 1].exp()
        wanted = deviations.hypot(errors.detach()).log()
        return (errors / (deviations + PRECISE_ENOUGH)).mean() + smooth_l1_loss(student[:, 1], wanted)

    def agreement(self, student: Tensor, teacher: Tensor) -> float:
        return float(((student - teacher)[:, 0].abs() <= NEARLY * (teacher[:, 2] - teacher[:, 1])).float().mean())

    @staticmethod
    def sources_in_words(summary: Summary, example: str) -> str:
        unit = f", in {unit}" if (unit := summary["unit"]) else ""
        return f"{counted(summary['examples'], example)} of a number{unit}"

    @staticmethod
    def amount_in_words(mean: float) -> str:
        return np.format_float_positional(mean, 3, fractional=False, trim="-")

    @staticmethod
    def estimate_in_words(summary: Summary) -> list[str]:
        if summary["rmse"] is None:
            return []
        return [
            f"Estimated error, by cross-validation on {summary['held_out']:,} of your labels: {_in_words(summary)}",
            "`low` to `high` should hold 90% of the true values, as such intervals did for your held-out labels.",
        ]

    @staticmethod
    def check_in_words(summary: Summary) -> list[str]:
        check = summary["check"]
        held = f"The 90% intervals held {with_interval(check['coverage'], check['coverage_interval'])} of them."
        if check["widened"] > 1:
            held += f" That is too few, so the other items' intervals were made {check['widened']:.1f} times as wide."
        return [
            f"Measured error, on {counted(check['checked'], 'item')} that you checked at random: {_in_words(check)}",
            held,
        ]


def _in_words(sizes: Summary) -> str:
    rmse, low, high, mae, baseline = (
        np.format_float_positional(each, 3, fractional=False, trim="-")
        for each in (sizes["rmse"], *sizes["rmse_interval"], sizes["mae"], sizes["baseline_rmse"])
    )
    unit = f" {sizes['unit']}".rstrip()
    words = f"RMSE {rmse}{unit} (95% interval {low} to {high}), MAE {mae}{unit}"
    if sizes["r2"] is None:
        return f"{words}."
    return f"{words}, R² {sizes['r2']:.2f}. Always guessing the mean gets an RMSE of {baseline}{unit}."


def _rounded(predicted: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each is (n,). The interval only grows."""
    powers = np.floor(np.log10(np.maximum((high - low) / STEPS, 1e-7 * abs(predicted)).clip(min=1e-40)))
    up, down = 10 ** (-powers).clip(min=0), 10 ** powers.clip(min=0)  # both whole, so that 0.3 comes out as 0.3
    pairs = ((np.round, predicted), (np.floor, low), (np.ceil, high))
    return tuple(rounding(values * up / down) * down / up + 0.0 for rounding, values in pairs)


def _warped(training: TrainingSet, values: np.ndarray) -> tuple[Warp, TrainingSet]:
    """The warp under which the labels' `values` (n,) are likeliest, and the training set with its targets."""
    given, tried = torch.tensor(values), []
    for knee, handicap in HANDICAPS.items():
        warp = Warp.fit(values, knee)
        own = replace(training, targets=warp.forward(given).clamp(-FARTHEST, FARTHEST).float()[:, None])
        tried.append((surprise(own) - float(warp.log_slopes(given).mean()) + handicap, warp, own))
    return min(tried, key=lambda each: each[0])[1:]


@dataclass(frozen=True, eq=False)
class ValidatedNumbers(Validation):
    target: Numbers
    examples: Dataset
    values: np.ndarray

    def shift(self) -> Shift:
        """The head's own deviation grows with novelty."""
        return replace(super().shift(), novelty_loss=0.0)

    def summary(self) -> Summary:
        training, held = self.training, self.training.held_out
        about = dict.fromkeys(("rmse", "rmse_interval", "mae", "r2", "baseline_rmse")) | {
            "unit": self.target.notation.unit
        }
        if len(held) < FEWEST_HELD_OUT:
            summary = without_estimate(training, str(FEWEST_HELD_OUT), self.target.quality)
            return summary | about | {"caveats": [*summary["caveats"], UNCALIBRATED]}
        truth, predicted = self.values[held], self.of_held_out[:, 0].double().numpy()
        chosen = int(training.is_chosen[held].sum())
        ranks = pd.DataFrame({"truth": truth, "predicted": predicted}).corr("spearman").iloc[0, 1]
        beats_guessing = ranks * math.sqrt(training.independence * len(held)) > 2
        caveats = caveats_on_held_out(training, self.examples, not (beats_guessing or mostly_chosen(chosen, len(held))))
        found = {"held_out": len(held), "chosen": chosen, **error_sizes(truth, predicted), "caveats": caveats}
        return NO_ESTIMATE | about | found
