"""What ends a run early, and the checkpoint from which it goes on: its whole state in one safetensors file.

Divergence restores the last good weights, and Ctrl-C or SIGTERM waits for a save. A checkpoint holds no random state or
schedule, since both follow from the seed and the position.
"""

import hashlib
import json
import math
import signal
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import cache
from types import FrameType
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from latentune.files import PathLike, as_path, atomically, check_output
from latentune.messages import LatentuneError, notice
from latentune.store.migrations.checkpoints import migrated
from latentune.vae.training import ranks

#: Raise it, and add a migration, whenever a method's parameters or buffers are added to or renamed.
VERSION = 3
#: The checksum is the SHA-256 of the whole file, with this in the checksum's own place.
BLANK_CHECKSUM = "?" * 64
#: The entry of an identity that says which of a run's stages the checkpoint is from.
STAGE = "stage"
#: Describes a run, so that only its own checkpoint is resumed. It is called only when needed, since it reads the data.
Identity = Callable[[], dict[str, str]]


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    curves: dict[str, list[float]] = field(default_factory=dict)


def stored_identity(path: PathLike) -> dict[str, str]:
    """Empty if there is no readable checkpoint, which `Checkpoint.load` will then explain."""
    text = "{}"
    if not ranks.own():
        unreadable = suppress(OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError)
        with unreadable, safetensors.safe_open(as_path(path), "pt") as stored:
            text = json.dumps(json.loads(stored.metadata()["identity"]))
    return json.loads(ranks.bytes_from_first(text.encode()))


class Checkpoint:
    """Only the first rank touches the file, so the others need not see its disk."""

    def __init__(self, path: PathLike, identity: Identity, method: nn.Module, optimisers: list[Optimizer]) -> None:
        if not ranks.own():
            check_output(path, force=True)
        self.path, self._identity = as_path(path), cache(identity)
        self._method, self._optimisers = method, optimisers

    def save(self, position: Position) -> bool:
        """Returns whether it was saved. A full disk is no reason to end a run, so a failure is only reported."""
        if ranks.own():
            return True
        tensors = {f"method.{name}": tensor for name, tensor in self._method.state_dict().items()}
        names: dict[Tensor, str] = {parameter: name for name, parameter in self._method.named_parameters()}
        for parameter, state in (entry for optimiser in self._optimisers for entry in optimiser.state.items()):
            tensors |= {f"optimiser.{names[parameter]}/{key}": tensor for key, tensor in state.items()}
        # Copies, since safetensors refuses the tied weights that an imported network may have.
        tensors = {name: t.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in tensors.items()}
        metadata = {"identity": json.dumps(self._identity()), "position": json.dumps(asdict(position))}
        content = safetensors.torch.save(tensors, metadata | {"version": str(VERSION), "checksum": BLANK_CHECKSUM})
        checksum = hashlib.sha256(content).hexdigest()
        try:
            with atomically(self.path) as staged:
                staged.write_bytes(content.replace(BLANK_CHECKSUM.encode(), checksum.encode(), 1))
        except LatentuneError as error:
            notice(f"{error} Step {position.step:,} is not saved; any earlier checkpoint is unharmed.")
            return False
        return True

    def load(self) -> Position:
        """Restores the method and its optimisers, unless the checkpoint belongs to another run."""
        if not ranks.from_first(torch.tensor(self.path.exists())):
            notice(f"There is no checkpoint {self.path} yet, so this run starts from the beginning.")
            return Position()
        content = ranks.bytes_from_first(b"" if ranks.own() else self.path.read_bytes())
        try:
            metadata, tensors = self._read(content)
            stored, position = json.loads(metadata["identity"]), Position(**json.loads(metadata["position"]))
        except LatentuneError:
            raise
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise LatentuneError(f"The checkpoint {self.path} is damaged. Delete it and start again.") from error
        if changed := [name for name, value in self._identity().items() if stored.get(name) != value]:
            raise LatentuneError(
                f"The checkpoint {self.path} is from a run with other {', '.join(changed)}. "
                "Repeat that run's command, or delete the checkpoint to start again."
            )
        self._restore(tensors)
        notice(f"Resuming from step {position.step:,}.")
        return position

    def _read(self, content: bytes) -> tuple[dict[str, str], dict[str, Tensor]]:
        header = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
        buffers = dict(self._method.named_buffers("method", remove_duplicate=False))
        metadata, tensors = migrated(header["__metadata__"], safetensors.torch.load(content), buffers)
        if int(metadata["version"]) > VERSION:
            raise LatentuneError(
                f"The checkpoint {self.path} is from a newer latentune: its version is {metadata['version']}, and "
                f"this one reads up to {VERSION}. Upgrade latentune, or delete the checkpoint to start again."
            )
        if checksum := metadata["checksum"]:
            blanked = content.replace(checksum.encode(), BLANK_CHECKSUM.encode(), 1)
            if hashlib.sha256(blanked).hexdigest() != checksum:
                raise ValueError("Its checksum is wrong.")
        return metadata, tensors

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        self._method.load_state_dict({name: tensors[f"method.{name}"] for name in self._method.state_dict()})
        parameters = dict(self._method.named_parameters())
        owners = {p: each for each in self._optimisers for group in each.param_groups for p in group["params"]}
        for stored_name, tensor in tensors.items():
            if stored_name.startswith("optimiser."):
                name, key = stored_name.removeprefix("optimiser.").split("/")
                parameter = parameters[name]
                # The fused optimiser needs its moments laid out in memory as their parameter is.
                restored = tensor.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(tensor)
                owners[parameter].state[parameter][key] = restored


