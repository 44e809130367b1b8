"""A run's whole state in one safetensors file.

There is no random state or schedule in it: both follow from the seed and the position.
"""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cache

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from latentune.errors import LatentuneError
from latentune.events import notice
from latentune.files import PathLike, as_path, atomically, check_output
from latentune.vae.training import ranks

#: Names a run, so that only its own checkpoint is resumed. It is called only when needed, since it reads the data.
Identity = Callable[[], dict[str, str]]
#: Release 1's checkpoints lack some buffers. Those keep their first values, unless they are named here.
IN_RELEASE_1 = {"method.awaits_new_heads": torch.tensor(False), "method.may_echo": torch.tensor(False)}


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
        """A full disk is no reason to end a run, so a failure is only reported."""
        if ranks.own():
            return True
        tensors = {f"method.{name}": tensor for name, tensor in self._method.state_dict().items()}
        names: dict[Tensor, str] = {parameter: name for name, parameter in self._method.named_parameters()}
        for parameter, state in (entry for optimiser in self._optimisers for entry in optimiser.state.items()):
            tensors |= {f"optimiser.{names[parameter]}/{key}": tensor for key, tensor in state.items()}
        # Copies, since safetensors refuses the tied weights that an imported network may have.
        tensors = {name: t.to("cpu", memory_format=torch.contiguous_format, copy=True) for name, t in tensors.items()}
        metadata = {"identity": json.dumps(self._identity()), "position": json.dumps(asdict(position))}
        try:
            with atomically(self.path) as staged:
                staged.write_bytes(safetensors.torch.save(tensors, metadata))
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
            tensors = safetensors.torch.load(content)
            metadata = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])["__metadata__"]
            stored, position = json.loads(metadata["identity"]), Position(**json.loads(metadata["position"]))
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

    def _restore(self, tensors: dict[str, Tensor]) -> None:
        tensors = {f"method.{name}": buffer for name, buffer in self._method.named_buffers()} | IN_RELEASE_1 | tensors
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
