"""One step of training. Nothing in it waits for the device."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from latentune.vae.training import ranks
from latentune.vae.training.hardware import check_compiler, uses_bf16
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.settings import Training

WARM_UP = 0.05


class Stepper:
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
