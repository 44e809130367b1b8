"""Finding a Hugging Face model, on the hub or in a folder, and holding it to one revision."""

import hashlib
from pathlib import Path
from typing import Any

import torch

from latentune.errors import LatentuneError, require_extra
from latentune.files import as_path


class CannotLoadError(LatentuneError):
    def __init__(self, name: str, error: Exception, example: str) -> None:
        super().__init__(
            f"Cannot load the backbone {name}: {str(error).strip().splitlines()[0]} Give the name of a Hugging Face "
            f"model with safetensors weights, such as {example}, or a folder that holds one."
        )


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


def frozen(name: str, revision: str, preparer: str, example: str) -> tuple[Any, Any]:
    """The model's `preparer`, a class of `transformers`, and its network. None of its own code runs."""
    transformers = require_extra("transformers", "backbones")
    is_local = Path(name).is_absolute()
    if is_local and not (Path(name).is_dir() and _digest(Path(name)) == revision):
        raise LatentuneError(f"The backbone in {name} is gone, or has changed since this model was made. Restore it.")
    source = {"revision": None if is_local else revision, "trust_remote_code": False}
    try:
        with torch.random.fork_rng(devices=[]):  # loading draws random numbers, and happens only when the cache misses
            network = transformers.AutoModel.from_pretrained(name, use_safetensors=True, **source)
        prepare = getattr(transformers, preparer).from_pretrained(name, **source)
    except (OSError, ValueError, KeyError) as error:
        raise CannotLoadError(name, error, example) from error
    return prepare, network.to("cuda" if torch.cuda.is_available() else "cpu", torch.float32).eval()


def _digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")]):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()