class Guard:
    """Keeps the last weights known to be good: those after which the loss stayed finite."""

    def __init__(self, method: nn.Module, step: int) -> None:
        self._method = method
        self._good = self._on_trial = self._copy()
        self.good_step = self._trial_step = step

    def _copy(self) -> dict[str, Tensor]:
        return {name: tensor.clone() for name, tensor in self._method.state_dict().items()}

    def check(self, means: dict[str, float], step: int) -> str | None:
        """On a failure, puts the good weights back and returns the diagnosis."""
        weights = self._copy()
        broken = [name for name, value in means.items() if not math.isfinite(value)]
        floats = [tensor for tensor in weights.values() if tensor.is_floating_point() and tensor.numel()]
        # The largest magnitude is NaN if any value is, and is quicker to find.
        largest = [tensor.abs().amax().to(floats[0].device, torch.float32) for tensor in floats]
        if not broken and torch.stack(largest).isfinite().all():
            self._good, self.good_step = self._on_trial, self._trial_step
            self._on_trial, self._trial_step = weights, step
            return None
        self._method.load_state_dict(self._good)
        return (
            f"Training diverged between steps {min(self._trial_step + 1, step)} and {step}: "
            f"{', '.join(broken) or 'the weights'} turned non-finite (NaN or infinity). "
            "Lower --learning-rate or --strength, or try --precision fp32."
        )


class Interrupts:
    """Holds back a signal until a step has ended and been saved. `pending` is it, or 0. A second Ctrl-C is not held."""

    def __init__(self, hold: bool, impatient: bool) -> None:
        """Among several ranks a signal comes twice, from the terminal and from torchrun, so none is `impatient`."""
        self.pending, self._impatient = 0, impatient
        self._hold = hold and threading.current_thread() is threading.main_thread()
        self._handlers: dict[int, Any] = {}

    def __enter__(self) -> "Interrupts":
        for number in (signal.SIGINT, signal.SIGTERM) if self._hold else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                self._handlers[number] = signal.signal(number, self._note)
        return self

    def __exit__(self, kind: type | None, *_: object) -> None:
        self._restore()
        if self.pending and kind is None:
            signal.raise_signal(self.pending)

    def _note(self, number: int, _: FrameType | None) -> None:
        if self._impatient and self.pending == number == signal.SIGINT:
            raise KeyboardInterrupt
        self.pending = number

    def _restore(self) -> None:
        while self._handlers:
            signal.signal(*self._handlers.popitem())

    def release(self, number: int) -> None:
        """Lets a signal do what it would have done. If the program's own handler returns, the run goes on."""
        self.pending = 0
        self._restore()
        signal.raise_signal(number)
        self.__enter__()
