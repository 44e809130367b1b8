"""One of K classes for each item."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, multi_margin_loss

from latentune.data import Dataset
from latentune.data.dataset import respelt
from latentune.data.labels import check_classes
from latentune.distributions.classes import softmax
from latentune.labelling.calibration import Calibration, calibrated, modest, temperature_for
from latentune.labelling.heads import CrossValidated, FittedHead
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT, beats_guessing, nearest
from latentune.labelling.inference.intervals import measured_share, wilson
from latentune.labelling.inference.shares import Checks, corrected, counts_of
from latentune.labelling.inference.sure import Thresholds, by_held_out
from latentune.labelling.label_errors import chance_of_error
from latentune.labelling.novelty import Novelty, only_far_out
from latentune.labelling.summary import NO_ESTIMATE, caveats_on_held_out, mostly_chosen, without_estimate
from latentune.labelling.targets.target import Sources, Summary, Target, Validation, named
from latentune.labelling.updates import LastValidation
from latentune.messages import counted, some_of, with_interval

FEWEST_FOR_A_CLASS = 5
CLASSES_NAMED = 3
#: Below this margin, an item is said to lie between two classes.
NARROW = 0.5
#: A flatter teacher's logits are scaled up to this mean lead of the best class. The temperature undoes it.
LEAST_LEAD = 2.0
#: On the items, the teacher's class must lead by this. Cross-entropy on hard labels would spoil the calibration.
MARGIN = 0.2
#: The temperature of distillation. Above 1 the unlikely classes teach too, which counts where there are many.
SOFTENING = 2.5
BY_NAMES_ALONE = (
    "The guesses rest on the classes' names, so there is no estimate of accuracy, and the confidences only rank the "
    f"items. An estimate needs an example of each common class, and {FEWEST_HELD_OUT} labels in classes that have two "
    "or more."
)


def uncertainty(margins: np.ndarray) -> np.ndarray:
    """(n,), from the `margins` (n,) between the two likeliest classes."""
    return np.square(1 - margins.astype(float)) + 1e-9


class Classes(Target):
    @classmethod
    def suits(cls, data: Dataset, described: Collection[str]) -> bool:
        return True

    @classmethod
    def prepared(cls, data: Dataset, descriptions: Mapping[str, str]) -> Dataset:
        check_classes(data)
        return data.with_checks_spelt_as(cls.of(data, descriptions).classes) if descriptions else data

    @classmethod
    def of(cls, data: Dataset, described: Collection[str] = ()) -> Self:
        """A name that differs from one of the data's labels only in its case or spelling is that label."""
        return cls(tuple(sorted({*data.classes, *respelt(np.array(list(described), object), data.classes)})))

    def lack(self, data: Dataset) -> str:
        found = counted(len(data.classes), "labelled class", "labelled classes")
        return f"has {found}, but at least 2 classes need labels" if len(self.classes) < 2 else ""

    def written(self, labels: Sequence[str]) -> Sequence[str]:
        return labels

    def amounts(self, examples: Dataset) -> pd.DataFrame:
        return pd.DataFrame(examples.labels[:, None] == np.arange(len(examples.classes)), columns=examples.classes)

    def strata(self, examples: Dataset) -> np.ndarray:
        """-1 stands for no label, and for a class that this lacks."""
        numbers = {name: number for number, name in enumerate(self.classes)}
        return np.array([*(numbers.get(name, -1) for name in examples.classes), -1])[examples.labels]

    def validated(self, head: type[FittedHead], sources: Sources) -> "ValidatedClasses":
        training, examples, start, in_doubt, last = sources
        counts = np.bincount(training.labels, minlength=len(self.classes))
        training = start.added_to(training, counts) if start else training
        has_evidence = not start or start.is_validated(training, counts)
        logits = last.extended(training, examples) if last else None
        if logits is None:
            logits = head.cross_validate(training)
            last = None if start else LastValidation(logits, examples, training.held_out)
        logits = start.joined(logits, training, counts) if start else logits
        calibration = calibrated(training, logits, in_doubt)
        calibration = calibration if has_evidence else modest(calibration, logits.of_items)
        temperature = calibration.temperature
        of_items = self.outputs(logits.of_items / temperature, training.items.is_blank)
        of_held_out = (logits.of_held_out / temperature).softmax(1)
        examples = replace(examples, labels=self.strata(examples), classes=self.classes)
        fitted = (logits.head, temperature, training, of_items, of_held_out)
        return ValidatedClasses(self, *fitted, logits, calibration, examples, has_evidence, last=last)

    def outputs(self, logits: Tensor, is_blank: Tensor) -> Tensor:
        """A row with no values gets no preference."""
        return softmax(torch.where(is_blank[:, None], 0.0, logits)).contiguous()

    def discounted(self, outputs: Tensor, kept: Tensor) -> Tensor:
        return kept[:, None] * outputs + (1 - kept[:, None]) / outputs.shape[1]

    def memberships(self, outputs: Tensor) -> Tensor:
        return outputs

    def predictions(self, outputs: Tensor, data: Dataset) -> pd.DataFrame:
        table, given = outputs.numpy().copy(), self.strata(data)
        rows = np.arange(len(table))
        labels = np.where(given < 0, table.argmax(1), given)
        confidence = table[rows, labels]
        table[rows, labels] = -1
        columns = {
            "label": named(self.classes, labels),
            "confidence": confidence,
            "suggested": named(self.classes, table.argmax(1)),
            "doubt": uncertainty(confidence - table.max(1)),
            "error": chance_of_error(confidence, len(self.classes)),
        }
        return pd.DataFrame(columns)

    def reasons(self, predictions: pd.DataFrame) -> list[str]:
        return [
            f"could also be {other}" if doubt > (1 - NARROW) ** 2 else "typical of a part with few labels"
            for other, doubt in zip(predictions["suggested"], predictions["doubt"], strict=True)
        ]

    def measured(self, predictions: pd.DataFrame, checks: Dataset) -> Summary:
        outcomes = pd.Series(self.are_right(predictions, checks)).groupby(checks.label_names.astype(object))
        return {
            "by_class": {
                name: measured_share(own.to_numpy()) for name, own in outcomes if len(own) >= FEWEST_FOR_A_CLASS
            },
            "other_classes": sorted(set(checks.classes) - set(self.classes)),
        }

    def totals(self, expected: np.ndarray, own: Checks, everyone: Checks, unknown: float) -> np.ndarray:
        shares = corrected(expected.mean(0), own, everyone).clip(min=1e-12)
        return counts_of(shares / shares.sum(), expected, own, everyone, unknown)

    def gain(self, logits: Tensor) -> float:
        lead = -float(_floored(logits).topk(2).values.diff().mean())
        return max(LEAST_LEAD / (lead + 1e-4), 1.0)

    def imitation_loss(self, student: Tensor, teacher: Tensor, items: int) -> Tensor:
        wanted = (_floored(teacher) / SOFTENING).softmax(1)
        hinge = student.shape[1] * multi_margin_loss(student[:items], wanted[:items].argmax(1), margin=MARGIN)
        return SOFTENING**2 * cross_entropy(student / SOFTENING, wanted) + hinge / 2

    def student_temperature(self, student: Tensor, teacher: Tensor) -> float:
        return temperature_for(student, float(teacher.softmax(1).amax(1).mean()))

    def agreement(self, student: Tensor, teacher: Tensor) -> float:
        return float((student.argmax(1) == teacher.argmax(1)).float().mean())

    @staticmethod
    def sources_in_words(summary: Summary, example: str) -> str:
        examples, classes = counted(summary["examples"], example), f"{summary['classes']:,} classes"
        if not summary.get("by_names"):
            return f"{examples} of {classes}"
        return f"the names of {classes}" + f" and {examples}" * bool(summary["examples"])

    @staticmethod
    def estimate_in_words(summary: Summary) -> list[str]:
        if summary["estimated_accuracy"] is None:
            return []
        lines = [
            f"Estimated accuracy: {with_interval(summary['estimated_accuracy'], summary['accuracy_interval'])}, by "
            f"cross-validation on {summary['held_out']:,} of your labels. It covers only the known classes."
        ]
        if not mostly_chosen(summary["chosen"], summary["held_out"]):
            lines.append(
                "On the same labels, always guessing one class gets {baseline_accuracy:.0%}, and the nearest class "
                "average {centroid_accuracy:.0%}.".format(**summary)
            )
        return lines + _hardest(summary["by_class"], "held-out labels")

    @staticmethod
    def check_in_words(summary: Summary) -> list[str]:
        check = summary["check"]
        lines = [
            f"Measured accuracy: {with_interval(check['accuracy'], check['interval'])}. Of "
            f"{counted(check['checked'], 'item')} that you checked at random, {check['right']:,} had been guessed "
            "right. None of those labels was trained on.",
            *_hardest(check["by_class"], "checked items"),
        ]
        if others := check["other_classes"]:
            lines.append(f"The checks found classes with no example, which count as errors: {some_of(others)}.")
        return lines


