"""Any number of K codes for each item. An item gets each code whose probability reaches that code's threshold."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from latentune.data import Dataset
from latentune.data.codes import NO_CODE, check_codes, code_key, joined, joining_in, means_no_code, sets_in
from latentune.io.readers.ticks import ticks_among, with_ticks, without_columns
from latentune.labelling.heads import FittedHead
from latentune.labelling.heads.stack.head import logistic
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT
from latentune.labelling.inference.f1 import best_thresholds, constant_f1, f1_in_words, f1_scores
from latentune.labelling.inference.intervals import wilson
from latentune.labelling.inference.shares import Checks, corrected, counts_of
from latentune.labelling.inference.sure import Thresholds, by_held_out
from latentune.labelling.label_errors import chance_of_wrong_set
from latentune.labelling.summary import NO_ESTIMATE, caveats_on_held_out, mostly_chosen, without_estimate
from latentune.labelling.targets.target import Sources, Summary, Target, Validation
from latentune.messages import LatentuneError, counted, notice, some_of, with_interval

#: The heading of a code's probability starts so.
PROBABILITY = "p_"
#: A smaller stratum joins the largest, so that all its labels can be held out.
SMALLEST_STRATUM = 3
#: From the log-odds of a set, if its codes were independent, to the calibrated ones: a bias and a slope.
UNCALIBRATED, STIFFNESS = (0.0, 1.0), 4.0
#: `sure` goes by a bias that is lower by this, over the root of the number of held-out labels.
CAUTION = 2.0
#: A fold's head has fewer labels, and no fold shows the codes that have no example. The intervals allow for that.
BIAS = 0.06
#: Within this distance of its threshold, in log-odds, a code is said to be in doubt.
NARROW = 1.0
#: The temperature of distillation.
SOFTENING = 2.0


class Multilabel(Target):
    """Its `classes` are the codes. Their `shares` are their mean probabilities among the items."""

    is_described: bool = False
    thresholds: tuple[float, ...] = ()
    shares: tuple[float, ...] = ()
    calibration: tuple[float, float] = UNCALIBRATED

    folds = 5
    reads_names = True
    known, cluster, noun = "labelled item", "about something that has no code", "code"
    unusable = dict.fromkeys(("support", "refine"), "this labeller gives several codes an item, and has no prototypes")

    @classmethod
    def suits(cls, data: Dataset, described: Collection[str]) -> bool:
        if data.codes or (data.sheet and not data.sheet.label_column and len(ticks_among(data, described)) > 1):
            return True
        if not (joining := joining_in(data.classes, described)):
            return False
        such = f"{data.name}: labels such as {joining.example[:80]!r}"
        if not joining.is_plain:
            raise LatentuneError(
                f"{such} may join several codes. If they do, add --target multilabel. If each is the name of one "
                "class, add --target class."
            )
        notice(f"{such} join several codes, so each code is learned. If each is one class, add --target class.")
        return True

    @classmethod
    def prepared(cls, data: Dataset, descriptions: Mapping[str, str]) -> Dataset:
        has_labels = len(data.labelled) or data.codings is not None or (data.sheet and any(data.sheet.labels))
        if not has_labels and (own := ticks_among(data, [*data.codes, *descriptions], by_rows_too=not data.codes)):
            data = with_ticks(data, own)
        data = replace(data, codes=(*data.codes, *(name for name in descriptions if name not in data.codes)))
        known = data.with_checks_as_labels()
        codes = cls.of(known).classes
        check_codes(known, codes)
        if leaks := ticks_among(data, codes):
            notice(f"{data.name}: nothing is predicted from {some_of(leaks, 10)}, which tick the codes themselves.")
        return without_columns(data, leaks)

    @classmethod
    def of(cls, data: Dataset, described: Collection[str] = ()) -> Self:
        listed = [name for name in (*data.codes, *described) if not means_no_code(name)]
        sets = sets_in([*data.label_names[data.labelled].tolist(), *listed], listed)
        return cls(tuple(sorted(frozenset().union(*sets))), is_described=bool(described))

    def as_later(self, data: Dataset) -> Dataset:
        """The known codes keep their spelling, and name the tick columns."""
        known = set(map(code_key, self.classes))
        return replace(data, codes=(*self.classes, *(name for name in data.codes if code_key(name) not in known)))

    def spelling(self, name: str) -> str:
        return code_key(name)

    def lack(self, data: Dataset) -> str:
        found = len(set(sets_in(data.classes, self.classes)))
        if found > 1 or self.is_described:
            return ""
        return f"has {counted(found, 'set')} of codes, but at least 2 different ones need an example"

    def written(self, labels: Sequence[str]) -> Sequence[str]:
        return list(map(joined, sets_in(labels, self.classes)))

    def amounts(self, examples: Dataset) -> pd.DataFrame:
        """The codes that this lacks come last. An item with no label has no code."""
        sets = sets_in(examples.classes, self.classes)
        codes = pd.Index([*self.classes, *sorted(frozenset().union(*sets) - set(self.classes))], dtype=object)
        members = np.zeros((len(sets) + 1, len(codes)), bool)
        for row, own in zip(members, sets, strict=False):
            row[list(map(codes.get_loc, own))] = True
        return pd.DataFrame(members[examples.labels], columns=codes)

    def strata(self, examples: Dataset) -> np.ndarray:
        """By each item's commonest code."""
        members = self.amounts(examples).to_numpy()
        strata = np.column_stack([np.full(len(members), 0.5), members * members.sum(0)]).argmax(1)
        sizes = np.bincount(strata)
        return np.unique(np.where(sizes[strata] < SMALLEST_STRATUM, sizes.argmax(), strata), return_inverse=True)[1]

    def validated(self, head: type[FittedHead], sources: Sources) -> "ValidatedCodes":
        training, examples, start, *_ = sources
        truth = torch.tensor(self.amounts(examples).to_numpy())
        anchors = {start.features: start.anchors} if start else {}
        logits = head.cross_validate(replace(training, targets=truth.float(), anchors=anchors))
        typical = training.typical(logits.of_items, logits.of_held_out).sigmoid()
        thresholds, shares = best_thresholds(typical.numpy()).round(3), typical.mean(0).double().numpy().round(4)
        target = replace(self, thresholds=tuple(thresholds.tolist()), shares=tuple(shares.tolist()))
        of_held_out, truth = logits.of_held_out.sigmoid(), truth[training.held_out]
        guesses = target.guesses(of_held_out)
        odds, is_right = target.log_odds(of_held_out, guesses), (guesses == truth).all(1)
        values = torch.stack([torch.ones_like(odds), odds], 1)
        bias, slope = logistic(values, is_right, torch.tensor(UNCALIBRATED), STIFFNESS).tolist()
        target = replace(target, calibration=(bias, max(slope, 0.1)))
        if start and self.is_described and len(examples) < FEWEST_HELD_OUT:  # novelty is then measured from these too
            training = start.added_to(training, np.zeros(len(self.classes), int))
        of_items = target.outputs(logits.of_items, training.items.is_blank)
        return ValidatedCodes(target, logits.head, 1.0, training, of_items, of_held_out, examples, truth)

    def outputs(self, logits: Tensor, is_blank: Tensor) -> Tensor:
        return torch.where(is_blank[:, None], torch.tensor(self.shares), logits.sigmoid())

    def discounted(self, outputs: Tensor, kept: Tensor) -> Tensor:
        return kept[:, None] * outputs + (1 - kept[:, None]) * torch.tensor(self.shares)

    def guesses(self, outputs: Tensor) -> Tensor:
        """(n, K)."""
        return outputs >= torch.tensor(self.thresholds)

    def log_odds(self, outputs: Tensor, sets: Tensor) -> Tensor:
        """(n,), that each of these `sets` (n, K) is wholly right."""
        bias, slope = self.calibration
        return bias + slope * torch.where(sets, outputs, 1 - outputs).double().prod(1).logit(1e-9)

    def predictions(self, outputs: Tensor, data: Dataset) -> pd.DataFrame:
        """`suggested` is the set that we would give. Where that is the label, it differs by the most doubtful code."""
        amounts, count = torch.tensor(self.amounts(data).to_numpy()), len(self.classes)
        is_given = torch.tensor(data.labels >= 0) & ~amounts[:, count:].any(1)
        guesses = self.guesses(outputs)
        sets = torch.where(is_given[:, None], amounts[:, :count], guesses)
        margins = (outputs.logit(1e-6) - torch.tensor(self.thresholds).logit()).abs()
        least, nearest = margins.min(1)
        is_ours = (sets == guesses).all(1)
        others = guesses ^ (is_ours[:, None] & (nearest[:, None] == torch.arange(count)))
        columns = {
            "label": self._written(sets),
            "confidence": self.log_odds(outputs, sets).sigmoid().numpy(),
            "suggested": self._written(others),
            "doubt": (-margins.square() / 2).exp().sum(1).double().square().numpy() + 1e-9,
            "error": chance_of_wrong_set(outputs.numpy(), sets.numpy()) * ~is_ours.numpy(),
            "in_doubt": np.where(least < NARROW, np.array(self.classes, object)[nearest.numpy()], ""),
        }
        probabilities = pd.DataFrame(outputs.numpy(), columns=[PROBABILITY + code for code in self.classes])
        return pd.concat([pd.DataFrame(columns), probabilities], axis=1)

    def _written(self, sets: Tensor) -> pd.Series:
        codes = np.array(self.classes, object)
        return pd.Series([joined(codes[own]) for own in sets.numpy()], dtype=object)

    def assessment(
        self, data: Dataset, predictions: pd.DataFrame, threshold: float, judges_given: bool = True
    ) -> pd.DataFrame:
        """With each code's probability at the right."""
        probabilities = predictions[[PROBABILITY + code for code in self.classes]].astype(float).round(4)
        return pd.concat([super().assessment(data, predictions, threshold, judges_given), probabilities], axis=1)

    def reasons(self, predictions: pd.DataFrame) -> list[str]:
        codes = predictions["in_doubt"]
        return [f"may or may not be {code}" if code else "typical of a part with few labels" for code in codes]

    def measured(self, predictions: pd.DataFrame, checks: Dataset) -> Summary:
        truth = self.amounts(checks)
        guesses = self.amounts(checks.with_labels(predictions["label"].to_numpy()))
        guesses = guesses.reindex(columns=truth.columns, fill_value=False)
        scores = f1_scores(truth.to_numpy(), guesses.to_numpy(), list(truth), np.arange(len(truth)))
        return scores | {"by_class": {}, "other_classes": list(truth)[len(self.classes) :]}

    def totals(self, expected: np.ndarray, own: Checks, everyone: Checks, unknown: float) -> np.ndarray:
        return counts_of(corrected(expected.mean(0), own, everyone).clip(0, 1), expected, own, everyone, unknown)

    def imitation_loss(self, student: Tensor, teacher: Tensor, items: int) -> Tensor:
        wanted = (teacher / SOFTENING).sigmoid()
        return SOFTENING**2 * binary_cross_entropy_with_logits(student / SOFTENING, wanted) * student.shape[1]

    def agreement(self, student: Tensor, teacher: Tensor) -> float:
        return float((self.guesses(student) == self.guesses(teacher)).all(1).float().mean())

    @staticmethod
    def sources_in_words(summary: Summary, example: str) -> str:
        examples, codes = counted(summary["examples"], example), counted(summary["classes"], "code")
        if not summary["by_names"]:
            return f"{examples} of {codes}"
        return f"the names of {codes}" + f" and {examples}" * bool(summary["examples"])

    @staticmethod
    def estimate_in_words(summary: Summary) -> list[str]:
        if summary["estimated_accuracy"] is None:
            return []
        exact = with_interval(summary["estimated_accuracy"], summary["accuracy_interval"])
        lines = [
            f"Estimated by cross-validation on {summary['held_out']:,} of your labels, the whole set of codes is right "
            f"for {exact}.",
            *f1_in_words(summary, "Estimated"),
        ]
        if not mostly_chosen(summary["chosen"], summary["held_out"]):
            lines.insert(2, f"Giving every item the same codes gets a micro-F1 of {summary['baseline_f1']:.0%}.")
        return lines

    @staticmethod
    def check_in_words(summary: Summary) -> list[str]:
        check = summary["check"]
        lines = [
            f"Of {counted(check['checked'], 'item')} that you checked at random, {check['right']:,} had been given "
            f"exactly the right codes: {with_interval(check['accuracy'], check['interval'])}. None of those labels "
            "was trained on.",
            *f1_in_words(check, "Measured"),
        ]
        if others := check["other_classes"]:
            lines.append(f"The checks found codes with no example, which count as missed: {some_of(others)}.")
        return lines


