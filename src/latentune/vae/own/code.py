"""A class or an object that a user gave, or named as `module:Class` or `file.py:Class`.

Only what the user herself passes in comes here. Nothing that is read from a model's folder may.
"""

import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property, reduce
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from torch import nn

from latentune.files import as_path
from latentune.messages import LatentuneError, some_of
from latentune.vae.own.digest import digest_of


@dataclass(frozen=True, eq=False)
class OwnCode:
    """`given` is a module, or something that makes one. Its `name` has no folders, since models record it."""

    given: Any
    name: str

    @staticmethod
    def of(given: Any) -> "OwnCode":
        if isinstance(given, OwnCode):
            return given
        if isinstance(given, str):
            return OwnCode(_imported(given), Path(given).name)
        return OwnCode(given, getattr(given, "__name__", type(given).__name__))

    @cached_property
    def digest(self) -> str:
        return digest_of(self.given)

    def is_a(self, *kinds: type) -> bool:
        return issubclass(self.given if isinstance(self.given, type) else type(self.given), kinds)

    def made(self, input_shape: tuple[int, ...], latents: int) -> Any:
        """A new one for each run, so that no run changes the user's. A class gets those arguments that it names."""
        if isinstance(self.given, nn.Module) or not callable(self.given):
            return deepcopy(self.given)
        signature = inspect.signature(self.given)
        offered = {"input_shape": tuple(input_shape), "latents": latents}
        taken = {name: value for name, value in offered.items() if name in signature.parameters}
        try:
            signature.bind(**taken)
        except TypeError as error:
            raise LatentuneError(
                f"Cannot make {self.name}: {error}. It is given only `input_shape` and `latents`, by those names. "
                "Give its other arguments defaults, or pass an object. A loss must subclass latentune.PairObjective "
                "or latentune.Objective."
            ) from error
        return self.given(**taken)


def _imported(text: str) -> Any:
    place, _, attribute = text.rpartition(":")
    if not (place and attribute):
        raise LatentuneError(f"{text!r} names no class. Write module:Class, or path/to/file.py:Class.")
    if place.endswith(".py") and not as_path(place).is_file():
        raise LatentuneError(f"There is no file {place}.")
    try:
        module = _run_file(as_path(place).resolve()) if place.endswith(".py") else _import_from_here(place)
    except Exception as error:  # her code may raise anything
        raise LatentuneError(f"Cannot import {place}: {_described(error)}.") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        own = [name for name, each in vars(module).items() if getattr(each, "__module__", None) == module.__name__]
        raise LatentuneError(f"{place} has no {attribute!r}. It defines {some_of(own) or 'no class'}.") from None


def _described(error: Exception) -> str:
    statements = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
    line = f" ({Path(statements[-1].filename).name}, line {statements[-1].lineno})" if statements else ""
    return f"{type(error).__name__}: {error}{line}"


def _import_from_here(name: str) -> ModuleType:
    with _searching(Path.cwd()):
        return import_module(name)


def _run_file(path: Path) -> ModuleType:
    """Afresh each time, and under a name that cannot take the place of another module's."""
    module = ModuleType(f"latentune_own_{path.stem.replace('.', '_')}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses look for it
    with _searching(path.parent):
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    return module


@contextmanager
def _searching(folder: Path) -> Iterator[None]:
    """Looks for modules in `folder` first. Afterwards it is searched last, for the imports within her functions."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
