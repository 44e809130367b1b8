"""A run's whole state in one safetensors file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

import safetensors
import safetensors.torch
import torch
from torch import nn
from torch.optim import Optimizer

from latentune.errors import LatentuneError
from latentune.files import PathLike, atomically


@dataclass
class Position:
    """How far a run has come."""

    step: int = 0
    seconds: float = 0.0
    curves: dict[str, list[float]] = field(default_factory=dict)


def save_checkpoint(
    path: PathLike,
    identity: dict[str, str],
    position: Position,
    method: nn.Module,
    optimisers: list[Optimizer],
) -> None:
    tensors = {f"method.{name}": tensor for name, tensor in method.state_dict().items()}
    names: dict[torch.Tensor, str] = {parameter: name for name, parameter in method.named_parameters()}
    for parameter, state in (entry for optimiser in optimisers for entry in optimiser.state.items()):
        tensors |= {f"optimiser.{names[parameter]}/{key}": tensor for key, tensor in state.items()}
    metadata = {"identity": json.dumps(identity), "position": json.dumps(asdict(position))}
    with atomically(path) as staged:
        staged.write_bytes(safetensors.torch.save({k: t.cpu().contiguous() for k, t in tensors.items()}, metadata))


def load_checkpoint(
    path: PathLike, identity: dict[str, str], method: nn.Module, optimisers: list[Optimizer]
) -> Position:
    """Restores `method` and `optimisers`, unless the checkpoint belongs to another run."""
    try:
        with safetensors.safe_open(Path(path), "pt") as file:
            stored, position = (json.loads(file.metadata()[key]) for key in ("identity", "position"))
        tensors = safetensors.torch.load(Path(path).read_bytes())
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise LatentuneError(f"The checkpoint {path} is damaged. Delete it and start again.") from error
    if changed := [name for name in identity if stored.get(name) != identity[name]]:
        raise LatentuneError(
            f"The checkpoint {path} is from a run with other {', '.join(changed)}. "
            "Repeat that run's command, or delete the checkpoint to start again."
        )
    method.load_state_dict({name: tensors[f"method.{name}"] for name in method.state_dict()})
    parameters = dict(method.named_parameters())
    owners = {p: optimiser for optimiser in optimisers for group in optimiser.param_groups for p in group["params"]}
    for stored_name, tensor in tensors.items():
        if stored_name.startswith("optimiser."):
            name, key = stored_name.removeprefix("optimiser.").split("/")
            parameter = parameters[name]
            # The fused optimiser needs its moments laid out in memory as their parameter is.
            restored = tensor.to(parameter.device) if key == "step" else torch.empty_like(parameter).copy_(tensor)
            owners[parameter].state[parameter][key] = restored
    return Position(**position)
