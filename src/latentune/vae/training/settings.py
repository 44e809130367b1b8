"""The settings that everything which trains has in common, and acting on its device, precision and seed."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from importlib.util import find_spec
from typing import Any

import torch

from latentune import machine
from latentune.files import PathLike
from latentune.messages import LatentuneError, notice
from latentune.options import Precision, Schedule, check_at_least, check_choice, flag_of
from latentune.vae.training import ranks


@dataclass(frozen=True, kw_only=True)
class Training:
    """Training ends at `steps` or after `minutes`, whichever comes first; with neither, the verb chooses.

    With `checkpoint`, the run's state is written to that file every `checkpoint_every` steps or else every five
    minutes, on Ctrl-C or SIGTERM, and at the end. `resume` goes on from it.
    """

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    device: str = "auto"
    precision: Precision = "auto"
    batch_size: int | None = None
    learning_rate: float | None = None
    schedule: Schedule = "anneal"  # a warm-up, then a linear decay to zero
    compile: bool = False
    checkpoint: PathLike | None = None
    checkpoint_every: int | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        check_at_least(1, steps=self.steps, checkpoint_every=self.checkpoint_every)
        check_at_least(2, batch_size=self.batch_size)
        check_at_least(0, seed=self.seed, minutes=self.minutes, learning_rate=self.learning_rate)
        check_choice("precision", self.precision, Precision)
        check_choice("schedule", self.schedule, Schedule)
        for name in ("minutes", "learning_rate"):
            if getattr(self, name) in (0, float("inf")):
                raise LatentuneError(f"{flag_of(name)} must be above 0, and finite.")
        if (self.learning_rate or 0) > 1e30:
            raise LatentuneError("--learning-rate is too large for float32. Usual values are near 0.001.")
        if (self.checkpoint_every or self.resume) and self.checkpoint is None:
            raise LatentuneError("Checkpoints need a file to be kept in: give checkpoint=PATH.")

    def or_else(self, steps: int, batch_size: int) -> "Training":
        """With a verb's defaults wherever the user chose nothing."""
        chosen = self.steps or self.minutes
        return replace(self, steps=self.steps if chosen else steps, batch_size=self.batch_size or batch_size)

    def numbered(self, number: int, **changes: Any) -> "Training":
        """For one of several runs, each of which has a checkpoint of its own."""
        return replace(self, checkpoint=self.checkpoint and f"{self.checkpoint}-{number}", **changes)


def choose_device(name: str) -> torch.device:
    """`auto` never takes MPS, where PyTorch lacks some operations and has silently given wrong gradients."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() and _cuda_works() else "cpu"
    if name == "cpu":
        return torch.device(name)
    available = ["cpu"]
    if torch.backends.mps.is_available():
        available.append("mps")
    if torch.cuda.is_available():
        available += [*(f"cuda:{index}" for index in range(torch.cuda.device_count())), "cuda"]
    if name not in available:
        raise LatentuneError(f"--device {name} is not available here. Choose from: auto, {', '.join(available)}.")
    device = torch.device(name)
    return _own_share_of(device) if ranks.count() > 1 else device


@cache
def _cuda_works() -> bool:
    """A GPU counts as available even if this build of PyTorch has no kernels for it."""
    index = machine.local_rank() if ranks.count() > 1 else 0
    try:
        torch.ones(1, device=torch.device("cuda", index % torch.cuda.device_count())).add(1).item()
    except RuntimeError as error:
        notice(f"The GPU cannot be used, so this runs on the processor: {str(error).strip().splitlines()[0]}")
        return False
    return True


def _own_share_of(device: torch.device) -> torch.device:
    """Each process on a machine takes a GPU of its own. MPS cannot be shared among processes."""
    if device.type != "cuda":
        return torch.device("cpu")
    index = machine.local_rank()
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
    return machine.has_bf16(device) if precision == "auto" else precision == "bf16"


def describe_hardware(device: torch.device) -> str:
    processes = f", processes: {ranks.count()}" if ranks.count() > 1 else ""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device) + processes
    return f"{machine.name()}, {'MPS' if device.type == 'mps' else f'threads: {torch.get_num_threads()}'}{processes}"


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
    """Only those already in use by this rank, since touching a GPU takes memory on it, or fails with an old driver."""
    if not torch.cuda.is_initialized():
        return []
    return [index for index in range(torch.cuda.device_count()) if ranks.count() == 1 or index == machine.local_rank()]
