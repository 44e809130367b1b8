"""The training loop."""

import math
import time
from dataclasses import dataclass

import torch
from torch import Tensor

from latentune.messages import Task, notice
from latentune.vae.training import ranks
from latentune.vae.training.checkpoint import Checkpoint, Guard, Identity, Interrupts, Position
from latentune.vae.training.method import Method
from latentune.vae.training.settings import Training
from latentune.vae.training.step import Stepper

#: To read the losses means to wait for the device, so it is done only this often.
STEPS_BETWEEN_CHECKS = {"cpu": 25, "mps": 25, "cuda": 100}
SECONDS_BETWEEN_CHECKPOINTS = 300
CURVE_POINTS = 100


@dataclass(frozen=True)
class Outcome:
    """How a run ended. After a `failure`, the method holds its last good weights, and `steps` says when it had them."""

    steps: int
    seconds: float
    curves: dict[str, list[float]]
    failure: str | None


def train(method: Method, training: Training, device: torch.device, task: str, identity: Identity = dict) -> Outcome:
    """Trains `method` in place, together with any other ranks."""
    step = Stepper(method.train(), training, device)
    checkpoint = training.checkpoint and Checkpoint(training.checkpoint, identity, method, step.update.optimisers)
    position = checkpoint.load() if checkpoint and training.resume else Position()
    guard, window, failure = Guard(method, position.step), list[Tensor](), None
    started, saved_at = time.monotonic() - position.seconds, position.seconds
    with Interrupts(hold=bool(checkpoint), impatient=ranks.count() == 1) as interrupts, Task(task) as progress:
        while (done := _fraction_done(position, training)) < 1:
            window.append(step(position.step, done))
            progress.follow_load()
            position.step += 1
            position.seconds, stop = _agreed(time.monotonic() - started, interrupts.pending)
            ends = stop or _fraction_done(position, training) >= 1
            saves = checkpoint and (ends or _checkpoint_is_due(position, training, saved_at))
            if not (ends or saves or len(window) == STEPS_BETWEEN_CHECKS[device.type]):
                continue
            means, window = _means(step.update.names, window), []
            if failure := guard.check(means, position.step):
                break
            for name, value in ({"step": position.step} | means).items():
                position.curves.setdefault(name, []).append(float(f"{value:.6g}"))
            losses = "  ".join(f"{name} {value:.4g}" for name, value in means.items())
            progress.update(min(_fraction_done(position, training), 1), f"in training: {losses}")
            if checkpoint and saves:
                saved_at = position.seconds
                if checkpoint.save(position) and stop:
                    notice(f"Step {position.step:,} is saved in {checkpoint.path}.")
            if stop:
                ranks.from_first(torch.zeros(()))  # torchrun ends all ranks when one exits, so none may before the save
                interrupts.release(int(stop))
    method.eval().zero_grad()
    if not failure:  # no later step would show what the last one did
        with torch.no_grad():
            loss = method(method.batch_at(1))[0]
        failure = guard.check(_means(["loss"], [loss[None]]), position.step)
    curves = {name: curve[:: -math.ceil(len(curve) / CURVE_POINTS)][::-1] for name, curve in position.curves.items()}
    seconds = _agreed(time.monotonic() - started)[0]  # only now has the device caught up
    return Outcome(guard.good_step if failure else position.step, seconds, curves, failure)


def _fraction_done(position: Position, training: Training) -> float:
    return max(position.step / (training.steps or math.inf), position.seconds / 60 / (training.minutes or math.inf))


def _checkpoint_is_due(position: Position, training: Training, saved_at: float) -> bool:
    if training.checkpoint_every:
        return position.step % training.checkpoint_every == 0
    return position.seconds - saved_at > SECONDS_BETWEEN_CHECKPOINTS


def _agreed(*values: float) -> list[float]:
    """The largest of each over the ranks, so that all of them save and stop at one step."""
    return ranks.stacked(torch.tensor(values, dtype=torch.float64)).amax(0).tolist()


def _means(names: list[str], window: list[Tensor]) -> dict[str, float]:
    """The loss and each of its parts, averaged over the steps and the ranks."""
    return dict(zip(names, ranks.stacked(torch.stack(window).float().mean(0)).mean(0).tolist(), strict=True))
