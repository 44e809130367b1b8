"""What a study works with: its budget, the folder that keeps its runs, and the result that it gives back.

A restart skips what is finished, and workers share out the rest.
"""

import hashlib
import json
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from matplotlib.figure import Figure

from latentune import options
from latentune.files import BusyError, claimed, write_text
from latentune.labelling.model_with_head import load_model
from latentune.messages import notice
from latentune.metrics.evaluation.episodes import mean_and_interval
from latentune.vae.model import Model
from latentune.vae.networks import Modules
from latentune.vae.training.settings import choose_device

Setting = TypeVar("Setting")
Item = TypeVar("Item")
Made = TypeVar("Made")


class Budget:
    """The settings of the budget with this `name`. Any `seeds` take the place of its own numbers of seeds."""

    def __init__(self, name: options.Budget, seeds: int | None = None) -> None:
        def pick(smoke: Setting, cpu: Setting, gpu: Setting) -> Setting:
            return {"smoke": smoke, "cpu": cpu, "gpu": gpu}[name]

        # Omniglot
        self.pretraining_steps = pick(2, 1500, 20_000)
        self.steps = pick(2, 4000, 30_000)  # for a row of a table
        self.seeds = seeds or pick(1, 1, 3)
        # For a trial of C on validation classes, a point of the sweep, or a column of figure 4-1
        self.trial_steps = pick(1, 150, 10_000)
        self.trial_Cs: tuple[float, ...] = pick((1, 100), (10, 1000), (1, 3, 10, 30, 100, 250, 1000))
        self.swept_Cs: tuple[float, ...] = pick(
            (0, math.inf), (0, 0.1, 1, 10, 1000, math.inf), (0, 0.01, 0.1, 1, 10, 100, 1000, math.inf)
        )
        self.long_steps = pick(2, 3000, 60_000)  # for the `unlabelled` study
        self.long_seeds = seeds or pick(2, 3, 3)
        self.best_steps = pick(2, 24_000, 100_000)  # for the `all-labels` study
        # For contrastive pretraining and each fine-tuning after it; None for the verbs' defaults
        self.view_steps = pick(2, None, 30_000)
        self.episodes = pick(4, 2000, 10_000)

        # dSprites
        self.factor_training: dict[str, Any] = pick(
            {"arch": "folded", "steps": 2},
            {"arch": "folded", "steps": 1500},
            {"arch": "conv64", "steps": 300_000, "learning_rate": 1e-4, "schedule": "constant"},
        )
        self.factor_seeds = seeds or pick(1, 1, 50)
        self.strengths: tuple[int, ...] = pick((2,), (0, 3), (0, 1, 2, 3, 4, 5))  # which of each objective's six
        self.factor_rows = pick(150, 15_000, 15_000)  # items to score on, split two to one
        self.dci_rows = pick(15, 1500, 15_000)  # the same for DCI, which takes far longer

        # Pairs
        # For the toy mixture, the lengths of run, and the start from a trained model
        self.pair_seeds = seeds or pick(1, 3, 10)
        # Of the paper's loss, which is given its best
        self.pair_strengths: tuple[float, ...] = pick((4,), (1, 2, 4, 8), (1, 2, 4, 6, 8, 16))
        self.pair_steps: tuple[int, ...] = pick((2,), (1500, 6000), (30_000, 300_000))
        self.toy_steps = pick(2, 1500, 20_000)
        self.warm_steps: tuple[int, ...] = pick((1,), (400, 1500), (1000, 4000, 16_000, 64_000))
        self.reasoning_steps = pick(2, 2000, 50_000)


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
class RunFolder:
    """Keeps each model and each measurement under a hash of all that went into it."""

    folder: Path
    device: str

    def model(self, name: str, train: Callable[..., Model], origin: Any, **settings: Any) -> Model:
        """`train(**settings)`, or what that gave before. `origin` tells apart the data and models it starts from."""
        return self.opened(self.trained(name, train, origin, settings, title=name))

    def opened(self, path: Path, modules: Modules | None = None) -> Model:
        return load_model(path, modules).to(choose_device(self.device))

    def trained(
        self, name: str, train: Callable[..., Model], origin: Any, settings: dict[str, Any], title: str
    ) -> Path:
        """The folder of that `model`. The `title` is only shown."""
        path = self.folder / "models" / f"{name}-{_digest(origin, settings)}"
        checkpoint = path.with_name(f"{path.name}.checkpoint")

        def checkpoints() -> list[Path]:
            """A verb that trains in several stages numbers them."""
            return list(path.parent.glob(f"{checkpoint.name}*"))

        def make() -> None:
            notice(f"Training {title}: {', '.join(f'{key}={value}' for key, value in settings.items())}")
            train(**settings, checkpoint=checkpoint, resume=bool(checkpoints()), device=self.device).save(path)
            for finished in checkpoints():
                finished.unlink()

        return _once(path, make)

    def measured(self, model: Model, measure: Callable[..., dict[str, Any]], origin: Any, **settings: Any) -> Any:
        """`measure(**settings)` of `model`, or what that gave before."""
        path = self.folder / "measurements" / f"{model.fingerprint()}-{_digest(origin, settings)}.json"
        return json.loads(_once(path, lambda: write_text(path, json.dumps(measure(**settings)))).read_bytes())


@dataclass(frozen=True)
class Workspace(RunFolder):
    budget: Budget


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
