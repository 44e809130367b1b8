"""The training loop, and its step."""

import math
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from latentune.messages import Task, notice
from latentune.vae.training import ranks
from latentune.vae.training.checkpoint import Checkpoint, Guard, Identity, Interrupts, Position
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.settings import Training, check_compiler, uses_bf16

# Losses are read only this often, so that a GPU is not made to wait for the CPU at every step.
STEPS_BETWEEN_CHECKS = 25
SECONDS_BETWEEN_CHECKPOINTS = 300
CURVE_POINTS = 100
WARM_UP = 0.05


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
    checkpoint = training.checkpoint and Checkpoint(training.checkpoint, identity, method, step.optimisers)
    position = checkpoint.load() if checkpoint and training.resume else Position()
    guard, window, failure = Guard(method, position.step), list[Parts](), None
    started, saved_at = time.monotonic() - position.seconds, position.seconds
    with Interrupts(hold=bool(checkpoint), impatient=ranks.count() == 1) as interrupts, Task(task) as progress:
        while (done := _fraction_done(position, training)) < 1:
            window.append(step(position.step, done))
            position.step += 1
            position.seconds, stop = _agreed(time.monotonic() - started, interrupts.pending)
            ends = stop or _fraction_done(position, training) >= 1
            saves = checkpoint and (ends or _checkpoint_is_due(position, training, saved_at))
            if not (ends or saves or len(window) == STEPS_BETWEEN_CHECKS):
                continue
            means, window = _means(window), []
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
            failure = guard.check(_means([{"loss": method(method.draw(1))[0]}]), position.step)
    curves = {name: curve[:: -math.ceil(len(curve) / CURVE_POINTS)][::-1] for name, curve in position.curves.items()}
    return Outcome(guard.good_step if failure else position.step, position.seconds, curves, failure)


def _fraction_done(position: Position, training: Training) -> float:
    return max(position.step / (training.steps or math.inf), position.seconds / 60 / (training.minutes or math.inf))


def _checkpoint_is_due(position: Position, training: Training, saved_at: float) -> bool:
    if training.checkpoint_every:
        return position.step % training.checkpoint_every == 0
    return position.seconds - saved_at > SECONDS_BETWEEN_CHECKPOINTS


def _agreed(*values: float) -> list[float]:
    """The largest of each over the ranks, so that all of them save and stop at one step."""
    return ranks.stacked(torch.tensor(values, dtype=torch.float64)).amax(0).tolist()


def _means(window: list[Parts]) -> dict[str, float]:
    """Each part of the loss, averaged over the steps and the ranks."""
    values = torch.stack([part.float() for parts in window for part in parts.values()]).view(len(window), -1)
    return dict(zip(window[0], ranks.stacked(values.mean(0)).mean(0).tolist(), strict=True))


class Stepper:
    """One step of training. Nothing in it waits for the device."""

    def __init__(self, method: Method, training: Training, device: torch.device) -> None:
        self.optimisers = method.optimisers(training.learning_rate or method.learning_rate)
        self._peak_rates = [(group, group["lr"]) for each in self.optimisers for group in each.param_groups]
        self._method, self._training, self._device = method, training, device
        self._bf16 = uses_bf16(training.precision, device)
        self._parameters = list(method.parameters())
        self._loss: Callable[[Any], tuple[Tensor, Parts]] = method
        if ranks.count() > 1:
            # Both allow unused parameters, such as a baseline's decoder's.
            graph: dict[str, Any] = {"static_graph" if method.fixed_graph else "find_unused_parameters": True}
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", ".*broadcast_buffers")  # older PyTorch lacks its successor
                self._loss = DistributedDataParallel(method, broadcast_buffers=False, **graph)
            ranks.share_buffers(method, device)
        if training.compile:
            check_compiler(device)
            self._loss = torch.compile(self._loss, mode="reduce-overhead")  # which on a GPU records CUDA graphs

    def __call__(self, number: int, done: float) -> Parts:
        """Takes step `number`, with the fraction `done` of the run behind it, and gives the loss and its parts."""
        _seed(self._training.seed, number, self._device)
        for group, peak in self._peak_rates:
            group["lr"] = peak * (_annealing(done) if self._training.schedule == "anneal" else 1)
        for parameter in self._parameters:
            parameter.grad = None
        if self._training.compile:
            torch.compiler.cudagraph_mark_step_begin()
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16):
            batch = self._method.draw(done)
            torch.clear_autocast_cache()  # older PyTorch would reuse weights that `draw` cast without gradients
            loss, parts = self._loss(batch)
        # Copies, since a CUDA graph writes its next outputs over these.
        watched = {name: part.detach().clone() for name, part in ({"loss": loss} | parts).items()}
        loss.backward()
        with torch.autocast(self._device.type, torch.bfloat16, enabled=self._bf16 and self._method.muon_in_bf16):
            for optimiser in self.optimisers:
                optimiser.step()
        ranks.share_buffers(self._method, self._device)
        return watched


def _annealing(done: float) -> float:
    return min(done / WARM_UP + 0.02, (1 - done) / (1 - WARM_UP), 1)


def _seed(seed: int, step: int, device: torch.device) -> None:
    """Each step of each rank has a seed of its own, so a resumed run needs no random state."""
    own = int(np.random.SeedSequence([seed, step, ranks.own()]).generate_state(1)[0])
    if device.type == "cpu":
        torch.default_generator.manual_seed(own)
    else:
        torch.manual_seed(own)
