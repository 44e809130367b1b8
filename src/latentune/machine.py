"""Facts of this machine: what its hardware can do, and this process's rank among those that `torchrun` started."""

import os
import platform
from contextlib import suppress
from functools import cache
from pathlib import Path

from latentune.deferred import torch

#: A floor under what `exp` is given, since processors are very slow at subnormal floats.
LOWEST_EXPONENT = -40


@cache
def _facts() -> str:
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return ""


def name() -> str:
    """Of the processor."""
    names = [line.partition(":")[2].strip() for line in _facts().splitlines() if "model name" in line]
    return names[0] if names else platform.machine()


def has_bf16(device: "torch.device") -> bool:
    """In hardware. Emulated, it is several times slower than fp32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and processor_has_bf16()


def processor_has_bf16() -> bool:
    """PyTorch has no public query for bf16. It is asked for AVX-512, which ATEN_CPU_CAPABILITY=avx2 turns off."""
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and ("avx512_bf16" in _facts() or "amx_bf16" in _facts())


def has_bf16_vectors() -> bool:
    """Whether oneDNN computes bf16 here with AVX-512, as opposed to AMX's tiles."""
    return torch.backends.mkldnn.is_available() and processor_has_bf16() and "amx_bf16" not in _facts()


def processes() -> int:
    """How many `torchrun` started. Without `torchrun`, this is the first and only one."""
    return int(os.environ.get("WORLD_SIZE", "1")) if "RANK" in os.environ else 1


def is_first() -> bool:
    """Only the first process prints and writes."""
    return processes() == 1 or os.environ["RANK"] == "0"


def local_rank() -> int:
    return int(os.environ.get("LOCAL_RANK", "0"))
