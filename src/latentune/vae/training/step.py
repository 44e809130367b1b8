"""One step of training: a batch is drawn, and then learned from. Nothing in it waits for the device."""

import warnings
from collections.abc import Callable, Hashable
from contextlib import nullcontext
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from latentune.vae.training import ranks
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.recording import Recorded, can_be_replayed
from latentune.vae.training.settings import Training, check_compiler, uses_bf16

WARM_UP = 0.05
Autocast = Callable[[], torch.autocast]


class Stepper:
    """Neither half refers back to it. The garbage collector might otherwise free a graph while another is recorded."""

    def __init__(self, method: Method, training: Training, device: torch.device) -> None:
        self._method, self._training, self._device = method, training, device
        bf16 = uses_bf16(training.precision, device)
        self._autocast = partial(torch.autocast, device.type, torch.bfloat16, enabled=bf16)
        self.update = Update(method, training, device, self._autocast)
        self.draw: Callable[[Hashable, Tensor], Any] = method.draw
        self.learn: Callable[[Any], Tensor] = self.update
        if device.type == "cuda" and method.may_be_recorded and can_be_replayed(method) and ranks.count() == 1:
            self.draw, self.learn = Recorded(method.draw, device), Recorded(self.update, device)

    def __call__(self, number: int, done: float) -> Tensor:
        """Takes step `number`, with the fraction `done` of the run behind it, and gives the loss and its parts."""
        _seed(self._training.seed, number, self._device)
        self.update.scale_rates(_annealing(done) if self._training.schedule == "anneal" else 1)
        with self._autocast():
            batch = self.draw(self._method.plan(done), torch.full((), done, device=self._device))
        return self.learn(batch).clone()


class Update:
    """Changes the weights by the gradient of one batch's loss. Gives a number for each of `names`."""

    def __init__(self, method: Method, training: Training, device: torch.device, autocast: Autocast) -> None:
        self._method, self._device, self._autocast = method, device, autocast
        self._loss = _wrapped(method, training, device)
        self._parameters = list(method.parameters())
        self.names: list[str] = []
        self.optimisers = method.optimisers(training.learning_rate or method.learning_rate)
        self._groups = [group for each in self.optimisers for group in each.param_groups]
        # As tensors, since a CUDA graph would keep the numbers that it was recorded with.
        self._peak_rates = torch.tensor([float(group["lr"]) for group in self._groups], device=device)
        self._rates = self._peak_rates.clone()
        for group, rate in zip(self._groups, self._rates, strict=True):
            group["lr"] = rate

    def scale_rates(self, share: float) -> None:
        torch.mul(self._peak_rates, share, out=self._rates)

    def __call__(self, batch: Any) -> Tensor:
        for parameter in self._parameters:
            parameter.grad = None
        with self._autocast():
            loss, parts = self._loss(batch)
        self.names = ["loss", *parts]
        watched = torch.stack([each.detach().float() for each in (loss, *parts.values())])
        loss.backward()
        for group in self._groups:  # AdamW asks to be told, though its fused form is the same either way
            group["capturable"] = loss.is_cuda and torch.cuda.is_current_stream_capturing()
        with self._autocast() if self._method.muon_in_bf16 else nullcontext():
            for optimiser in self.optimisers:
                optimiser.step()
        ranks.share_buffers(self._method, self._device)
        return watched


def _wrapped(method: Method, training: Training, device: torch.device) -> Callable[[Any], tuple[Tensor, Parts]]:
    """The method's loss, shared among any ranks, and compiled if that was asked for."""
    loss: Callable[[Any], tuple[Tensor, Parts]] = method
    if ranks.count() > 1:
        # Both allow unused parameters, such as a baseline's decoder's.
        graph: dict[str, Any] = {"static_graph" if method.fixed_graph else "find_unused_parameters": True}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*broadcast_buffers")  # older PyTorch lacks its successor
            loss = DistributedDataParallel(method, broadcast_buffers=False, **graph)
        ranks.share_buffers(method, device)
    if training.compile:
        check_compiler(device)
        loss = torch.compile(loss)
    return loss


def _annealing(done: float) -> float:
    return min(done / WARM_UP + 0.02, (1 - done) / (1 - WARM_UP), 1)


def _seed(seed: int, step: int, device: torch.device) -> None:
    """Each step of each rank has a seed of its own, so a resumed run needs no random state. A replay reads it too."""
    own = int(np.random.SeedSequence([seed, step, ranks.own()]).generate_state(1)[0])
    torch.default_generator.manual_seed(own)  # `torch.manual_seed` would take as long as a small step
    if device.type == "cuda":
        torch.cuda.manual_seed_all(own)
    elif device.type == "mps":
        torch.mps.manual_seed(own)