@dataclass(frozen=True, eq=False)
class ValidatedCodes(Validation):
    """The `truth` (h, K) is of the held-out `examples`."""

    target: Multilabel
    examples: Dataset
    truth: Tensor

    def thresholds(self, is_usual: np.ndarray) -> Thresholds:
        target, held = self.target, len(self.truth)
        typical = self.training.typical(self.of_items, self.of_held_out)[is_usual]
        odds = target.log_odds(typical, target.guesses(typical))
        cautious = odds - CAUTION / max(held * self.training.independence, 1) ** 0.5
        guesses = target.guesses(self.of_held_out)
        is_right = (guesses == self.truth).all(1)[target.log_odds(self.of_held_out, guesses).argsort(descending=True)]
        is_right = is_right[: held if held >= FEWEST_HELD_OUT else 0]
        return by_held_out(odds.sigmoid().numpy(), cautious.sigmoid().numpy(), is_right.numpy())

    def summary(self) -> Summary:
        target, training, truth = self.target, self.training, self.truth.numpy()
        own: Summary = NO_ESTIMATE | {"thresholds": dict(zip(target.classes, target.thresholds, strict=True))}
        if len(training.labels) > len(self.examples):
            own |= {"columns": [], "leaks": []}
        if len(truth) < FEWEST_HELD_OUT:
            scores = f1_scores(truth[:0], truth[:0], list(target.classes), np.arange(0)) | {"baseline_f1": None}
            return own | scores | without_estimate(training, f"{FEWEST_HELD_OUT} that can be held out", "F1")
        held, guesses = training.held_out, target.guesses(self.of_held_out).numpy()
        scores = f1_scores(truth, guesses, list(target.classes), training.replicates[held], BIAS)
        exact, chosen = float((truth == guesses).all(1).mean()), int(training.is_chosen[held].sum())
        baseline, lowest = constant_f1(truth), (scores["micro_f1_interval"] or [0])[0]
        caveats = caveats_on_held_out(
            training, self.examples, lowest <= baseline and not mostly_chosen(chosen, len(held))
        )
        if truth.any(1).all():
            caveats.append(
                f"No example has the label '{NO_CODE}'. Write it where no code applies: an empty cell is not looked at."
            )
        low, high = wilson(exact, training.independence * training.worth.sum())
        estimate = {
            "held_out": len(held),
            "chosen": chosen,
            "estimated_accuracy": exact,
            "accuracy_interval": [max(low - BIAS * (1 - exact), 0.0), min(high + BIAS * (1 - exact), 1.0)],
            "baseline_f1": baseline,
        }
        return own | scores | estimate | {"caveats": caveats}
