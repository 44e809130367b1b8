"""The items that a report looks at, and what a model says of each: where it is least sure, and what to look at again.

Their number is bounded, so a report stays quick and small on any data.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data import Dataset, SoundFiles
from latentune.io.writers.pictures import as_bytes
from latentune.labelling.model_with_head import ModelWithHead, with_support
from latentune.messages import counted, in_chunks
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.inputs import stream
from latentune.ui.shared.pictures import has_pictures
from latentune.ui.shared.sounds import spectrogram_of
from latentune.vae.model import Model

MOST_ITEMS = 10_000
MOST_EXAMPLES, MOST_EXAMPLES_A_CLASS = 4000, 20
#: Where every item has a label, a few a class stand as its examples, and the rest are predicted.
STAND_IN_EXAMPLES = 5
PICTURE_SIDE = 96
SHOWN = 5
#: For a model that holds no labeller, whose confidences only rank the items.
UNSURE_BELOW = 0.9
COLUMNS = ["id", "status", "given", "predicted", "confidence", "runner_up", "novelty"]


@dataclass(frozen=True, eq=False)
class Selection:
    """`data` is the part of `whole` at `kept` (n,). `examples` (S,) and `to_predict` (Q,) are positions in that part.

    `order` (n,) is all its positions, shuffled.
    """

    whole: Dataset
    kept: np.ndarray
    data: Dataset
    examples: np.ndarray
    to_predict: np.ndarray
    order: np.ndarray

    @staticmethod
    def of(whole: Dataset, seed: int) -> "Selection":
        random, is_unlabelled = np.random.default_rng(seed), whole.labels < 0
        room = int(np.clip(MOST_EXAMPLES // max(len(whole.classes), 1), 1, MOST_EXAMPLES_A_CLASS))
        is_example = np.zeros(len(whole), bool)
        for members in whole.members():
            count = room if is_unlabelled.any() else min(room, STAND_IN_EXAMPLES, -(-len(members) // 2))
            is_example[random.permutation(members)[:count]] = True
        others = random.permutation(np.flatnonzero(~is_example))
        others = others[np.argsort(~is_unlabelled[others], kind="stable")]
        kept = np.union1d(np.flatnonzero(is_example), others[: max(MOST_ITEMS - is_example.sum(), MOST_ITEMS // 2)])
        to_predict = is_unlabelled if is_unlabelled.any() else ~is_example
        examples, queries = np.flatnonzero(is_example[kept]), np.flatnonzero(to_predict[kept])
        return Selection(whole, kept, whole.subset(kept), examples, queries, random.permutation(len(kept)))

    @property
    def has_images(self) -> bool:
        return has_pictures(self.data)

    @property
    def sounds(self) -> SoundFiles | None:
        return self.data.items if isinstance(self.data.items, SoundFiles) else None

    def images(self, positions: np.ndarray) -> np.ndarray:
        """The user's own, not shrunk to a model's size: bytes (n, H, W, C)."""
        return self.images_in_whole(self.kept[positions])

    def images_in_whole(self, positions: np.ndarray) -> np.ndarray:
        if self.sounds:
            files = list(map(self.sounds.file, self.whole.rows[positions]))
            chunks = in_chunks(len(files), 1, "Drawing spectrograms")
            return np.stack([np.asarray(spectrogram_of(files[chunk.start], PICTURE_SIDE)) for chunk in chunks])
        preprocessing = ImagePreprocessing.fit(self.data, min(PICTURE_SIDE, max(self.data.items.shape[:2])))
        images = stream(self.whole.subset(positions), preprocessing, torch.device("cpu"), "Reading pictures")
        return np.concatenate([as_bytes(preprocessing.restore(chunk)) for chunk in images])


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
    best = model.predict_proba(data.subset(selection.to_predict)).max(1)
    labels, confidence = np.full(len(data), "", object), np.zeros(len(data))
    labels[selection.to_predict] = np.array(model.predictor.target.classes, object)[best.indices.numpy()]
    confidence[selection.to_predict] = best.values.numpy()
    return Predictions(labels, confidence, note)


@dataclass(frozen=True, eq=False)
class Assessment:
    """A labeller's `items` as `Labeller.assess` gives them, and its `new_classes`, by position in the whole data.

    The `shares` of the classes are known only after a random check.
    """

    items: pd.DataFrame
    summary: dict[str, Any]
    new_classes: Sequence[np.ndarray] = ()
    shares: pd.DataFrame | None = None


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
