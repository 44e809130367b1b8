"""Working as one with the other processes of torch.distributed's default group. Alone, all of this does nothing."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, distributed, nn

from latentune import torchrun


def count() -> int:
    return distributed.get_world_size() if distributed.is_available() and distributed.is_initialized() else 1


def own() -> int:
    return distributed.get_rank() if count() > 1 else 0


@contextmanager
def joined() -> Iterator[None]:
    """Forms the group, if torchrun started several processes."""
    if torchrun.launched() == 1:
        yield
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


def stacked(tensor: Tensor) -> Tensor:
    """Every rank's, without gradient: (...) -> (ranks, ...)."""
    if count() == 1:
        return tensor.detach()[None]
    parts = [tensor.new_empty(tensor.shape) for _ in range(count())]
    distributed.all_gather(parts, tensor.detach().contiguous())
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
        distributed.broadcast(tensor, 0)
    return tensor


def bytes_from_first(content: bytes) -> bytes:
    """As a tensor, since torch's own way to send objects pickles them."""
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
