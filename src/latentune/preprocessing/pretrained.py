"""A frozen model: finding it on the hub or in a folder, holding it to one revision, and where it runs."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from safetensors import SafetensorError

from latentune.deferred import torch
from latentune.files import as_path
from latentune.messages import LatentuneError, require_extra
from latentune.store.hub import Repository
from latentune.store.weights import TRANSFORMERS, ModelFiles, without_bars

_device: ContextVar[torch.device | str] = ContextVar("device", default="cpu")


def located(name: str) -> ModelFiles:
    """A folder, or else a model on the hub, whose name may end in @REVISION."""
    require_extra("transformers", "backbones")
    files = ModelFiles(as_path(name).resolve()) if as_path(name).is_dir() else Repository(*name.split("@", 1))
    files.need("config.json")
    return files


def revision_of(files: ModelFiles, parts: Iterable[str] = ()) -> str:
    """The hub's commit, or a digest of a local folder and of the subfolders that are `parts` of the model."""
    if isinstance(files, Repository):
        return files.folder.name
    digest = hashlib.sha256()
    for folder in (files.folder, *map(files.folder.joinpath, parts)):
        for path in sorted([*folder.glob("*.safetensors"), *folder.glob("*.json")]):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def reopened(name: str, revision: str) -> ModelFiles:
    """From the name and the revision that a model stores."""
    require_extra("transformers", "backbones")
    return ModelFiles(Path(name)) if Path(name).is_absolute() else Repository(name, revision)


def check_unchanged(files: ModelFiles, revision: str, parts: Iterable[str] = ()) -> None:
    if isinstance(files, Repository):
        files.need("config.json")
    elif revision_of(files, parts) != revision:
        raise LatentuneError(
            f"The backbone in {files.name} is gone, or has changed since this model was made. Restore it."
        )


@contextmanager
def loading(name: str, example: str) -> Iterator[ModuleType]:
    """Gives `transformers`, and turns its errors into ours."""
    transformers = require_extra("transformers", "backbones")
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # its remarks on a published model's settings are not for the user
    try:
        # Loading draws random numbers, and happens only when the cache misses.
        with torch.random.fork_rng(devices=[]), without_bars(transformers):
            yield transformers
    except LatentuneError:
        raise
    except ImportError as error:
        lacking = [library for library in ("timm", "torchvision") if library in str(error).lower()]
        needs = " and ".join(each for each in lacking if not find_spec(each)) or _first_line(error)
        raise LatentuneError(f"The backbone {name} needs {needs}. Install that, or choose {example}.") from error
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, SafetensorError) as error:
        raise LatentuneError(
            f"Cannot load the backbone {name}: {_first_line(error)}. Give the name of a Hugging Face model that needs "
            f"no code of its own, such as {example}, or a folder that holds one."
        ) from error
    finally:
        transformers.logging.set_verbosity(verbosity)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".")


def network_of(files: ModelFiles, example: str) -> tuple[Any, list[str]]:
    """In float32, and the names of the parameters that came without weights. None of the model's own code runs."""
    variant = files.variant_of(TRANSFORMERS)
    with loading(files.name, example) as transformers:
        network, report = transformers.AutoModel.from_pretrained(
            files.folder, variant=variant, use_safetensors=True, trust_remote_code=False, output_loading_info=True
        )
    return network.float().eval(), list(report["missing_keys"])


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
