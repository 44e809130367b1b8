"""CUDA graphs. With networks as small as ours, launching a step's kernels one by one takes longer than running them."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from latentune.vae.training.convolutions import has_hooks

SWITCH = "LATENTUNE_CUDA_GRAPHS"


def can_be_replayed(module: nn.Module) -> bool:
    """A replay runs no Python. Only PyTorch's layers and ours are known to keep no state there, and draw nothing."""
    known = ("torch.nn.", "latentune.")
    return os.environ.get(SWITCH) != "0" and all(
        type(part).__module__.startswith(known) and not has_hooks(part) for part in module.modules()
    )


class Recorded:
    """Runs a `function` of tensors on a GPU. For each shape of its arguments, later calls replay the second one.

    A call that waits for the GPU is not recorded. Each replay writes over the last one's result.
    """

    def __init__(self, function: Callable[..., Any], device: torch.device) -> None:
        self._function, self._device = function, device
        self._calls = Counter[Hashable]()
        self._pool = torch.cuda.graph_pool_handle()
        self.replays: dict[Hashable, Callable[..., Any]] = {}

    def __call__(self, *arguments: Any) -> Any:
        shapes = tuple(leaf.shape if isinstance(leaf, Tensor) else leaf for leaf in _leaves(arguments))
        self._calls[shapes] += 1
        if self._calls[shapes] != 2:  # the first call sets up the optimisers and the libraries
            return self.replays.get(shapes, self._function)(*arguments)
        with _waits() as waits:
            result = self._function(*arguments)
        if not waits:
            self.replays[shapes] = self._record(deepcopy(arguments))
        return result

    def _record(self, inputs: tuple[Any, ...]) -> Callable[..., Any]:
        graph, stream = torch.cuda.CUDAGraph(), _stream_for(self._device)
        try:
            # Other threads, such as a server's, may go on using the GPU.
            with torch.cuda.device(self._device), torch.cuda.graph(graph, self._pool, stream, "thread_local"):
                result = self._function(*inputs)
        except RuntimeError as error:
            error.add_note(f"A step could not be recorded as a CUDA graph. To train without graphs, set {SWITCH}=0.")
            raise

        def replay(*arguments: Any) -> Any:
            for read, given in zip(_leaves(inputs), _leaves(arguments), strict=True):
                if isinstance(read, Tensor):
                    read.copy_(given)
            graph.replay()
            return result

        return replay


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
