"""A labeller's own data under one set of labels. It never changes: new labels give a new one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.io.readers.arrays import label_texts
from latentune.labelling.batches.batch import Batch
from latentune.labelling.coders import agreement_of, with_disagreements
from latentune.labelling.encoders import encoders_in
from latentune.labelling.fit import Fit
from latentune.labelling.inference.shares import cross_fitted, shares_of
from latentune.labelling.label_errors import LISTED
from latentune.labelling.names import Names, reads_phrases
from latentune.labelling.selection import at_random, most_useful
from latentune.labelling.summary import before_predicting
from latentune.labelling.targets import TARGETS, Target
from latentune.messages import LatentuneError

#: Of the items that `suggest` would pick, so many are looked for among the checks.
MOST_RETRACED = 50


@dataclass(frozen=True, eq=False)
class Collection:
    """There is no `fit` until the labels, with any classes' `names`, are enough for the `target`."""

    batch: Batch
    names: Names | None
    data: Dataset
    settings: dict[str, Any]
    target: Target
    fit: Fit | None

    @classmethod
    def of(
        cls, batch: Batch, names: Names | None, data: Dataset, settings: dict[str, Any], before: Fit | None = None
    ) -> Self:
        """Fits a head if it can. Checks that were not drawn at random are refused."""
        index, kind = batch.index, TARGETS[settings["target"]]
        if not names and kind.reads_names and reads_phrases(index.model):
            names = Names({}, index)
        examples = batch.examples(data)
        reading = batch.earlier_target.for_more if batch.earlier_target else kind.of
        target = reading(examples, settings.get("classes", ()) if names else ())
        fit = None if target.lack(examples) else Fit(batch, data, target, names, settings, before)
        if fit and fit.check and not fit.check.is_our_draw:
            count = min(len(fit.check.positions), MOST_RETRACED)
            fit.check.refuse_if_among(most_useful(index, fit, data.labels < 0, count, settings["seed"]).index)
        return cls(batch, names, data, settings, fit.target if fit else target, fit)

    def fitted(self) -> Fit:
        if self.fit is None:
            lack = self.target.lack(self.batch.examples(self.data))
            raise LatentuneError(f"{self.data.name} {lack}. Label those that `suggest` picks.")
        return self.fit

    def _is_measurement(self, label: Any) -> bool:
        """A number, and not text, is in the unit of the results."""
        return self.target.is_signed and isinstance(label, Real) and math.isfinite(label)

    def relabelled(self, labels: Mapping[Any, Any], chosen: bool) -> Dataset:
        """The data with these `labels` by id, as `Labeller.update` takes them."""
        data = self.data
        positions = data.positions_of([str(name) for name in labels], "The update")
        names = data.with_checks_as_labels().label_names.astype(object)
        values = [self.target.typed(each) if self._is_measurement(each) else each for each in labels.values()]
        names[positions] = [label_texts([each], 1, "The update")[0].strip() for each in values]
        is_updated = np.isin(np.arange(len(data)), positions)
        was_chosen = False if data.is_chosen is None else data.is_chosen & (data.labels >= 0)
        return replace(
            # A checked item stays one, since taking only some out of the sample would bias it.
            data.with_labels(np.where(data.is_checked, "", names)),
            checked=np.where(data.is_checked, names, "") if data.is_checked.any() else None,
            is_chosen=was_chosen | (is_updated & chosen),
            is_inherited=None if data.is_inherited is None else data.is_inherited & ~is_updated,
        )

    def summary(self) -> dict[str, Any]:
        if self.fit:
            return self.fit.summary
        index, settings = self.batch.index, self.settings
        return {
            **before_predicting(
                self.data, settings["target"], len(self.target.classes), settings["sure"], index.advice
            ),
            **agreement_of(self.data, self.target),
            **encoders_in(index.model, index.featurisers, index.featurisers),
        }

    def shares(self, groups: pd.Series | None) -> pd.DataFrame:
        if not self.data.is_checked.any():
            raise LatentuneError("No share can be known without a random check. Fit on load_data(..., checked=...).")
        known = self.data.with_checks_as_labels()
        names = sorted({*self.target.amounts(known.subset(known.labelled)), *self.target.classes})
        expected = cross_fitted(self.data, self._expected, names, self.settings["seed"])
        return shares_of(self.data, self.target, expected, groups)

    def _expected(self, data: Dataset) -> pd.DataFrame:
        """(N, K), by a head that is fitted to the labels of `data`."""
        examples = self.batch.examples(data)
        target = self.target.for_more(examples, self.settings.get("classes", ()) if self.names else ())
        if target.lack(examples):
            return pd.DataFrame(index=range(len(data)))
        return Fit(self.batch, data, target, self.names, self.settings).expected()

    def audit(self, top: int | None) -> pd.DataFrame:
        fit = self.fitted()
        table = fit.predictions.assign(id=fit.data.ids).iloc[fit.data.labelled].rename(columns={"error": "score"})
        table = table[["id", "label", "suggested", "score"]].sort_values("score", ascending=False, kind="stable")
        table = with_disagreements(table, fit.data, fit.target, fit.guesses()) if fit.data.coders else table
        return (table[table["score"] >= LISTED] if top is None else table.head(top)).reset_index(drop=True)

    def suggest(self, count: int, check: bool, skipped: list[str]) -> pd.DataFrame:
        is_open, seed = self.data.is_open, self.settings["seed"]
        if skipped:
            is_open[self.data.positions_of(skipped, "skip")] = False
        if check:
            reasons = at_random(is_open, count, seed)
        else:
            reasons = most_useful(self.batch.index, self.fit, is_open, count, seed)
        positions = reasons.index.to_numpy(int, copy=True)
        guesses = pd.Series("", range(len(positions)), object)
        if self.fit:
            guesses = self.fit.predictions["label"].iloc[positions].reset_index(drop=True)
        return pd.DataFrame({"id": self.data.ids[positions], "guess": guesses, "reason": reasons.to_numpy()})
