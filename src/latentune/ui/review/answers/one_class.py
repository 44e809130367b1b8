"""One class for each item."""

import re
from collections import Counter
from collections.abc import Collection

from latentune.data.codes import joining_in
from latentune.data.labels import label_in
from latentune.data.measurements import verdict_on
from latentune.data.tables.cells import visible
from latentune.messages import some_of
from latentune.ui.review.answers.answering import Answering, BadLabel

FEWEST_DOUBTED, MOST_LOOKED_AT = 3, 100


class OneClass(Answering):
    name = "class"
    scripts = "one-class"
    needs = "two classes have an example"
    score = ("estimated_accuracy", "accuracy_interval")

    def read_name(self, typed: str, known: Collection[str]) -> str:
        """The labeller takes 1.0 and 1 for one class, and ["x"] for x, so the page must not have both."""
        if typed not in known and (read := label_in(typed)) != visible(typed):
            meant = repr(read) if read else "no label"
            raise BadLabel(f"A class cannot be called {typed}, since a file of labels would give that as {meant}.")
        whole = re.fullmatch(r"(-?\d+)(?:[.,]0)?", typed)
        spellings = (typed, whole[1], f"{whole[1]}.0", f"{whole[1]},0") if whole else ()
        return next((name for name in spellings if name in known), None) or super().read_name(typed, known)

    def doubt_about(self, labels: Collection[str]) -> str:
        counts = dict(Counter(labels).most_common(MOST_LOOKED_AT))
        remedy = "stop the command and run it again with --target {}. Your labels are kept."
        if len(counts) >= FEWEST_DOUBTED and verdict_on(counts) in ("measurements", "unclear"):
            return f"Each of {some_of(counts, 3)} is a class here. If they are measurements, {remedy.format('number')}"
        if joining := joining_in(counts):
            return f"{joining.example!r} is one class here. If it joins several codes, {remedy.format('multilabel')}"
        return ""
