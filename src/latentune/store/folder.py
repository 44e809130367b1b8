"""Writing and reading the model folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import ValidationError
from safetensors import SafetensorError

from latentune.files import PathLike, as_path, atomically, check_output
from latentune.messages import LatentuneError, some_of
from latentune.store.card import card_of
from latentune.store.checksums import CHECKSUMS, verify, write_checksums
from latentune.store.contents import (
    FORMAT_VERSION,
    Contents,
    State,
    absolute,
    relative,
    with_featurisers_places,
    with_places,
)
from latentune.store.migrations.models import has_checksums, migrated

CONFIG, WEIGHTS = MODEL_FILES = ["config.json", "model.safetensors"]
PREDICTOR_FILES = ["predictor.json", "predictor.safetensors"]
#: It has no checksum, since people edit it and no answer depends on it.
CARD = "README.md"
#: The folder for an adapter's base, if that has no place of its own.
BASE = "base"
SYSTEM_FILES = {".DS_Store", "Thumbs.db", "desktop.ini"}


def has_our_config(folder: Path) -> bool:
    """Other programs write a config.json and a model.safetensors too."""
    return (folder / CONFIG).is_file() and b'"format_version"' in (folder / CONFIG).read_bytes()


def looks_like_a_model(path: PathLike) -> bool:
    return any(as_path(path).glob("*.safetensors")) or has_our_config(as_path(path))


def holds_its_base(folder: Path) -> bool:
    """A user may have saved a model of her own under the name `base`."""
    with suppress(ValueError, LookupError, TypeError):
        preprocessing = json.loads((folder / CONFIG).read_bytes())["preprocessing"]
        return preprocessing["kind"] == "frozen" and preprocessing["name"] is None
    return False


def check_model_output(path: PathLike, force: bool) -> None:
    """Even `force` replaces only a model, never a folder with other things in it."""
    folder = as_path(path)
    if folder.is_dir():
        ours = SYSTEM_FILES | ({*MODEL_FILES, *PREDICTOR_FILES, CHECKSUMS, CARD} if has_our_config(folder) else set())
        if has_our_config(folder) and has_our_config(folder / BASE) and holds_its_base(folder):
            ours.add(BASE)
        if others := sorted({entry.name for entry in folder.iterdir()} - ours):
            raise LatentuneError(
                f"{path} already exists and holds files that are not a latentune model's ({some_of(others)}), "
                "which --force would not replace either. Choose another name."
            )
    check_output(path, force, folder=True)


def write_folder(path: PathLike, contents: Contents, force: bool) -> None:
    check_model_output(path, force)
    with atomically(path, replace_folder=force) as staged:
        _write(staged, contents, as_path(path).resolve())


def _write(folder: Path, contents: Contents, destination: Path) -> None:
    folder.mkdir()
    config: dict[str, Any] = {"format_version": FORMAT_VERSION} | contents.model.settings
    from_here = partial(relative, folder=destination)
    config["preprocessing"] = with_places(config["preprocessing"], from_here)
    config["history"] = [step | {"data": Path(step["data"]).name} for step in config["history"]]
    _write_state(folder, MODEL_FILES, State(config, contents.model.arrays))
    predictor = None
    if contents.predictor:
        predictor = with_featurisers_places(contents.predictor.settings, from_here)
        _write_state(folder, PREDICTOR_FILES, State(predictor, contents.predictor.arrays))
    write_checksums(folder, MODEL_FILES + (PREDICTOR_FILES if contents.predictor else []))
    card = card_of(config, predictor, contents.is_decorrelated)
    (folder / CARD).write_text(card, encoding="utf-8", errors="replace")
    if contents.base:
        _write(folder / BASE, contents.base, destination / BASE)


def _write_state(folder: Path, names: list[str], state: State) -> None:
    (folder / names[0]).write_text(json.dumps(state.settings, indent=1) + "\n", newline="\n")
    (folder / names[1]).write_bytes(safetensors.numpy.save(state.arrays))


@contextmanager
def read_folder(path: PathLike) -> Iterator[Contents]:
    """In the current format. Whatever fails while the caller builds a model from them is reported as damage too."""
    folder = as_path(path)
    if (folder / "model_config.json").is_file():
        raise LatentuneError(
            f"{path} is pythae's, whose .pkl files run code when loaded, so latentune never opens them. If you trust "
            "it, load it with pythae and give the model to latentune.adapt."
        )
    if folder.is_file():
        raise LatentuneError(f"{path} is a file, and a model is a folder. If it is an archive, unpack it first.")
    for name in MODEL_FILES:
        if not (folder / name).is_file():
            cause = f"it has no {name}" if folder.is_dir() else "there is no such folder"
            raise LatentuneError(f"{path} is not a model: {cause}. Make one with `pretrain`, or `label --save-model`.")
    with as_damage(path):
        contents = _read(folder)
        config = contents.model.settings
        in_folder = partial(absolute, folder=folder.resolve())
        config["preprocessing"] = with_places(config["preprocessing"], in_folder)
        if contents.predictor:
            contents.predictor.settings.update(with_featurisers_places(contents.predictor.settings, in_folder))
        yield contents


def _read(folder: Path) -> Contents:
    with as_damage(folder, CONFIG):
        config = json.loads((folder / CONFIG).read_bytes())
        version = _version_of(config, folder)
    if (folder / CHECKSUMS).is_file():
        verify(folder, MODEL_FILES + PREDICTOR_FILES)
    elif has_checksums(version):
        raise ValueError(f"{CHECKSUMS} is missing")
    del config["format_version"]
    model = State(config, _arrays_in(folder, WEIGHTS))
    settings, arrays = PREDICTOR_FILES
    if not (folder / settings).is_file():
        return migrated(Contents(model), version)
    predictor = State(json.loads((folder / settings).read_bytes()), _arrays_in(folder, arrays))
    return migrated(Contents(model, predictor), version)


def stored_version(folder: Path) -> int:
    """The format that it was written in."""
    return _version_of(json.loads((folder / CONFIG).read_bytes()), folder)


def _version_of(config: Any, folder: Path) -> int:
    version = config.get("format_version") if isinstance(config, dict) else None
    if not isinstance(version, int) or version < 1:
        raise ValueError("it has no valid format_version")
    if version > FORMAT_VERSION:
        raise LatentuneError(
            f"{folder / CONFIG} has format_version {version}, which is newer than this latentune reads "
            f"({FORMAT_VERSION}). Upgrade latentune."
        )
    return version


def _arrays_in(folder: Path, name: str) -> dict[str, np.ndarray]:
    with as_damage(folder, name):
        arrays = safetensors.numpy.load((folder / name).read_bytes())
        if broken := [name for name, array in arrays.items() if not np.isfinite(array).all()]:
            raise ValueError(f"NaN or infinity in {some_of(broken, 2)}")
    return arrays


@contextmanager
def as_damage(path: PathLike, file: str = "") -> Iterator[None]:
    try:
        yield
    except LatentuneError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RuntimeError, SafetensorError) as error:
        cause = f"{file}: {_cause(error)}" if file else _cause(error)
        raise LatentuneError(
            f"The model {path} is damaged: {cause}. Restore it from a copy, or train it again."
        ) from error


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    if isinstance(error, LookupError | TypeError | AttributeError | RuntimeError):
        return f"its tensors do not fit {CONFIG}"
    return str(error)
