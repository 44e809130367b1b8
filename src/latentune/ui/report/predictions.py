"""Each class's examples, and the items that it is surest and least sure of."""

from dataclasses import dataclass

import numpy as np
import torch

from latentune.errors import counted
from latentune.labelling.model_with_head import ModelWithHead, with_support
from latentune.ui.report.selection import Selection
from latentune.vae.model import Model

SHOWN = 5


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


def _for_queries(selection: Selection, labels: np.ndarray, confidence: np.ndarray, source: str) -> Predictions:
    predictions = Predictions(np.full(len(selection.data), "", object), np.zeros(len(selection.data)), source)
    predictions.labels[selection.to_predict], predictions.confidence[selection.to_predict] = labels, confidence
    return predictions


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
    return _for_queries(selection, table["label"].to_numpy(), table["confidence"].to_numpy(), note)
