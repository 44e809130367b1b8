"""The report for one class an item."""

from typing import Any

import pandas as pd

from latentune.data import Dataset
from latentune.labelling.targets.classes import Classes
from latentune.labelling.targets.target import Summary, Target
from latentune.messages import counted, percent, with_interval
from latentune.ui.report.answers import Assessment
from latentune.ui.report.targets.view import Colouring, Group, Headline, View, group_of, share_headline


class ClassesView(View):
    has_classes = True
    shares_section = (
        "Shares",
        "Share of each class",
        "Counting the predicted labels can be wrong several times over, above all for a rare class. So the shares are "
        "corrected by a random check.",
    )
    groups_section = ("Classes", "Classes", "The classes that the model is least sure of come first.")
    on_map = "the colour of their predicted label"
    predicted, estimated, the_same = "labels", "Class shares were estimated", "the same label"
    of_skipped = "The interval allows for any outcome of those."

    @staticmethod
    def target_for(data: Dataset) -> Target:
        return Classes.of(data)

    def kind_of_labels(self, data: Dataset) -> str:
        return f"in {counted(len(data.classes), 'class', 'classes')}"

    def headlines(self, summary: Summary) -> list[Headline]:
        if check := summary["check"]:
            evidence = f"on {counted(check['checked'], 'random check')}"
            return [share_headline("measured accuracy", check["accuracy"], check["interval"], evidence)]
        if (accuracy := summary["estimated_accuracy"]) is None:
            return []
        evidence = "on items of the known classes only"
        return [share_headline("estimated accuracy", accuracy, summary["accuracy_interval"], evidence)]

    def colourings(self, answers: pd.DataFrame) -> list[Colouring]:
        labels = answers["given"].where(answers["is_given"], answers["predicted"]).to_numpy(object)
        return [Colouring("label", labels)] if any(labels) else []

    def groups(self, answers: pd.DataFrame, assessment: Assessment | None) -> list[Group]:
        given = dict(list(answers[answers["is_given"]].groupby("given")))
        asked = dict(list(answers[answers["is_asked"]].groupby("predicted")))
        ranked = []
        for name in {*given, *asked}:
            confidence = asked.get(name, answers[:0])["confidence"]
            mean = float(confidence.mean()) if len(confidence) else 0.0
            facts = f"{len(confidence):,} predicted" + f", {percent(mean)} sure on average" * bool(mean)
            ranked.append((mean, str(name), group_of(str(name), facts, given.get(name, answers[:0]), -confidence)))
        return [group for *_, group in sorted(ranked)]

    def shares_table(self) -> dict[str, Any]:
        return {"headings": ["Class", "Share"]}

    def how(self, summary: Summary, encoder_of_names: str) -> list[str]:
        if not summary.get("by_names"):
            return []
        return [
            f"The classes' names and any descriptions were compared with the items by {encoder_of_names} (zero-shot "
            "classification). Those guesses were refined by soft k-means and label spreading, and the surest trained "
            "the classifier as pseudo-labels. No pseudo-label was used to estimate its accuracy."
        ]

    def measured(self, check: Summary) -> str:
        accuracy = with_interval(check["accuracy"], check["interval"])
        return f"It predicted {check['right']:,} of them correctly, an accuracy of {accuracy}."

    def cross_validated(self, summary: Summary) -> str:
        return (
            f"From the classifier's confidence and cross-validation on {summary['held_out']:,} of the examples, it was "
            f"estimated at {with_interval(summary['estimated_accuracy'], summary['accuracy_interval'])}."
        )
