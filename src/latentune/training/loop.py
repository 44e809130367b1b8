"""The training loop."""

import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from latentune.progress import Progress, notice
from latentune.training.checkpoint import Position, load_checkpoint, save_checkpoint
from latentune.training.hardware import describe_hardware, keep_freed_memory, uses_bf16
from latentune.training.method import Method, Parts
from latentune.training.settings import Training

WARM_UP = 0.05
# Losses are read only this often, so that a GPU is not made to wait for the CPU at every step.
STEPS_BETWEEN_CHECKS = 25
CURVE_POINTS = 100


@dataclass(frozen=True)
class Outcome:
    """What a model's history keeps of a run. With a `failure`, the method holds its last good weights."""

    results: dict[str, Any]
    curves: dict[str, list[float]]
    failure: str | None = None


def train(method: Method, training: Training, device: torch.device, task: str, identity: dict[str, str]) -> Outcome:
    """Trains `method` in place. `identity` names the run, so that only its own checkpoint is resumed."""
    keep_freed_memory()
    optimisers = method.optimisers(training.learning_rate or method.learning_rate)
    peak_rates = [(group, group["lr"]) for optimiser in optimisers for group in optimiser.param_groups]
    position = _starting_position(training, identity, method, optimisers)
    bf16 = uses_bf16(training.precision, device)
    guard, window, failure = _Guard(method, position.step), list[Parts](), None
    started = time.monotonic() - position.seconds
    method.train()
    with Progress(task) as progress:
        while (done := _fraction_done(position, training)) < 1 and not failure:
            _seed_step(training.seed, position.step, device)
            for group, peak in peak_rates:
                group["lr"] = peak * (_annealing(done) if training.schedule == "anneal" else 1)
            with torch.autocast(device.type, torch.bfloat16, enabled=bf16):
                loss, parts = method(method.draw(done))
            method.zero_grad()
            loss.backward()
            for optimiser in optimisers:
                optimiser.step()
            window.append({name: part.detach() for name, part in ({"loss": loss} | parts).items()})
            position.step, position.seconds = position.step + 1, time.monotonic() - started
            saves = training.checkpoint_every and position.step % training.checkpoint_every == 0
            if saves or len(window) == STEPS_BETWEEN_CHECKS or _fraction_done(position, training) >= 1:
                means = {name: torch.stack([step[name] for step in window]).mean().item() for name in window[0]}
                window.clear()
                if failure := guard.check(means, position.step):
                    position.step = guard.good_step
                    break
                for name, value in ({"step": position.step} | means).items():
                    position.curves.setdefault(name, []).append(float(f"{value:.6g}"))
                progress.update(done, "  ".join(f"{name} {value:.4g}" for name, value in means.items()))
                if saves and training.checkpoint:
                    save_checkpoint(training.checkpoint, identity, position, method, optimisers)
    method.eval().zero_grad()
    if not failure:  # no later step would show what the last one did
        with torch.no_grad():
            failure = guard.check({"loss": method(method.draw(1))[0].item()}, position.step)
        position.step = guard.good_step if failure else position.step
    results = {
        "steps": position.step,
        "seconds": round(position.seconds, 1),
        "hardware": describe_hardware(device),
        "precision": "bf16" if bf16 else "fp32",
    }
    return Outcome(results, {name: _thinned(curve) for name, curve in position.curves.items()}, failure)


def _starting_position(
    training: Training, identity: dict[str, str], method: Method, optimisers: list[Optimizer]
) -> Position:
    if not (training.resume and training.checkpoint):
        return Position()
    if not Path(training.checkpoint).exists():
        notice(f"There is no checkpoint {training.checkpoint} yet, so this run starts from the beginning.")
        return Position()
    position = load_checkpoint(training.checkpoint, identity, method, optimisers)
    notice(f"Resuming from step {position.step:,}.")
    return position


def _fraction_done(position: Position, training: Training) -> float:
    return max(position.step / (training.steps or math.inf), position.seconds / 60 / (training.minutes or math.inf))


def _annealing(done: float) -> float:
    return min(done / WARM_UP + 0.02, (1 - done) / (1 - WARM_UP), 1)


def _seed_step(seed: int, step: int, device: torch.device) -> None:
    """Each step has a seed of its own, so a resumed run needs no random state."""
    own = int(np.random.SeedSequence([seed, step]).generate_state(1)[0])
    if device.type == "cpu":
        torch.default_generator.manual_seed(own)
    else:
        torch.manual_seed(own)


def _thinned(curve: list[float]) -> list[float]:
    return curve[:: -math.ceil(len(curve) / CURVE_POINTS)][::-1]


class _Guard:
    """Keeps the last weights known to be good: those after which the loss stayed finite."""

    def __init__(self, method: Method, step: int) -> None:
        self._method = method
        self._good = self._on_trial = self._copy()
        self.good_step = self._trial_step = step

    def _copy(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self._method.state_dict().items()}

    def check(self, means: dict[str, float], step: int) -> str | None:
        """On a failure, puts the good weights back and returns the diagnosis."""
        weights = self._copy()
        broken = [name for name, value in means.items() if not math.isfinite(value)]
        if not broken and torch.stack([tensor.isfinite().all() for tensor in weights.values()]).all():
            self._good, self.good_step = self._on_trial, self._trial_step
            self._on_trial, self._trial_step = weights, step
            return None
        self._method.load_state_dict(self._good)
        return (
            f"Training diverged between steps {min(self._trial_step + 1, step)} and {step}: "
            f"{', '.join(broken) or 'the weights'} turned non-finite (NaN or infinity). "
            "Lower --learning-rate or --strength, or try --precision fp32."
        )
