"""The report for a number."""

from typing import Any, cast

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.measurements import Notation, counts_in, verdict_for
from latentune.labelling.targets.number import Numbers
from latentune.labelling.targets.target import Summary, Target
from latentune.messages import counted, with_interval
from latentune.ui.report.answers import Assessment
from latentune.ui.report.targets.view import Colouring, Group, Headline, View, group_of, share_headline

RANGES = 4


class NumbersView(View):
    columns = ("id", "status", "given", "predicted", "low", "high", "novelty")
    statuses = ("estimated", "novel", "suspect")
    shares_section = (
        "Mean",
        "The mean",
        "The mean of the predictions can be biased. So the mean of all the items is corrected by a random check.",
    )
    groups_section = (
        "Ranges",
        "From low to high",
        "The items are split by their value into ranges of about equal size. The most certain have the narrowest 90% "
        "intervals.",
    )
    on_map = "the colour of their predicted value"
    idle_facts = ("classes", "sure")
    predicted, learner, estimated = "values", "regressor", "The mean was estimated"
    the_same = "nearly the same value (within an eighth of the interval's width)"
    of_skipped = "Those figures leave them out."
    always_reads_vae = False

    @staticmethod
    def target_for(data: Dataset) -> Target | None:
        """Numbers that may be classes or measurements are only coloured, which is true of either."""
        if not data.classes or verdict_for(data) not in ("measurements", "unclear"):
            return None
        return Numbers((), Notation.fit(counts_in(data), "," if data.has_decimal_commas else "."))

    @property
    def _unit(self) -> str:
        return cast(Numbers, self.target).notation.unit

    def kind_of_labels(self, data: Dataset) -> str:
        return "with a number" + f" in {self._unit}" * bool(self._unit)

    def headlines(self, summary: Summary) -> list[Headline]:
        check = summary["check"]
        sizes = check or summary
        if sizes["rmse"] is None:
            return []
        evidence = counted(check["checked"], "random check") if check else counted(sizes["held_out"], "held-out label")
        name, detail = f"{'measured' if check else 'estimated'} RMSE", f"{_interval(sizes)}, on {evidence}"
        headlines = [
            Headline(name, self.amount(sizes["rmse"]), detail, sizes["rmse_interval"], is_error=True),
            Headline("mean absolute error", self.amount(sizes["mae"]), ""),
        ]
        if sizes["r2"] is not None:
            baseline = f"guessing the mean has an RMSE of {self.amount(sizes['baseline_rmse'])}"
            headlines.append(Headline("R²", f"{sizes['r2']:.2f}", baseline))
        if check:
            headlines.append(share_headline("within their intervals", check["coverage"], check["coverage_interval"]))
        return headlines

    def completed(self, answers: pd.DataFrame, assessment: Assessment | None) -> pd.DataFrame:
        """A label that the model learned from, and that was not held out, has no prediction beside it."""
        given = answers["given"].where(answers["is_given"]).astype(float)
        own = pd.DataFrame(np.nan, answers.index, ["predicted", "low", "high"])
        if assessment:
            is_fair = answers.index.isin(np.concatenate(list(assessment.unseen.values())))
            is_shown = is_fair | ~answers["is_given"] | (answers["status"] == "suspect")
            own = assessment.items.loc[is_shown, own.columns].reindex(answers.index).astype(float)
        is_missed = (given < own["low"]) | (given > own["high"])
        is_asked = answers["is_asked"] & own["predicted"].notna()
        return answers.assign(**own.to_dict("series"), given=given, is_missed=is_missed, is_asked=is_asked)

    def text(self, label: Any) -> str:
        return f"{label:,.12g}" if np.isfinite(label) else ""

    def _intervals(self, answers: pd.DataFrame) -> list[str]:
        ends = zip(answers["low"].map(self.text), answers["high"].map(self.text), strict=True)
        return [low and f"{low} to {high}" for low, high in ends]

    def colourings(self, answers: pd.DataFrame) -> list[Colouring]:
        values = {
            "value": answers["given"].fillna(answers["predicted"]),
            "interval's width": answers["high"] - answers["low"],
        }
        known = {name: own for name, own in values.items() if own.notna().any()}
        return [Colouring(self.with_unit(name), own.to_numpy(float)) for name, own in known.items()]

    def groups(self, answers: pd.DataFrame, assessment: Assessment | None) -> list[Group]:
        values = answers["predicted"].where(answers["is_asked"], answers["given"]).dropna()
        groups = []
        for _, part in values.groupby(values.rank(method="min").sub(1) * RANGES // len(values)):
            own = answers.loc[part.index]
            widths = (own["high"] - own["low"])[own["is_asked"]]
            name = f"{self.text(part.min())} to {self.text(part.max())} {self._unit}"
            facts = f"{len(widths):,} predicted"
            facts += f", with a median interval {self.amount(widths.median())} wide" if len(widths) else ""
            group = group_of(name, facts, own[own["is_given"]], widths)
            groups.append(
                group._replace(captions={at: f"given {self.text(own['given'][at])}" for at in group.examples})
            )
        return groups

    def pairs(self, answers: pd.DataFrame, assessment: Assessment) -> dict[str, pd.DataFrame]:
        return {name: answers.loc[own] for name, own in assessment.unseen.items() if len(own)}

    def shares_table(self) -> dict[str, Any]:
        return {"headings": ["Of all the items", "Value"], "unit": self._unit}

    def with_unit(self, name: str) -> str:
        return f"{name} ({self._unit})" if self._unit else name

    def amount(self, value: float) -> str:
        return f"{_rounded(value)} {self._unit}".rstrip()

    def how(self, summary: Summary, encoder_of_names: str) -> list[str]:
        if summary["rmse"] is None:
            return ["The 90% prediction intervals were not calibrated, for want of labels that could be held out."]
        return ["Each value has a 90% prediction interval, by cross-conformal prediction from the held-out errors."]

    def measured(self, check: Summary) -> str:
        held = f"The intervals held {with_interval(check['coverage'], check['coverage_interval'])} of its values."
        if check["widened"] > 1:
            held += f" The other items' intervals were therefore made {check['widened']:.1f} times as wide."
        return f"On that sample, {self._errors(check)}. {held}"

    def cross_validated(self, summary: Summary) -> str:
        return f"By cross-validation on {summary['held_out']:,} of the examples, {self._errors(summary)}."

    def _errors(self, sizes: Summary) -> str:
        words = (
            f"the RMSE was {self.amount(sizes['rmse'])} ({_interval(sizes)}) and the MAE {self.amount(sizes['mae'])}"
        )
        return words if sizes["r2"] is None else f"{words}, with an R² of {sizes['r2']:.2f}"


def _rounded(value: float) -> str:
    """As the summary's words have it."""
    return np.format_float_positional(value, 3, fractional=False, trim="-")


def _interval(sizes: Summary) -> str:
    return "95% interval {} to {}".format(*map(_rounded, sizes["rmse_interval"]))
