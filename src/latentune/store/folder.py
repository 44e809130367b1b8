"""The model folder: config.json, model.safetensors and a card."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError

from latentune.errors import LatentuneError, some_of
from latentune.files import PathLike, as_path, atomically, check_output
from latentune.store.migrations import migrated
from latentune.vae.config import FORMAT_VERSION, ModelConfig

CONFIG, WEIGHTS, CARD = "config.json", "model.safetensors", "README.md"
#: The folder for an adapter's base, if that has no place of its own.
BASE = "base"
SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}
MOST_INPUTS = 2**24
USUAL_OPENING = "Open it with `latentune info FOLDER` or `latentune.load_model(FOLDER)`."
WHAT_A_LABELLER_HOLDS = (
    "## It holds some of your data\n\n"
    "Its labeller keeps the ids, labels and values of labelled items, and the coordinates of up to 10,000 items, "
    "labelled or not. A table's rows can be largely rebuilt from those. Share it only with those who may see the data."
    "\n\n"
)


class Contents(NamedTuple):
    config: ModelConfig
    arrays: dict[str, np.ndarray]


def has_our_config(folder: Path) -> bool:
    """Other programs write a config.json and a model.safetensors too."""
    return (folder / CONFIG).is_file() and b'"format_version"' in (folder / CONFIG).read_bytes()


def looks_like_a_model(path: PathLike) -> bool:
    return any(as_path(path).glob("*.safetensors")) or has_our_config(as_path(path))


def check_model_output(path: PathLike, force: bool) -> None:
    """Even `force` replaces only a model, never a folder with other things in it."""
    folder = as_path(path)
    if folder.is_dir():
        ours = SYSTEM_FILES | ({CONFIG, WEIGHTS, CARD} if has_our_config(folder) else set())
        if has_our_config(folder) and has_our_config(folder / BASE) and holds_its_base(folder):
            ours.add(BASE)
        if others := sorted({entry.name for entry in folder.iterdir()} - ours):
            raise LatentuneError(
                f"{path} already exists and holds files that are not a latentune model's ({some_of(others)}), "
                "which --force would not replace either. Choose another name."
            )
    check_output(path, force, folder=True)


def holds_its_base(folder: Path) -> bool:
    """A user may have saved a model of her own under that name."""
    with suppress(ValueError):
        preprocessing = _parse_config(folder / CONFIG).preprocessing
        return preprocessing.kind == "frozen" and preprocessing.name is None
    return False


def write_folder(path: PathLike, contents: Contents, base: Contents | None, force: bool) -> None:
    check_model_output(path, force)
    with atomically(path, replace_folder=force) as staged:
        _write(staged, contents)
        if base:
            _write(staged / BASE, base)


def _write(folder: Path, contents: Contents) -> None:
    folder.mkdir()
    (folder / WEIGHTS).write_bytes(safetensors.numpy.save(contents.arrays))
    (folder / CONFIG).write_text(json.dumps(contents.config.model_dump(), indent=1) + "\n")
    (folder / CARD).write_text(_card(contents.config), encoding="utf-8", errors="replace")


@contextmanager
def read_folder(path: PathLike) -> Iterator[Contents]:
    """Whatever fails while the caller builds a model from these is reported as damage too."""
    folder = as_path(path)
    if (folder / "model_config.json").is_file():
        raise LatentuneError(
            f"{path} is pythae's, whose .pkl files run code when loaded, so latentune never opens them. If you trust "
            "it, load it with pythae and give the model to latentune.adapt."
        )
    for name in (CONFIG, WEIGHTS):
        if not (folder / name).is_file():
            cause = f"it has no {name}" if folder.is_dir() else "there is no such folder"
            raise LatentuneError(f"{path} is not a model: {cause}. Make one with `pretrain`, or `label --save-model`.")
    reading = CONFIG
    try:
        config = _parse_config(folder / CONFIG)
        reading = WEIGHTS
        arrays = safetensors.numpy.load((folder / WEIGHTS).read_bytes())
        if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            raise ValueError(f"NaN or infinity in {some_of(broken, 2)}")
        _check_sizes(config, arrays)
        yield Contents(config, arrays)
    except LatentuneError:
        raise
    except (ValueError, LookupError, TypeError, RuntimeError, SafetensorError) as error:
        raise LatentuneError(
            f"The model {path} is damaged: {reading}: {_cause(error)}. Restore it from a copy, or train it again."
        ) from error


def _check_sizes(config: ModelConfig, arrays: dict[str, np.ndarray]) -> None:
    """Before any network is built, since one of an absurd size would fill the memory."""
    weights = sum(array.size for array in arrays.values())
    if config.origin:
        fits = config.latents == math.prod(config.origin.latent_shape) <= MOST_INPUTS
    else:
        fits = any(array.shape[:1] == (2 * config.latents,) for array in arrays.values())
    if not fits:
        raise ValueError(f"its tensors are not for the {config.latents:,} latents that {CONFIG} asks for")
    if math.prod(config.preprocessing.input_shape) > max(MOST_INPUTS, weights):
        raise ValueError(f"its tensors are not for the size of input that {CONFIG} asks for")


def _parse_config(path: Path) -> ModelConfig:
    stored = json.loads(path.read_bytes())
    version = stored.get("format_version") if isinstance(stored, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("it has no valid format_version")
    if version > FORMAT_VERSION:
        raise LatentuneError(
            f"{path} has format_version {version}, which is newer than this latentune reads "
            f"({FORMAT_VERSION}). Upgrade latentune."
        )
    return ModelConfig.model_validate(migrated(stored))


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, LookupError | RuntimeError):
        return f"its tensors do not fit {CONFIG}"
    return str(error)


def _card(config: ModelConfig) -> str:
    # Users' text goes in an indented block, where Markdown shows it as it is.
    steps = [
        f"    {step.verb} on {step.data!r} ({step.items:,} items)\n"
        f"        {', '.join(f'{key}={value}' for key, value in (step.settings | step.results).items())}\n"
        for step in config.history
    ]
    classes = f"It knows {len(config.classes):,} classes:\n\n    {some_of(config.classes, 20)}\n\n"
    base = f"It reads the features of a frozen model, which it needs in order to run:\n\n    {config.base}\n\n"
    return (
        "# A latentune model\n\n"
        f"A `{config.architecture}` VAE with {config.latents} latents and a {config.likelihood} likelihood, "
        f"for inputs of shape {config.preprocessing.input_shape}. "
        f"{(config.origin and config.origin.how_to_open) or USUAL_OPENING}\n\n"
        f"{base if config.base else ''}"
        f"{classes if config.classes else ''}{WHAT_A_LABELLER_HOLDS if config.labeller else ''}"
        f"## How it was made\n\n{''.join(steps)}"
    )
