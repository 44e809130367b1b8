"""CUDA graphs. With networks as small as ours, launching a step's kernels one by one takes longer than running them."""

import random
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


class Recorded:
    """Runs a `function` of tensors on a GPU. For each shape of its arguments, later calls replay the second one.

    A replay runs no Python. So a call is not recorded if it waits for the GPU, draws random numbers on the processor,
    or sets an attribute within the `module`, as an imported network may. Each replay writes over the last one's result.
    """

    def __init__(self, function: Callable[..., Any], module: nn.Module, device: torch.device) -> None:
        self._function, self._module, self._device = function, module, device
        self._calls = Counter[Hashable]()
        self._pool = torch.cuda.graph_pool_handle()
        self.replays: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        shapes = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in _leaves(arguments))
        self._calls[shapes] += 1
        if self._calls[shapes] != 2:  # the first call sets up the optimisers and the libraries
            return self.replays.get(shapes, self._function)(*arguments)
        before = HostState(self._module)
        with _waits() as waits:
            result = self._function(*arguments)
        if not waits and before.is_unchanged():
            self.replays[shapes] = self._record(deepcopy(arguments))
        return result

    def _record(self, inputs: tuple[Any, ...]) -> Callable[..., Any]:
        graph, stream = torch.cuda.CUDAGraph(), _stream_for(self._device)
        # Other threads, such as a server's, may go on using the GPU.
        with torch.cuda.device(self._device), torch.cuda.graph(graph, self._pool, stream, "thread_local"):
            result = self._function(*inputs)

        def replay(*arguments: Any) -> Any:
            for read, given in zip(_leaves(inputs), _leaves(arguments), strict=True):
                if isinstance(read, Tensor):
                    read.copy_(given)
            graph.replay()
            return result

        return replay


class HostState:
    """What a call could change outside the GPU: the processor's random generators, and a module's attributes."""

    def __init__(self, module: nn.Module) -> None:
        self._module = module
        self._before = self._generators(), self._attributes()

    def is_unchanged(self) -> bool:
        generators, attributes = self._before
        return generators == self._generators() and [*map(id, attributes)] == [*map(id, self._attributes())]

    def _attributes(self) -> list[Any]:
        return [*self._module.buffers(), *(value for part in self._module.modules() for value in vars(part).values())]

    @staticmethod
    def _generators() -> tuple[Any, ...]:
        numpys = [np.asarray(part).tobytes() for part in np.random.get_state()]  # noqa: NPY002
        return random.getstate(), numpys, torch.get_rng_state().numpy().tobytes()


def _leaves(nested: Any) -> Iterator[Any]:
    if isinstance(nested, tuple):
        for part in nested:
            yield from _leaves(part)
    else:
        yield nested


@contextmanager
def _waits() -> Iterator[list[warnings.WarningMessage]]:
    """After the block, the list has a warning for each time that it waited for the GPU."""
    mode = torch.cuda.get_sync_debug_mode()
    with warnings.catch_warnings(record=True, action="ignore") as waits:
        warnings.filterwarnings("always", "called a synchronizing")
        torch.cuda.set_sync_debug_mode("warn")
        try:
            yield waits
        finally:
            torch.cuda.set_sync_debug_mode(mode)


@cache
def _stream_for(device: torch.device) -> torch.cuda.Stream:
    """Always the same, since cuBLAS keeps a workspace for each stream that it has seen."""
    return torch.cuda.Stream(device)
