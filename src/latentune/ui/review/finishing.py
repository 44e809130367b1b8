"""The results of a review. Each is written beside the labels, under a name that nothing has yet."""

import itertools
import shlex
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from latentune.io.writers.sheets import check_corrections, write_full
from latentune.ui.report.report import named_report
from latentune.ui.review.desk import Desk

Result = Literal["csv", "xlsx", "report", "model"]

#: How each one's name ends, and the flags with which `label` writes it.
RESULTS: dict[Result, tuple[str, tuple[str, ...]]] = {
    "csv": ("-full{}.csv", ("--full", "-o")),
    "xlsx": ("-full{}.xlsx", ("--full", "-o")),
    "report": ("-report{}.html", ("--report",)),
    "model": ("-model{}", ("--save-model",)),
}


class Finisher:
    """`arguments` are those that make `latentune label` read the same data and train the same model."""

    def __init__(self, desk: Desk, arguments: Sequence[str], seed: int) -> None:
        check_corrections(desk.data)  # before she has done any work that could not be handed in
        self._desk = desk
        self._arguments = arguments
        self._seed = seed
        self._one_at_a_time = threading.Lock()
        #: The latest of each kind.
        self.written: dict[str, Path] = {}

    def command(self, result: Result, path: Path) -> str:
        labels = ("--labels", str(self._desk.store.path))
        return shlex.join(["latentune", "label", *self._arguments, *labels, *RESULTS[result][1], str(path), "--force"])

    def write(self, result: Result) -> Path:
        with self._one_at_a_time:
            labeller = self._desk.learner.up_to_date()
            path = self._unused(RESULTS[result][0])
            if result == "model":
                labeller.save(path)
                return path
            items = labeller.assess()
            data = self._desk.data.with_labels(items["label"].where(items["status"].isin(["given", "suspect"]), ""))
            if result == "report":
                remarks = [*self._measured(), *str(labeller).splitlines()]
                named_report([("the labeller", labeller.in_use)], data, self._seed, remarks, labeller).save(path)
            else:
                write_full(data, items, path, withdrawn=self._desk.data.labels >= 0)
            self.written[result] = path
            return path

    def _measured(self) -> list[str]:
        check = self._desk.check()
        if not (check and check["answered"]):
            return []
        low, high = check["interval"]
        return [
            f"Measured at random, after {check['labels']:,} labels: {check['right']} of {check['answered']} guesses "
            f"were right (95% interval {low:.0%} to {high:.0%}), of {check['drawn']} items drawn."
        ]

    def _unused(self, ending: str) -> Path:
        labels = self._desk.store.path
        numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (labels.with_name(labels.stem + ending.format(number)) for number in numbers)
        return next(path for path in paths if not path.exists())
