"""A frozen model: finding it on the hub or in a folder, holding it to one revision, and where it runs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from latentune.deferred import torch
from latentune.files import as_path
from latentune.messages import LatentuneError, require_extra

_device: ContextVar[torch.device | str] = ContextVar("device", default="cpu")


class CannotLoadError(LatentuneError):
    def __init__(self, name: str, error: Exception, example: str) -> None:
        super().__init__(
            f"Cannot load the backbone {name}: {str(error).strip().splitlines()[0]} Give the name of a Hugging Face "
            f"model with safetensors weights, such as {example}, or a folder that holds one."
        )


class Frozen(NamedTuple):
    prepare: Any  # an image processor or a tokenizer
    network: Any
    untrained: list[str]  # the parameters that came without weights


def pinned(name: str, example: str) -> tuple[str, str]:
    """Its full name, and its revision: the hub's commit, or a digest of a local folder."""
    if as_path(name).is_dir():
        return str(as_path(name).resolve()), _digest(as_path(name))
    require_extra("transformers", "backbones")
    from huggingface_hub import hf_hub_download

    try:
        return name, Path(hf_hub_download(name, "config.json")).parent.name
    except Exception as error:  # the hub's client raises its transport's errors as well as its own
        raise CannotLoadError(name, error, example) from error


def frozen(name: str, revision: str, preparer: str, example: str) -> Frozen:
    """`preparer` names a class of `transformers`. None of the model's own code runs."""
    transformers = require_extra("transformers", "backbones")
    is_local = Path(name).is_absolute()
    if is_local and not (Path(name).is_dir() and _digest(Path(name)) == revision):
        raise LatentuneError(f"The backbone in {name} is gone, or has changed since this model was made. Restore it.")
    source = {"revision": None if is_local else revision, "trust_remote_code": False}
    try:
        with torch.random.fork_rng(devices=[]):  # loading draws random numbers, and happens only when the cache misses
            network, report = transformers.AutoModel.from_pretrained(
                name, use_safetensors=True, output_loading_info=True, **source
            )
        prepare = getattr(transformers, preparer).from_pretrained(name, **source)
    except ImportError as error:
        lacking = [library for library in ("timm", "torchvision") if not find_spec(library)]
        needs = " and ".join(lacking) or str(error).strip().splitlines()[0]
        raise LatentuneError(f"The backbone {name} needs {needs}. Install that, or choose {example}.") from error
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise CannotLoadError(name, error, example) from error
    return Frozen(prepare, network.float().eval(), list(report["missing_keys"]))


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Frozen models are called from deep inside a preprocessing, which is not told the device."""
    token = _device.set(device)
    try:
        yield
    finally:
        _device.reset(token)


def current_device() -> torch.device:
    return torch.device(_device.get())
