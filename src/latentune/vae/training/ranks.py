"""Communication among the processes (ranks) of torch.distributed's default group. With one process it is a no-op."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, distributed, nn

from latentune.messages import LatentuneError


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def own() -> int:
    return distributed.get_rank() if count() > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    """Forms the group, from the settings that torchrun gives."""
    has_nccl = torch.cuda.is_available() and distributed.is_nccl_available()
    output = os.dup(1)
    os.dup2(2, 1)  # some releases of gloo log to standard output, which is for results
    try:
        distributed.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    finally:
        os.dup2(output, 1)
        os.close(output)
    try:
        yield
    except RuntimeError as error:
        if "by peer" in str(error):
            raise LatentuneError("Another process of this run has stopped. See its message.") from error
        raise
    finally:
        distributed.destroy_process_group()


def _group_for(tensor: Tensor) -> Any:
    """A program's own group may have only NCCL, which carries no tensors of the CPU."""
    return _with_gloo(distributed.group.WORLD) if tensor.is_cpu and distributed.get_backend() == "nccl" else None


@lru_cache(maxsize=1)
def _with_gloo(world: Any) -> Any:
    return distributed.new_group(backend="gloo")


def stacked(tensor: Tensor) -> Tensor:
    """Gathers `tensor` from every rank, without gradient: (...) -> (ranks, ...)."""
    if count() == 1:
        return tensor.detach()[None]
    parts = [tensor.new_empty(tensor.shape) for _ in range(count())]
    distributed.all_gather(parts, tensor.detach().contiguous(), _group_for(tensor))
    return torch.stack(parts)


def pooled(rows: Tensor) -> Tensor:
    """Every rank's rows, for a statistic of the whole batch that all ranks compute: (n, ...) -> (ranks × n, ...).

    Each rank's gradient reaches only its own rows, and gradients are then averaged, so here it is scaled up.
    """
    if count() == 1:
        return rows
    parts = list(stacked(rows))
    parts[own()] = rows.detach() + count() * (rows - rows.detach())
    return torch.cat(parts)


def from_first(tensor: Tensor) -> Tensor:
    """Overwrites `tensor` with the first rank's."""
    if count() > 1:
        distributed.broadcast(tensor, 0, _group_for(tensor))
    return tensor


def bytes_from_first(content: bytes) -> bytes:
    """Broadcasts the first rank's bytes as a tensor, since torch's own way to send objects pickles them."""
    if count() == 1:
        return content
    size = int(from_first(torch.tensor(len(content))))
    if not size:
        return b""
    received = bytearray(content) if own() == 0 else bytearray(size)
    from_first(torch.frombuffer(received, dtype=torch.uint8))
    return bytes(received)


def share_buffers(module: nn.Module, device: torch.device) -> None:
    """Gives every rank the first one's running statistics.

    DistributedDataParallel would do so only before a step, which leaves ranks unequal at a checkpoint and at the end.
    """
    if count() == 1:
        return
    buffers = [each for each in module.buffers() if each.is_floating_point() and each.device.type == device.type]
    if buffers:
        together = from_first(torch.cat([buffer.flatten() for buffer in buffers]))
        for buffer, part in zip(buffers, together.split([buffer.numel() for buffer in buffers]), strict=True):
            buffer.copy_(part.view(buffer.shape))
