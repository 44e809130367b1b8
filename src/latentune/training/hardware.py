"""Choosing a device and a precision, and making runs on them repeatable."""

import os
import platform
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch

from latentune import torchrun
from latentune.errors import LatentuneError
from latentune.options import Precision, check_at_least
from latentune.training import ranks


def choose_device(name: str) -> torch.device:
    available = ["cpu"]
    if torch.backends.mps.is_available():
        available.append("mps")
    if torch.cuda.is_available():
        available += [*(f"cuda:{index}" for index in range(torch.cuda.device_count())), "cuda"]
    if name != "auto" and name not in available:
        raise LatentuneError(f"--device {name} is not available here. Choose from: auto, {', '.join(available)}.")
    device = torch.device(available[-1] if name == "auto" else name)
    return _own_share_of(device) if ranks.count() > 1 else device


def _own_share_of(device: torch.device) -> torch.device:
    """Each process on a machine takes a GPU of its own. MPS cannot be shared among processes."""
    if device.type != "cuda":
        return torch.device("cpu")
    index = torchrun.local_rank()
    if device.index not in (None, index):
        raise LatentuneError(
            "Each process takes its own GPU. Give --device cuda, and choose with CUDA_VISIBLE_DEVICES."
        )
    if index >= torch.cuda.device_count():
        raise LatentuneError("There are more processes than GPUs. Lower --nproc-per-node, or add --device cpu.")
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def check_compiler(device: torch.device) -> None:
    if device.type == "cuda" and not find_spec("triton"):
        raise LatentuneError("--compile needs Triton on a GPU. Install it, or leave --compile out.")
    if device.type == "cpu" and not any(map(shutil.which, (os.environ.get("CXX", "g++"), "clang++", "cl"))):
        raise LatentuneError("--compile needs a C++ compiler, such as g++. Install one, or leave --compile out.")


def uses_bf16(precision: Precision, device: torch.device) -> bool:
    """`auto` takes bf16 only where the hardware has it; emulated, it is several times slower."""
    if precision != "auto":
        return precision == "bf16"
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and any(flag in _processor_facts() for flag in ("avx512_bf16", "amx_bf16"))


@cache
def has_bf16_vectors() -> bool:
    """oneDNN computes bf16 here with AVX-512, and not with AMX's tiles."""
    facts = _processor_facts()
    return torch.backends.mkldnn.is_available() and "avx512_bf16" in facts and "amx_bf16" not in facts


def describe_hardware(device: torch.device) -> str:
    processes = f", processes: {ranks.count()}" if ranks.count() > 1 else ""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device) + processes
    names = [line.partition(":")[2].strip() for line in _processor_facts().splitlines() if "model name" in line]
    processor = names[0] if names else platform.machine()
    return f"{processor}, {'MPS' if device.type == 'mps' else f'threads: {torch.get_num_threads()}'}{processes}"


@cache
def _processor_facts() -> str:
    with suppress(OSError):
        return Path("/proc/cpuinfo").read_text()
    return ""


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds torch for a block, and gives the caller's random state back afterwards."""
    check_at_least(0, seed=seed)
    with torch.random.fork_rng(devices=_gpus_in_use()):
        before, torch.backends.cudnn.deterministic = torch.backends.cudnn.deterministic, True
        torch.manual_seed(seed % 2**63)
        try:
            yield
        finally:
            torch.backends.cudnn.deterministic = before


def _gpus_in_use() -> list[int]:
    """A rank must leave the other ranks' GPUs alone: to touch one takes memory on it."""
    return [index for index in range(torch.cuda.device_count()) if ranks.count() == 1 or index == torchrun.local_rank()]
