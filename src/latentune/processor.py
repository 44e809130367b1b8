"""What this machine's processor is and can do."""

import platform
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def _facts() -> str:
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return ""


def name() -> str:
    names = [line.partition(":")[2].strip() for line in _facts().splitlines() if "model name" in line]
    return names[0] if names else platform.machine()


def has_bf16() -> bool:
    return "avx512_bf16" in _facts() or has_bf16_tiles()


def has_bf16_tiles() -> bool:
    return "amx_bf16" in _facts()
