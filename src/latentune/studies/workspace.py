"""The folder in which studies keep their runs. A restart skips what is finished, and workers share out the rest."""

import hashlib
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from latentune.files import BusyError, claimed, write_text
from latentune.labelling.model_with_head import load_model
from latentune.messages import notice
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
