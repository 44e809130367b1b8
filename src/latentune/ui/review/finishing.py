"""The results of a review. Each is written beside the labels, under a name that nothing has yet."""

import itertools
import shlex
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from latentune.io.writers.sheets import write_full
from latentune.io.writers.tables import write_table
from latentune.labelling.inference.shares import groups_in
from latentune.labelling.labeller import Labeller
from latentune.messages import LatentuneError, Notice, Progress, listening, printed
from latentune.ui.report.report import labelling_report
from latentune.ui.review.learner import Learner, as_dataset
from latentune.ui.review.saving.store import Store
from latentune.ui.review.saving.work import Work

Result = Literal["csv", "xlsx", "shares", "report", "model"]

#: How each one's name ends, and the verb and the flags that write it from a terminal.
RESULTS: dict[Result, tuple[str, str, tuple[str, ...]]] = {
    "csv": ("-full{}.csv", "label", ("--full", "-o")),
    "xlsx": ("-full{}.xlsx", "label", ("--full", "-o")),
    "shares": ("-shares{}.csv", "shares", ("-o",)),
    "report": ("-report{}.html", "label", ("--report",)),
    "model": ("-model{}", "label", ("--save-model",)),
}
MOST_GROUPS = 200
#: The flags that `shares` does not take, each of which has a value.
ONLY_FOR_LABEL = ("--sure", "--group-column")


class Finisher:
    """`arguments` are those that make `latentune label` read the same data and train the same model."""

    def __init__(self, store: Store, learner: Learner, arguments: Sequence[str]) -> None:
        self._store = store
        self._learner = learner
        self._arguments = arguments
        self._one_at_a_time = threading.RLock()
        self._latest_shares: tuple[Labeller, str, pd.DataFrame] | None = None
        #: The latest of each kind.
        self.written: dict[str, Path] = {}

    def command(self, result: Result, path: Path, by: str) -> str:
        _, verb, flags = RESULTS[result]
        files, work, words = self._store.files, self._store.work, list(self._arguments)
        if verb == "shares":
            for place in sorted((words.index(flag) for flag in ONLY_FOR_LABEL if flag in words), reverse=True):
                del words[place : place + 2]
            words += ["--by", by] * bool(by)
        words += ["--labels", str(files.labels)]
        words += ["--checked", str(files.check)] * any(work.answers.values())
        words += ["--classes", str(files.classes)] * self._learner.reads_descriptions
        return shlex.join(["latentune", verb, *words, *flags, str(path), "--force"])

    def shares(self, by: str) -> pd.DataFrame:
        """For each value of the column `by`, if one is named. They take five more fits, so the latest are kept."""
        with self._one_at_a_time:
            labeller, _ = self._learner.up_to_date()
            if not labeller.summary["check"]:
                raise LatentuneError("Counting guesses can be far out, so the shares need a random check first.")
            if not (self._latest_shares and self._latest_shares[:2] == (labeller, by)):
                groups = groups_in(self._store.data, by) if by else None
                if groups is not None and groups.nunique() > MOST_GROUPS:
                    raise LatentuneError(f"'{by}' has over {MOST_GROUPS} different values. Choose a column of groups.")
                table = labeller.shares(groups)
                is_small = table["high"].abs().max() < 0.01
                self._latest_shares = (labeller, by, table if is_small else table.round(5))
            return self._latest_shares[2]

    def write(self, result: Result, by: str) -> tuple[Path, list[str]]:
        """Gives the path, and any notices about what the file has or lacks."""
        events: list[Notice | Progress] = []
        with self._one_at_a_time, listening(events.append):
            labeller, work = self._learner.up_to_date()
            path = self._unused(RESULTS[result][0])
            data = as_dataset(self._store.data, work).with_checks_as_labels()
            if result in ("model", "report"):
                with listening(printed):  # that a table's VAE is being trained is no news once the file is written
                    _ = labeller.without_head
            if result == "model":
                labeller.save(path)
            elif result == "shares":
                write_table(self.shares(by), path)
            elif result == "report":
                report = labelling_report(labeller, self._store.seed, str(labeller))
                with listening(lambda _: None):  # that it is being drawn is no news once it is written
                    report.save(path)
            else:
                write_full(data, _with_marks(labeller.assess(), work), path)
            self.written[result] = path
            return path, [each.message for each in events if isinstance(each, Notice)]

    def _unused(self, ending: str) -> Path:
        labels = self._store.files.labels
        numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
        paths = (labels.with_name(labels.stem + ending.format(number)) for number in numbers)
        return next(path for path in paths if not path.exists())


def _with_marks(assessed: pd.DataFrame, work: Work) -> pd.DataFrame:
    """With a column of her flags and one of her notes, if she has made any."""
    marks = {"flag": np.where(work.where("is_flagged"), "flagged", "").astype(object), "note": work.texts("note")}
    return assessed.assign(**{name: column for name, column in marks.items() if column.any()})
