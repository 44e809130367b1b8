"""The report for several codes an item."""

from typing import Any, cast

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.codes import NO_CODE, joining_in, sets_in
from latentune.labelling.targets.multilabel import PROBABILITY, Multilabel
from latentune.labelling.targets.target import Summary, Target
from latentune.messages import counted, percent, with_interval
from latentune.ui.report.answers import Assessment
from latentune.ui.report.targets.view import SHOWN, Colouring, Group, Headline, View, examples_in, share_headline

MOST_CODES_MAPPED = 200


class CodesView(View):
    shares_section = (
        "Shares",
        "Share of the items with each code",
        "Counting the predicted codes can be far out, above all for a rare one. So the shares are corrected by a "
        "random check. They need not add up to 100%.",
    )
    groups_section = (
        "Codes",
        "Codes",
        "The codes with the lowest F1 come first. An item gets a code if its probability, which stands by it, "
        "reaches the threshold. The least certain items are the nearest to that, on either side.",
    )
    on_map = "the colour of the chosen code's probability"
    idle_facts = ("classes",)
    predicted, estimated, the_same = "codes", "The share of the items with each code was estimated", "the same codes"
    of_skipped = "The interval for whole sets allows for any outcome of those, and F1 leaves them out."

    @staticmethod
    def target_for(data: Dataset) -> Target | None:
        joining = joining_in(data.classes)
        return Multilabel.of(data) if data.codes or (joining and joining.is_plain) else None

    def kind_of_labels(self, data: Dataset) -> str:
        return f"with {counted(len(frozenset().union(*sets_in(data.classes, self.target.classes))), 'code')}"

    def headlines(self, summary: Summary) -> list[Headline]:
        if check := summary["check"]:
            how, scores, exact = "measured", check, (check["accuracy"], check["interval"])
            evidence = f"on {counted(check['checked'], 'random check')}"
        else:
            how, scores, exact = "estimated", summary, (summary["estimated_accuracy"], summary["accuracy_interval"])
            evidence = f"on {counted(summary['held_out'], 'held-out label')}"
        figures = {
            f"{how} micro-F1": (scores["micro_f1"], scores["micro_f1_interval"], evidence),
            "macro-F1": (scores["macro_f1"], scores["macro_f1_interval"], ""),
            "whole sets right": (*exact, ""),
        }
        return [share_headline(name, *figure) for name, figure in figures.items() if figure[0] is not None]

    def completed(self, answers: pd.DataFrame, assessment: Assessment | None) -> pd.DataFrame:
        """With each code's probability, if a labeller gave them."""
        return (
            answers.join(assessment.items[[PROBABILITY + code for code in self.target.classes]])
            if assessment
            else answers
        )

    def text(self, label: Any) -> str:
        return super().text("no code" if label == NO_CODE else label.replace(";", "; "))

    def _members(self, labels: pd.Series) -> pd.DataFrame:
        """(n, K): whether each of the `labels` has each code."""
        places, distinct = pd.factorize(labels)
        codes = self.target.classes
        members = [[code in own for code in codes] for own in sets_in(distinct.tolist(), codes)]
        return pd.DataFrame(
            np.array(members, bool).reshape(len(distinct), len(codes))[places], labels.index, list(codes)
        )

    def colourings(self, answers: pd.DataFrame) -> list[Colouring]:
        """One for each code, from the commonest."""
        chances = answers.reindex(columns=[PROBABILITY + code for code in self.target.classes]).to_numpy(float)
        values = np.where(answers[["is_given"]], self._members(answers["given"]), chances).round(2)
        commonest = np.argsort(-np.nansum(values, 0), kind="stable")[:MOST_CODES_MAPPED]
        return [Colouring(f"code {self.target.classes[at]}", values[:, at], (0, 1)) for at in commonest]

    def groups(self, answers: pd.DataFrame, assessment: Assessment | None) -> list[Group]:
        assert assessment
        summary, target = assessment.summary, cast(Multilabel, self.target)
        scores = (summary["check"] or summary)["by_code"] or {}
        among = "checks" if summary["check"] else "held-out labels"
        among = among if assessment.is_labelling else f"of the labelling's {among}"
        asked = answers[answers["is_asked"]]
        given, guessed = self._members(answers["given"]), self._members(asked["predicted"])
        shares = {} if assessment.shares is None else assessment.shares.set_index("label").to_dict("index")
        ranked = []
        for code, threshold in zip(target.classes, target.thresholds, strict=True):
            own = scores.get(code)
            facts = [_f1_in_words(own, among), f"threshold {percent(threshold)}"]
            facts.append(f"predicted for {guessed[code].sum():,} of {counted(len(asked), 'item')}")
            if code in shares:
                facts.append("share {share:.1%} (95% interval {low:.1%} to {high:.1%})".format(**shares[code]))
            chances = asked[PROBABILITY + code]
            surest = chances[guessed[code]].nlargest(SHOWN).index.to_numpy()
            doubtful = (chances.drop(surest) - threshold).abs().nsmallest(SHOWN).index.to_numpy()
            captions = {int(position): percent(chances[position]) for position in (*surest, *doubtful)}
            group = Group(code, " · ".join(facts), examples_in(answers[given[code]]), surest, doubtful, captions)
            ranked.append((own["f1"] if own else np.inf, code, group))
        return [group for *_, group in sorted(ranked)]

    def shares_table(self) -> dict[str, Any]:
        return {"headings": ["Code", "Share"]}

    def how(self, summary: Summary, encoder_of_names: str) -> list[str]:
        names = f"One score compared each code's name and any description with the items, by {encoder_of_names}."
        return [
            *[names] * bool(summary["by_names"]),
            "An item got each code whose probability reached a threshold, which was set from the expected F1 (Lipton "
            "et al., 2014).",
        ]

    def measured(self, check: Summary) -> str:
        return f"On that sample, {_scores_in_words(check, check['accuracy'], check['interval'])}."

    def cross_validated(self, summary: Summary) -> str:
        scores = _scores_in_words(summary, summary["estimated_accuracy"], summary["accuracy_interval"])
        return f"By cross-validation on {summary['held_out']:,} of the examples, {scores}."


def _f1_in_words(own: Summary | None, among: str) -> str:
    if not own:
        return "no F1 yet"
    if not own["items"]:
        return f"F1 0% (wrongly given to {own['given']:,}, and rightly to none)"
    found = f"found in {own['right']:,} of {own['items']:,} {among}"
    return f"F1 {percent(own['f1'])} ({found}, and wrongly given to {own['given'] - own['right']:,})"


def _scores_in_words(scores: Summary, exact: float, interval: list[float]) -> str:
    whole = f"the whole set of codes was right for {with_interval(exact, interval)}"
    if scores["micro_f1"] is None:
        return whole
    micro, macro = (with_interval(scores[name], scores[f"{name}_interval"]) for name in ("micro_f1", "macro_f1"))
    return f"micro-F1 was {micro}, macro-F1 was {macro}, and {whole}"
