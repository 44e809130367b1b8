"""What a model says of each item: the classes that it is least sure of, and the items that want a second look."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.labelling.model_with_head import ModelWithHead, with_support
from latentune.messages import counted
from latentune.ui.report.selection import Selection
from latentune.vae.model import Model

SHOWN = 5
#: For a model that holds no labeller, whose confidences only rank the items.
UNSURE_BELOW = 0.9
COLUMNS = ["id", "status", "given", "predicted", "confidence", "runner_up", "novelty"]


@dataclass(frozen=True, eq=False)
class ClassView:
    """The arrays are positions in the selection. `doubtful` starts with the least sure."""

    name: str
    examples: np.ndarray
    surest: np.ndarray
    doubtful: np.ndarray
    predicted: int
    confidence: float


@dataclass(frozen=True, eq=False)
class Predictions:
    """For each selected item a label (n,), empty for none, and a confidence (n,). `source` says whose they are."""

    labels: np.ndarray
    confidence: np.ndarray
    source: str

    def by_class(self, selection: Selection) -> list[ClassView]:
        """The least sure classes come first, since those gain most from another label."""
        given, views = selection.data.label_names[selection.examples], []
        ranked = selection.to_predict[np.argsort(self.confidence[selection.to_predict], kind="stable")]
        ranked_labels = self.labels[ranked]
        for name in sorted({*given, *ranked_labels}):
            own = ranked[ranked_labels == name]
            low, high = np.array_split(own, 2)
            confidence = float(self.confidence[own].mean()) if len(own) else 0.0
            examples = selection.examples[given == name][:SHOWN]
            views.append(ClassView(name, examples, high[::-1][:SHOWN], low[:SHOWN], len(own), confidence))
        return sorted(views, key=lambda view: view.confidence)

    def agreement(self, selection: Selection) -> float | None:
        """With the data's own labels, if the predicted items have them."""
        truth = selection.data.label_names[selection.to_predict]
        return float(np.mean(self.labels[selection.to_predict] == truth)) if len(truth) and all(truth) else None


@torch.no_grad()
def model_predictions(selection: Selection, model: Model) -> Predictions | None:
    """By the model's own classes if they cover the data's, and otherwise by the data's examples."""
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
    note = f"Predicted from {source}. The percentages rank the items, but are not calibrated chances."
    if model.predictor.record:
        note = "These are the labeller's answers. The percentages estimate the chance that each is right."
    table = model.predict(data.subset(selection.to_predict))
    table = table.set_axis(selection.to_predict).reindex(range(len(data))).fillna({"label": "", "confidence": 0})
    return Predictions(table["label"].to_numpy(object), table["confidence"].to_numpy(float), note)


@dataclass(frozen=True, eq=False)
class Assessment:
    """A labeller's `items` as `Labeller.assess` gives them, and its `new_classes`, by position in the whole data."""

    items: pd.DataFrame
    summary: dict[str, Any]
    new_classes: Sequence[np.ndarray] = ()


def answers_of(selection: Selection, predictions: Predictions | None, assessment: Assessment | None) -> pd.DataFrame:
    """`COLUMNS` by position in the whole data, with empty text or NaN for what the model does not say."""
    positions = selection.kept if assessment is None else assessment.items.index.to_numpy()
    given = selection.whole.label_names[positions]
    known = {"id": selection.whole.ids[positions], "given": given}
    unknown = {"status": "", "predicted": "", "confidence": np.nan, "runner_up": "", "novelty": np.nan}
    answers = pd.DataFrame(known | unknown, positions)[COLUMNS]
    if predictions:
        answers.loc[selection.kept, "predicted"] = predictions.labels
        answers.loc[selection.kept, "confidence"] = np.where(predictions.labels == "", np.nan, predictions.confidence)
        answers.loc[(given == "") & (answers["confidence"] < UNSURE_BELOW), "status"] = "unsure"
    if assessment:
        items = assessment.items
        answers[["status", "runner_up"]] = items[["status", "runner_up"]].fillna("")
        answers["novelty"] = items["novelty"].astype(float)
        answers["predicted"] = answers["predicted"].mask(given == "", items["label"])
        answers["confidence"] = answers["confidence"].mask(given == "", items["confidence"].astype(float))
        # The rival of a suspect label is what the labeller would have said.
        is_suspect = answers["status"] == "suspect"
        answers.loc[is_suspect, "predicted"] = items["runner_up"]
        answers.loc[is_suspect, ["runner_up", "confidence"]] = ["", np.nan]
    return answers
