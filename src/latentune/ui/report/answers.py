"""What a model says of each item. Frames are indexed by position in the whole data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from latentune.labelling.classification import Classification
from latentune.labelling.inference.sure import SURE
from latentune.labelling.labeller import Labeller, fit_of
from latentune.labelling.model_with_head import ModelWithHead, trained_on, with_support
from latentune.labelling.targets.target import Target, named
from latentune.messages import counted
from latentune.ui.report.selection import Selection
from latentune.vae.model import Model

#: For a model that holds no labeller, whose confidences only rank the items.
UNSURE_BELOW = 0.9


class Guesses(NamedTuple):
    """The `label` and any `confidence` and `runner_up` of the predicted `items`. `source` says whose they are."""

    items: pd.DataFrame
    source: str


@dataclass(frozen=True, eq=False)
class Assessment:
    """A labeller's `items`, as `Labeller.assess` gives them, and the `summary` of the labelling that made it.

    Where the items are not that labelling's, they have a summary of their own, as `classified`. `unseen` has the
    positions of labels that had no part in their own prediction, by what they are. `held_out` gives each item's guess
    as if it had no label. The `shares` are known only after a random check.
    """

    items: pd.DataFrame
    guesses: Guesses
    summary: dict[str, Any]
    unseen: dict[str, np.ndarray]
    held_out: Callable[[], pd.Series]
    classified: dict[str, Any] | None = None
    new_classes: Sequence[np.ndarray] = ()
    shares: pd.DataFrame | None = None

    @property
    def is_labelling(self) -> bool:
        return self.classified is None


def of_labelling(labeller: Labeller) -> Assessment:
    fit, items, summary = fit_of(labeller), labeller.assess(), labeller.summary
    guesses = Guesses(items[fit.data.is_open], "These are the labelling's own answers.")
    held_out = fit.data.find(labeller.out_of_fold.index.tolist())
    unseen = {"held-out labels": held_out, "random checks": np.flatnonzero(fit.data.is_checked)}
    shares = labeller.shares() if summary["check"] else None
    return Assessment(items, guesses, summary, unseen, fit.guesses, new_classes=fit.new_classes, shares=shares)


def of_saved(model: Model, selection: Selection) -> Assessment | None:
    """As `classify` answers, if the model holds a labeller."""
    if not (isinstance(model, ModelWithHead) and (record := model.predictor.record)):
        return None
    data, kept = selection.data, selection.kept
    result = Classification(model, data, record.settings.get("sure", SURE))
    everyone = result.guesses.set_axis(kept)
    guesses = Guesses(everyone.iloc[selection.to_predict], "These are the saved model's answers.")
    is_seen = trained_on(model, data.subset(data.labelled)) if len(data.labelled) else np.empty(0, bool)
    unseen = {"labels that it did not learn from": kept[data.labelled[~is_seen]]}
    items = result.assessed.set_axis(kept)
    return Assessment(items, guesses, record.summary, unseen, lambda: everyone["label"], result.summary)


@torch.no_grad()
def guesses_of(model: Model, selection: Selection) -> Guesses | None:
    """With no labeller: by the model's own classes if they cover the data's, and otherwise by the data's examples."""
    data = selection.data
    if not len(selection.to_predict):
        return None
    if isinstance(model, ModelWithHead) and set(data.classes) <= set(model.predictor.target.classes):
        source = "the model's own classes"
    elif len(data.classes) > 1:
        model = with_support(model, data.subset(selection.examples))
        source = f"{counted(len(selection.examples), 'example')} in the data"
    else:
        return None
    best = model.predict_proba(data.subset(selection.to_predict)).max(1)
    columns = {"label": named(model.predictor.target.classes, best.indices.numpy()), "confidence": best.values.numpy()}
    note = f"Predicted from {source}. The percentages rank the items, but are not calibrated chances."
    return Guesses(pd.DataFrame(columns).set_axis(selection.kept[selection.to_predict]), note)


def answers_of(
    selection: Selection, target: Target, guesses: Guesses | None, assessment: Assessment | None
) -> pd.DataFrame:
    """With empty text or NaN for what the model does not say. An item `is_asked` if it has one of the `guesses`."""
    whole = selection.whole
    positions = assessment.items.index.to_numpy() if assessment else selection.kept
    asked = guesses.items if guesses else pd.DataFrame()
    own = asked.reindex(index=positions, columns=["label", "confidence", "runner_up"]).astype(object)
    columns = {
        "id": whole.ids[positions],
        "status": assessment.items["status"] if assessment else "",
        "given": named([*target.written(whole.classes), ""], whole.labels[positions]).set_axis(positions),
        "predicted": own["label"].fillna(""),
        "confidence": own["confidence"].astype(float),
        "runner_up": own["runner_up"].fillna(""),
        "novelty": assessment.items["novelty"].astype(float) if assessment else np.nan,
        "is_given": whole.labels[positions] >= 0,
        "is_asked": np.isin(positions, asked.index),
    }
    answers = pd.DataFrame(columns, positions)
    if assessment:
        # The rival of a suspect label is what the labeller would have said.
        is_suspect = (answers["status"] == "suspect") & ~answers["is_asked"]
        answers["predicted"] = (
            answers["predicted"].astype(object).mask(is_suspect, assessment.items[target.alternative])
        )
    else:
        answers.loc[~answers["is_given"] & (answers["confidence"] < UNSURE_BELOW), "status"] = "unsure"
    is_missed = answers["is_given"] & (answers["predicted"] != "") & (answers["predicted"] != answers["given"])
    return answers.assign(is_missed=is_missed)
