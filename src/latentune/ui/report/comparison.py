"""A few figures that say how one model differs from another, on the same items.

Labels that either model was trained on would flatter it, so they score neither.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import bdtr

from latentune.labelling.model_with_head import trained_on
from latentune.ui.report.findings import Findings
from latentune.ui.shared.rows import shortened
from latentune.vae.seen_labels import cannot_tell

MOST_NEIGHBOURS = 2000
FEWEST_SCORED = 10
#: One model is called better on labels only if luck would set two equal ones so far apart less often than this.
SIGNIFICANCE = 0.001
ALIKE = "about the same"


class Change(NamedTuple):
    measure: str
    values: list[str]
    verdict: str


def changes_between(*models: Findings) -> list[Change]:
    """Of each measure that applies to both."""
    changes = [_estimates(models), *_on_labels(models), *(_on_axes(measure, models) for measure in MEASURES)]
    return [change for change in changes if change]


def _verdict(winner: Findings, verdict: str, is_clear: bool) -> str:
    return f"{shortened(winner.name, 30)} {verdict}" if is_clear else ALIKE


def _estimates(models: tuple[Findings, ...]) -> Change | None:
    """By the figure that heads each labelling, if those are of one kind."""
    each = [found.view.headlines(found.assessment.summary)[:1] for found in models if found.assessment]
    heads = [head for own in each for head in own]
    if len(heads) < len(models) or len({head.name for head in heads}) > 1:
        return None
    lows, highs = np.transpose([head.interval for head in heads])
    best = np.argmin(lows) if heads[0].is_error else np.argmax(lows)
    verdict = _verdict(models[best], "probably labels better", lows.max() > highs.min())
    return Change(heads[0].name[0].upper() + heads[0].name[1:], [head.value for head in heads], verdict)


def _on_labels(models: tuple[Findings, ...]) -> list[Change | None]:
    selection = models[0].selection
    data = selection.data
    if len(data.classes) < 2 or not all(found.view.has_classes for found in models):
        return []
    examples = data.subset(data.labelled)
    is_seen = [trained_on(found.model, examples) | cannot_tell(found.model, examples) for found in models]
    unseen = data.labelled[~np.any(is_seen, 0)]
    if len(unseen) < min(FEWEST_SCORED, len(examples)):
        few = f"only {len(unseen)}" if len(unseen) else "none"
        why = f"not compared: of the {len(examples):,} labels, there are {few} that neither model was trained on"
        return [Change("Agreement with your labels", ["–"] * len(models), why)]
    asked = np.intersect1d(unseen, selection.to_predict)
    guesses = [_predicted(found, asked) == data.label_names[asked] for found in models if found.guesses]
    some = selection.order[np.isin(selection.order, unseen)][:MOST_NEIGHBOURS]
    neighbours = [_meets_neighbour(found.embedding.mean[some], data.labels[some]) for found in models]
    return [
        _paired("Predictions that match the data's labels", guesses, "fits them better", models),
        _paired("Labels that match their nearest neighbour's", neighbours, "parts classes better", models),
    ]


def _predicted(found: Findings, positions: np.ndarray) -> np.ndarray:
    """For these `positions` in the selection."""
    return found.answers["predicted"][found.selection.kept[positions]].to_numpy()


def _meets_neighbour(points: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(n,): the nearest other of the `points` (n, d) has the same label."""
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return labels[distances.argmin(1)] == labels


def _paired(measure: str, outcomes: list[np.ndarray], verdict: str, models: tuple[Findings, ...]) -> Change | None:
    """By McNemar's exact test, on each model's `outcomes` (n,) for the same labels."""
    if len(outcomes) < len(models) or len(outcomes[0]) < FEWEST_SCORED:
        return None
    first, second = outcomes
    wins = [int((first & ~second).sum()), int((second & ~first).sum())]
    is_clear = 2 * bdtr(min(wins), sum(wins), 0.5) < SIGNIFICANCE
    name = f"{measure} ({len(first):,} labels that neither was trained on)"
    return Change(
        name, [f"{each.mean():.0%}" for each in outcomes], _verdict(models[np.argmax(wins)], verdict, is_clear)
    )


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
    Measure("Share of a factor on its best axis or group", _factors, ".2f", 0.02, np.argmax, "has more readable axes"),
    Measure("Mean correlation between axes", _correlation, ".2f", 0.02, np.argmin, "has more independent axes"),
    Measure("Active axes", lambda found: len(found.active), ".0f", 0, np.argmin, "uses fewer"),
)


def _on_axes(measure: Measure, models: tuple[Findings, ...]) -> Change | None:
    values = [value for found in models if (value := measure.of(found)) is not None]
    if len(values) < len(models):
        return None
    verdict = _verdict(models[measure.best(values)], measure.verdict, np.ptp(values) > measure.margin)
    return Change(measure.name, [format(value, measure.form) for value in values], verdict)


def overlap_of(first: Findings, second: Findings) -> str:
    """How many predictions differ, in words."""
    if not all(found.guesses and found.view.has_classes for found in (first, second)):
        return ""
    asked = first.selection.to_predict
    differing = int(np.sum(_predicted(first, asked) != _predicted(second, asked)))
    return f"{differing:,} of {len(asked):,} predicted labels differ"
