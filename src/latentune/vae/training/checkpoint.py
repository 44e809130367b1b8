"""A run's whole state in one safetensors file.

It holds no random state or schedule, since both follow from the seed and the position.
"""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache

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
#: Describes a run, so that only its own checkpoint is resumed. It is called only when needed, since it reads the data.
Identity = Callable[[], dict[str, str]]


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    curves: dict[str, list[float]] = field(default_factory=dict)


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