def _floored(logits: Tensor) -> Tensor:
    """Log-probabilities (n, K), in which a class that is ruled out pulls no harder than one that is very unlikely."""
    return logits.softmax(1).clamp(min=1e-9).log()


def _hardest(by_class: Summary, of_what: str) -> list[str]:
    missed = sorted((own["accuracy"], name, own["interval"]) for name, own in by_class.items() if own["accuracy"] < 1)
    each = [f"{name!r} ({recall:.0%}, from {low:.0%} to {high:.0%})" for recall, name, (low, high) in missed]
    hardest = ", ".join(each[:CLASSES_NAMED])
    return [f"The hardest classes, with the share of their {of_what} predicted right: {hardest}."] if missed else []


@dataclass(frozen=True, eq=False)
class ValidatedClasses(Validation):
    """From the classes' names, it `has_evidence` only once held-out `examples` can speak for the items."""

    logits: CrossValidated
    calibration: Calibration
    examples: Dataset
    has_evidence: bool

    def novelty(self, of_examples: Tensor) -> Novelty:
        novelty = Novelty.fit(self.training, self.of_items, of_examples, self.calibration.shares)
        return novelty if self.has_evidence else only_far_out(novelty)

    def thresholds(self, is_usual: np.ndarray) -> Thresholds:
        training = self.training
        logits = training.typical(self.logits.of_items, self.logits.of_held_out)[is_usual]
        temperatures = (self.temperature, self.calibration.cautious_temperature)
        confidence, cautious = (softmax(logits / each).amax(1).numpy() for each in temperatures)
        # Ranked at the usual temperature, since the calibrated one was fitted to these very labels.
        held_out = (self.logits.of_held_out / self.head.usual_temperature).softmax(1).max(1)
        is_right = (held_out.indices == training.labels[training.held_out])[held_out.values.argsort(descending=True)]
        return by_held_out(confidence, cautious, is_right.numpy()[: None if self.has_evidence else 0])

    def summary(self) -> Summary:
        training, examples, estimate = self.training, self.examples, self.calibration.estimate
        held = training.held_out
        if not self.has_evidence:
            return NO_ESTIMATE | {"caveats": [BY_NAMES_ALONE], "columns": [], "leaks": []}
        if len(held) < FEWEST_HELD_OUT:
            return without_estimate(training, f"{FEWEST_HELD_OUT} in classes that have two or more")
        probabilities, truth = self.of_held_out.numpy(), examples.labels[held]
        chosen, counts = int(training.is_chosen[held].sum()), np.bincount(truth)
        may_be_guessing = not (
            mostly_chosen(chosen, len(held)) or beats_guessing(probabilities, truth, training.independence)
        )
        caveats = caveats_on_held_out(training, examples, may_be_guessing)
        if (covered := np.count_nonzero(counts)) < len(examples.classes):
            only = f"only {covered} of the {len(examples.classes)} classes"
            caveats.insert(0, f"The estimate covers {only}: the rest have no label to spare.")
        return {
            "held_out": len(held),
            "chosen": chosen,
            "estimated_accuracy": estimate.accuracy,
            "accuracy_interval": estimate.interval(may_be_guessing),
            "baseline_accuracy": float(counts.max() / len(truth)),
            "centroid_accuracy": float(np.mean(self._by_nearest_average() == truth)),
            "by_class": {
                examples.classes[each]: {
                    "held_out": int(counts[each]),
                    "accuracy": (recall := float(np.mean(probabilities[truth == each].argmax(1) == each))),
                    "interval": wilson(recall, training.independence * training.worth[truth == each].sum()),
                    "share": float(self.calibration.shares[each]),
                }
                for each in np.flatnonzero(counts >= FEWEST_FOR_A_CLASS)
            },
            "caveats": caveats,
        }

    def _by_nearest_average(self) -> np.ndarray:
        """Out-of-fold guesses (h,) by the nearest class average: the simplest thing to compare with."""
        values, labels = self.training.examples.main.values.numpy(), self.training.labels.numpy()
        guesses = []
        for fold in self.training.folds:
            shown = np.delete(np.arange(len(labels)), fold)
            centres = np.stack([values[shown[labels[shown] == each]].mean(0) for each in range(labels.max() + 1)])
            guesses.append(nearest(values[fold], centres))
        return np.concatenate(guesses)
