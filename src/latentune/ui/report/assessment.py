"""What a model says of each item, and which items want a second look. Positions here are in the whole data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from latentune.errors import counted
from latentune.ui.report.predictions import Predictions
from latentune.ui.report.selection import Selection

SHOWN_OF_A_GROUP = 16
#: For a model that holds no labeller, whose confidences only rank the items.
UNSURE_BELOW = 0.9
COLUMNS = ["id", "status", "given", "predicted", "confidence", "runner_up", "novelty"]


@dataclass(frozen=True, eq=False)
class Assessment:
    """A labeller's `items`, as `Labeller.assess` gives them but indexed by position, and its `new_classes`."""

    items: pd.DataFrame
    summary: dict[str, Any]
    new_classes: Sequence[np.ndarray] = ()

    @property
    def counts(self) -> dict[str, int]:
        return {each: int((self.items["status"] == each).sum()) for each in ("sure", "unsure", "novel", "suspect")}

    def novel_groups(self) -> list[tuple[str, np.ndarray]]:
        """A title and a few items, for each possible new class and then for the strangest of the rest."""
        groups = {f"Possible new class {number}": own for number, own in enumerate(self.new_classes, 1)}
        novel = self.items[self.items["status"] == "novel"].sort_values("novelty", ascending=False).index.to_numpy()
        rest = novel[~np.isin(novel, np.concatenate([np.empty(0, int), *self.new_classes]))]
        if len(rest):
            groups["In no group, the strangest first" if groups else "The strangest first"] = rest
        return [(f"{title} ({counted(len(own), 'item')})", own[:SHOWN_OF_A_GROUP]) for title, own in groups.items()]


def answers_of(selection: Selection, predictions: Predictions | None, assessment: Assessment | None) -> pd.DataFrame:
    """`COLUMNS` by position, with empty text or NaN for what the model does not say."""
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


def to_check(answers: pd.DataFrame) -> pd.DataFrame:
    """The suspect rows, then the novel ones from the strangest, then the unsure ones from the least certain."""
    suspect, novel, unsure = (answers[answers["status"] == status] for status in ("suspect", "novel", "unsure"))
    return pd.concat([suspect, novel.sort_values("novelty", ascending=False), unsure.sort_values("confidence")])
