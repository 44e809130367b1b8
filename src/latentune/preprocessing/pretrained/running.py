"""Where, and how precisely, a frozen model runs. It is called from deep inside a preprocessing."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from latentune import processor
from latentune.deferred import torch

_device: ContextVar[torch.device | str] = ContextVar("device", default="cpu")


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


def current_device() -> torch.device:
    return torch.device(_device.get())


def has_bf16(device: torch.device) -> bool:
    """In hardware. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and processor.has_bf16()
