"""What a study gives back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from latentune.metrics.evaluation.episodes import mean_and_interval
from latentune.vae.model import Model


@dataclass(frozen=True)
class Result:
    title: str
    rows: list[dict[str, Any]]
    method: str
    figure: Figure | None = None

    def markdown(self) -> str:
        columns = list(dict.fromkeys(name for row in self.rows for name in row))
        body = [[_cell(row.get(name)) for name in columns] for row in self.rows]
        lines = [columns, ["---"] * len(columns), *body]
        table = "\n".join(f"| {' | '.join(line)} |" for line in lines)
        return f"### {self.title}\n\n{table}\n\n{self.method}"


def _cell(value: Any) -> str:
    if isinstance(value, dict):
        return "{percent:.2f} ± {ci95:.2f}".format(**value)
    if isinstance(value, float):
        return f"{value:.1f}" if abs(value) >= 10 else f"{value:.3f}"
    return "" if value is None else str(value)


def percentage(runs: Sequence[dict[str, Any]], key: str = "accuracy", interval: str = "ci95") -> dict[str, Any]:
    """The mean over seeds. Its 95% interval is over episodes, or over seeds where that is wider."""
    values = np.array([run[key] for run in runs])
    mean, over_seeds = mean_and_interval(values)
    ci95 = max(float(np.mean([run[interval] for run in runs])), over_seeds if len(runs) > 1 else 0)
    return {"percent": 100 * mean, "ci95": 100 * ci95, "seeds": (100 * values).tolist()}


def provenance(models: Iterable[Model], seeds: int) -> str:
    runs = [step.results for model in models for step in model.config.history if "hardware" in step.results]
    hardware = "; ".join(sorted({f"{run['hardware']}, {run['precision']}" for run in runs}))
    return f"{'Seed 0' if seeds == 1 else f'Seeds 0 to {seeds - 1}'}. Hardware: {hardware}."
