"""A hash of a user's class or object, which changes when what it computes may have.

It reads the code as it is loaded, and not its file: a notebook has no file, and a script also holds the call that
starts the run. It follows the names that the code uses through her own modules, and knows a library's only by name.
"""

import dis
import hashlib
import re
import site
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

LIBRARIES = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
#: What wraps a function or an object, and the attributes that hold it.
WRAPPERS = {
    partial: ("func", "args", "keywords"),
    MethodType: ("__func__", "__self__"),
    property: ("fget",),
    cached_property: ("func",),
}


def digest_of(given: Any) -> str:
    inner = given.func if isinstance(given, partial) else given
    package = str(getattr(inner, "__module__", "")).partition(".")[0]
    return _Reader("" if package == "torch" else package).digest(given).hex()[:16]


class _Reader:
    def __init__(self, package: str) -> None:
        """The `package` is hers even if it is installed."""
        self._package = package
        self._seen: dict[int, tuple[Any, bytes]] = {}  # with the thing itself, so that its id is not used again

    def digest(self, thing: Any) -> bytes:
        if id(thing) not in self._seen:
            self._seen[id(thing)] = thing, b"a cycle"
            parts = (part if isinstance(part, bytes) else self.digest(part) for part in self._parts(thing))
            self._seen[id(thing)] = thing, hashlib.sha256(b"\0".join(parts)).digest()
        return self._seen[id(thing)][1]

    def _is_hers(self, module: str | None) -> bool:
        package = str(module).partition(".")[0]
        if package in (self._package, "__main__", "latentune") or module not in sys.modules:
            return package != "latentune"
        file = getattr(sys.modules[module], "__file__", None)
        if file is None:  # built in, or a folder with no __init__.py
            return package not in sys.stdlib_module_names
        return not any(map(Path(file).is_relative_to, LIBRARIES))

    def _parts(self, thing: Any) -> list[Any]:
        """Bytes, and other things to read."""
        if isinstance(thing, str | bytes | int | float | None):
            return [repr(thing).encode()]
        if isinstance(thing, Tensor) and not nn.parameter.is_lazy(thing):
            numbers = thing.detach().cpu().to_dense().contiguous().view(-1).view(torch.uint8)
            return [str(thing.dtype), thing.shape, thing.requires_grad, numbers.numpy().tobytes()]
        if isinstance(thing, np.ndarray):
            return [str(thing.dtype), thing.shape, thing.tolist() if thing.dtype.hasobject else thing.tobytes()]
        if isinstance(thing, dict | list | tuple):
            return list(thing.items() if isinstance(thing, dict) else thing)
        if isinstance(thing, set | frozenset):
            return sorted(map(self.digest, thing))
        if isinstance(thing, CodeType):
            return [thing.co_code, thing.co_consts, thing.co_names]
        if isinstance(thing, ModuleType):
            return [thing.__name__]
        if isinstance(thing, type | FunctionType):
            if not self._is_hers(thing.__module__):
                return [thing.__module__, thing.__qualname__]
            return _members_of(thing) if isinstance(thing, type) else list(self._function(thing))
        return self._object(thing)

    def _object(self, thing: Any) -> list[Any]:
        for kind, names in WRAPPERS.items():
            if isinstance(thing, kind):
                return [getattr(thing, name) for name in names]
        attributes = getattr(thing, "__dict__", None)
        if isinstance(thing, staticmethod | classmethod) or "__wrapped__" in (attributes or ()):
            return [thing.__wrapped__]
        if attributes is not None and (isinstance(thing, nn.Module) or self._is_hers(type(thing).__module__)):
            return [type(thing), attributes]
        return [re.sub(r"0x[0-9a-fA-F]+", "", repr(thing))]  # an address differs from run to run

    def _function(self, function: FunctionType) -> Iterator[Any]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        steps = list(_instructions(function.__code__))
        used = [function.__globals__.get(step.argval) for step in steps if step.opname == "LOAD_GLOBAL"]
        for cell in function.__closure__ or ():
            with suppress(ValueError):  # not yet assigned
                used.append(cell.cell_contents)
        for level, step in zip(steps, steps[2:], strict=False):  # an import's number of dots is loaded two steps before
            if step.opname == "IMPORT_NAME":
                with suppress(ImportError, TypeError):
                    used.append(
                        import_module("." * level.argval + step.argval, function.__globals__.get("__package__"))
                    )
        names = sorted({step.argval for step in steps if step.opcode in dis.hasname})
        for each in used:  # it grows by what is read from her modules, as in `helpers.penalty`
            yield each
            if isinstance(each, ModuleType) and self._is_hers(each.__name__):
                members = (vars(each)[name] for name in names if name in vars(each))
                used += [member for member in members if not any(member is known for known in used)]


def _members_of(kind: type) -> list[Any]:
    """Without what Python keeps in a class for itself, some of which it adds only later."""
    own = {name: each for name, each in vars(kind).items() if not name.startswith("__") or type(each) is FunctionType}
    return [kind.__bases__, own]


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _instructions(inner)
