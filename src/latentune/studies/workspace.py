"""The folder in which studies keep their runs, so that a restart skips what is finished."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from latentune.files import atomically
from latentune.models.model import Model, load_model
from latentune.progress import notice
from latentune.studies.budgets import Budget
from latentune.training.hardware import choose_device

STEPS_BETWEEN_CHECKPOINTS = 1000


def _digest(*described: Any) -> str:
    return hashlib.sha256(json.dumps(described, sort_keys=True).encode()).hexdigest()[:10]


@dataclass(frozen=True)
class Workspace:
    folder: Path
    budget: Budget
    device: str

    def model(self, name: str, train: Callable[..., Model], origin: Any, **settings: Any) -> Model:
        """`train(**settings)`, or what that gave before. `origin` tells apart the data and models it starts from."""
        path = self.folder / "models" / f"{name}-{_digest(origin, settings)}"
        if not path.exists():
            notice(f"Training {name}: {', '.join(f'{key}={value}' for key, value in settings.items())}")
            checkpoint = path.with_name(f"{path.name}.checkpoint")
            keeping = {"checkpoint": checkpoint, "checkpoint_every": STEPS_BETWEEN_CHECKPOINTS}
            trained = train(**settings, **keeping, resume=checkpoint.exists(), device=self.device)
            if not path.exists():  # another study in the same folder may have got there first
                trained.save(path)
            checkpoint.unlink(missing_ok=True)
        return load_model(path).to(choose_device(self.device))

    def measured(self, model: Model, measure: Callable[..., dict[str, Any]], origin: Any, **settings: Any) -> Any:
        """`measure(**settings)` of `model`, or what that gave before."""
        path = self.folder / "measurements" / f"{model.fingerprint()}-{_digest(origin, settings)}.json"
        if not path.exists():
            self.write(path, json.dumps(measure(**settings)))
        return json.loads(path.read_text(encoding="utf-8"))

    @staticmethod
    def write(path: Path, text: str) -> None:
        with atomically(path) as staged:
            staged.write_text(text + "\n", encoding="utf-8")
