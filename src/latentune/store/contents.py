"""What a model folder holds, as plain data: settings that JSON can hold, arrays, and the places that they name."""

import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cache, reduce
from operator import getitem
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, ClassVar, NamedTuple, Self, dataclass_transform

import numpy as np
from pydantic import BaseModel, ConfigDict, GetPydanticSchema, TypeAdapter
from pydantic_core import core_schema

from latentune.deferred import torch

FORMAT_VERSION = 3
_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
Settings = dict[str, Any]


class Stored(BaseModel):
    """Settings that are validated when they are read."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class State(NamedTuple):
    """One JSON file and one safetensors file."""

    settings: dict[str, Any]
    arrays: dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Contents:
    """A generative `model`, any `predictor` that reads it, and an adapter's `base` if that has no folder of its own."""

    model: State
    predictor: State | None = None
    base: "Contents | None" = None

    @property
    def is_decorrelated(self) -> bool:
        return "latent_map.matrix" in self.model.arrays


@dataclass_transform(eq_default=False, frozen_default=True, field_specifiers=(field,))
class Part:
    """Each subclass is a frozen dataclass, whose fields are tensors, plain values, and more such dataclasses.

    Its fields are all that is saved, so they must be all that it predicts from.
    """

    __pydantic_config__: ClassVar = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False)(cls)

    def state(self) -> State:
        arrays: dict[str, Any] = {}
        return State(_without_tensors(_adapter(type(self)).dump_python(self), "", arrays), arrays)

    @classmethod
    def from_state(cls, state: State) -> Self:
        for path, array in state.arrays.items():
            *parents, name = path.split(".")
            reduce(getitem, parents, state.settings)[name] = torch.from_numpy(array)
        return _adapter(cls).validate_python(state.settings)


def table_of(package: str, places: Mapping[str, str]) -> dict[str, Any]:
    """Classes by their stored names, from `places` such as "module:Class" within the `package`."""
    return {name: resolve_name(f"{package}.{place}") for name, place in places.items()}


def one_of(table: Mapping[str, type]) -> GetPydanticSchema:
    """Annotates a field that holds any class of the `table`. Its name there is stored as its `kind`."""

    def stored(part: Part) -> dict[str, Any]:
        kind = next(name for name, each in table.items() if each is type(part))
        return {"kind": kind} | _adapter(type(part)).dump_python(part)

    def restored(fields: dict[str, Any]) -> Part:
        if (kind := fields.pop("kind")) not in table:
            raise ValueError(f"this latentune has no {kind!r}")
        return _adapter(table[kind]).validate_python(fields)

    storing = core_schema.plain_serializer_function_ser_schema(stored)
    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(restored, serialization=storing))


def _without_tensors(fields: dict[str, Any], path: str, arrays: dict[str, Any]) -> dict[str, Any]:
    """Moves each tensor to `arrays`, under the names that lead to it."""
    settings = {}
    for name, value in fields.items():
        if isinstance(value, torch.Tensor):
            arrays[path + name] = value.clone(memory_format=torch.contiguous_format).numpy(force=True)
        else:
            settings[name] = _without_tensors(value, f"{path}{name}.", arrays) if isinstance(value, dict) else value
    return settings


def frozen_models(preprocessing: Settings) -> list[str]:
    """The place of each that it needs: a folder, or a name on the Hub."""
    places = {preprocessing.get("name"), *(column.get("encoder") for column in preprocessing.get("features", ()))}
    return sorted(filter(None, places - {"ngrams"}))


def with_places(preprocessing: Settings, change: Callable[[str], str]) -> Settings:
    """A copy in which the place of each frozen model, a folder or a name on the Hub, has gone through `change`."""
    preprocessing = deepcopy(preprocessing)
    if preprocessing.get("name"):
        preprocessing["name"] = change(preprocessing["name"])
    for column in preprocessing.get("features", ()):
        if "encoder" in column:
            column["encoder"] = change(column["encoder"])
    return preprocessing


def with_featurisers_places(predictor: Settings, change: Callable[[str], str]) -> Settings:
    """As `with_places`, for the featurisers that have a preprocessing of their own."""
    changed = {
        name: each | {"preprocessing": with_places(each["preprocessing"], change)}
        for name, each in predictor["featurisers"].items()
        if "preprocessing" in each
    }
    earlier = {"earlier": with_featurisers_places(predictor["earlier"], change)} if predictor.get("earlier") else {}
    return predictor | {"featurisers": predictor["featurisers"] | changed} | earlier


def relative(place: str, folder: Path) -> str:
    """An absolute path tells who made a model and where, so none is stored."""
    with suppress(ValueError):  # on Windows, there is no way from one drive to another
        return Path(os.path.relpath(place, folder)).as_posix() if Path(place).is_absolute() else place
    return place


def absolute(place: str, folder: Path) -> str:
    return os.path.normpath(folder / place) if place.startswith("..") else place


def last_name(place: str) -> str:
    return Path(place).name if Path(place).is_absolute() else place
