"""What this machine's processor is and can do."""

import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from latentune.deferred import torch


@cache
def _facts() -> str:
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return ""


def name() -> str:
    names = [line.partition(":")[2].strip() for line in _facts().splitlines() if "model name" in line]
    return names[0] if names else platform.machine()


def has_bf16() -> bool:
    """PyTorch has no public query for bf16. It is asked for AVX-512, which ATEN_CPU_CAPABILITY=avx2 turns off."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and ("avx512_bf16" in _facts() or has_bf16_tiles())


def has_bf16_tiles() -> bool:
    return "amx_bf16" in _facts()
