"""The folder in which studies keep their runs, and the result that each gives back.

A restart skips what is finished, and workers share out the rest.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from latentune.files import BusyError, claimed, write_text
from latentune.labelling.model_with_head import load_model
from latentune.messages import notice
from latentune.metrics.evaluation.episodes import mean_and_interval
from latentune.studies.budgets import Budget
from latentune.vae.model import Model
from latentune.vae.training.settings import choose_device

Item = TypeVar("Item")
Made = TypeVar("Made")


def each(work: Callable[[Item], Made], items: Iterable[Item]) -> list[Made]:
    """`map`, for independent runs. It skips those that other workers hold, and raises `BusyError` only at the end."""
    made, busy = [], None
    for item in items:
        try:
            made.append(work(item))
        except BusyError as error:
            busy = busy or error
    if busy:
        raise busy
    return made


def patiently(study: Callable[[], Made]) -> Made:
    """Runs `study`. Whenever other workers hold all the runs that are left, waits for one of them and tries again."""
    while True:
        try:
            return study()
        except BusyError as busy:
            notice(f"Waiting for another worker to finish {Path(busy.path).name}.")
            with claimed(busy.path, wait=True):
                pass


def _digest(*described: Any) -> str:
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:10]


def _once(path: Path, make: Callable[[], None]) -> Path:
    if not path.exists():
        with claimed(path):
            if not path.exists():  # another worker may just have finished it
                make()
    return path


@dataclass(frozen=True)
class Workspace:
    folder: Path
    budget: Budget
    device: str

    def model(self, name: str, train: Callable[..., Model], origin: Any, **settings: Any) -> Model:
        """`train(**settings)`, or what that gave before. `origin` tells apart the data and models it starts from."""
        path = self.folder / "models" / f"{name}-{_digest(origin, settings)}"
        checkpoint = path.with_name(f"{path.name}.checkpoint")

        def make() -> None:
            notice(f"Training {name}: {', '.join(f'{key}={value}' for key, value in settings.items())}")
            train(**settings, checkpoint=checkpoint, resume=checkpoint.exists(), device=self.device).save(path)
            checkpoint.unlink(missing_ok=True)

        return load_model(_once(path, make)).to(choose_device(self.device))

    def measured(self, model: Model, measure: Callable[..., dict[str, Any]], origin: Any, **settings: Any) -> Any:
        """`measure(**settings)` of `model`, or what that gave before."""
        path = self.folder / "measurements" / f"{model.fingerprint()}-{_digest(origin, settings)}.json"
        return json.loads(_once(path, lambda: write_text(path, json.dumps(measure(**settings)))).read_bytes())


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
