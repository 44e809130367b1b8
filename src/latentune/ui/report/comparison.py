"""A few figures that say how one model differs from another, on the same items."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from latentune.ui.report.findings import Findings
from latentune.ui.shared.rows import shortened

MOST_NEIGHBOURS = 2000
FEWEST_NEIGHBOURS = 10


def _estimate(found: Findings) -> float | None:
    return found.assessment.summary["estimated_accuracy"] if found.assessment else None


def _agreement(found: Findings) -> float | None:
    return found.predictions.agreement(found.selection) if found.predictions else None


def _neighbours(found: Findings) -> float | None:
    """The share of the labelled items whose nearest labelled neighbour has their label."""
    data, order = found.selection.data, found.selection.order
    labelled = order[data.labels[order] >= 0][:MOST_NEIGHBOURS]
    if len(labelled) < FEWEST_NEIGHBOURS or len(data.classes) < 2:
        return None
    distances = cdist(found.embedding.mean[labelled], found.embedding.mean[labelled])
    np.fill_diagonal(distances, np.inf)
    labels = data.labels[labelled]
    return float(np.mean(labels[distances.argmin(1)] == labels))


def _factors(found: Findings) -> float | None:
    return None if found.factor_shares is None else float(found.factor_shares.max(axis=1).mean())


def _correlation(found: Findings) -> float | None:
    if found.correlation is None:
        return None
    return float(abs(found.correlation.to_numpy())[np.triu_indices(len(found.correlation), 1)].mean())


class Measure(NamedTuple):
    """Values within `margin` of each other count as alike. `verdict` is said of the one that `best` picks."""

    name: str
    of: Callable[[Findings], float | None]
    form: str
    margin: float
    best: Callable[..., np.intp]
    verdict: str


MEASURES = (
    Measure("Estimated accuracy", _estimate, ".0%", 0.02, np.argmax, "probably labels better"),
    Measure("Predictions that match the data's labels", _agreement, ".0%", 0.01, np.argmax, "fits them better"),
    Measure("Labels that match their nearest neighbour's", _neighbours, ".0%", 0.02, np.argmax, "parts classes better"),
    Measure("Share of a factor on its best axis", _factors, ".2f", 0.02, np.argmax, "has more readable axes"),
    Measure("Mean correlation between axes", _correlation, ".2f", 0.02, np.argmin, "has more independent axes"),
    Measure("Active axes", lambda found: len(found.active), ".0f", 0, np.argmin, "uses fewer"),
)


def changes_between(*models: Findings) -> list[tuple[str, list[str], str]]:
    """The name, the values and the verdict of each measure that applies to both."""
    changes = []
    for measure in MEASURES:
        values = [value for found in models if (value := measure.of(found)) is not None]
        if len(values) < len(models):
            continue
        winner = shortened(models[measure.best(values)].name, 30)
        verdict = "about the same" if np.ptp(values) <= measure.margin else f"{winner} {measure.verdict}"
        changes.append((measure.name, [format(value, measure.form) for value in values], verdict))
    return changes


def overlap_of(first: Findings, second: Findings) -> str:
    """How many predictions differ, in words."""
    if not (first.predictions and second.predictions):
        return ""
    asked = first.selection.to_predict
    differing = int(np.sum(first.predictions.labels[asked] != second.predictions.labels[asked]))
    return f"{differing:,} of {len(asked):,} predicted labels differ"
