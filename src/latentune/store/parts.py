"""Storing dataclasses whose fields are tensors, plain values, and more such dataclasses."""

from collections.abc import Callable, Mapping
from functools import cache, reduce
from operator import getitem
from pkgutil import resolve_name
from typing import Any, ClassVar, Self

import torch
from pydantic import ConfigDict, GetPydanticSchema, TypeAdapter
from pydantic_core import core_schema

from latentune.store.contents import State

_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)


class Part:
    """The base of such a dataclass. Its fields are all that is saved, so they must be all that it predicts from."""

    __pydantic_config__: ClassVar = ConfigDict(arbitrary_types_allowed=True, extra="forbid")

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
