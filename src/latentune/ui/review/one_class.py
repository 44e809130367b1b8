"""What a label means, where each item has one class. No other module looks inside a label."""

from typing import Any

import numpy as np
import pandas as pd


class OneClass:
    #: As --target gives it, and the folder of the page's scripts for it.
    name = "class"
    scripts = "one-class"

    def classes_in(self, label: str) -> tuple[str, ...]:
        return (label,) if label else ()

    def renamed(self, label: str, old: str, new: str) -> str:
        return new if label == old else label

    def have(self, labels: pd.Series, name: str) -> np.ndarray:
        """(N,): whether each of the `labels` (N,) puts its item in that class."""
        return labels.to_numpy() == name

    def hint(self, row: Any) -> dict[str, Any]:
        """What a card shows of a `Standing`'s row that has a guess."""
        if row.label:
            return {"guess": row.guess}
        return {"guess": row.guess, "confidence": row.confidence, "runnerUp": row.runner_up}
