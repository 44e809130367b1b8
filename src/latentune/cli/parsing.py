"""From what was typed to a verb's arguments."""

import functools
import inspect
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from latentune.files import as_path
from latentune.messages import LatentuneError

#: These stay text, since they may also name a data set.
PATHS_OR_NAMES = ("data", "source", "support")


class Command(TyperCommand):
    """Refuses a flag that is given twice, unless it takes a list. Typer would keep only its last value."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, typed = self.make_parser(ctx).parse_args(list(args))
        for flag, times in Counter(typed).items():
            if times > 1 and not flag.multiple:
                names = "/".join([*flag.opts, *flag.secondary_opts])
                raise LatentuneError(f"{names} is given {times} times, but `{self.name}` takes it once. Keep one.")
        return super().parse_args(ctx, args)


def _with_home_folder(name: str, value: Any) -> Any:
    """A shell leaves the `~` of `--output=~/x` alone. Expanding it here gives guards, readers and writers one path."""
    if isinstance(value, Path):
        return as_path(value)
    if isinstance(value, list):
        return [_with_home_folder(name, each) for each in value]
    is_typed_path = name in PATHS_OR_NAMES and value and value.startswith("~")
    return str(as_path(value)) if is_typed_path else value


def _is_group(parameter: inspect.Parameter) -> bool:
    return is_dataclass(parameter.annotation)


def _flags_of(taker: Callable[..., Any]) -> Iterator[inspect.Parameter]:
    """The flags of a verb or a group: its own, and then those of its groups."""
    for each in sorted(inspect.signature(taker).parameters.values(), key=_is_group):
        yield from _flags_of(each.annotation) if _is_group(each) else [each.replace(kind=each.KEYWORD_ONLY)]


def _called(taker: Callable[..., Any], typed: dict[str, Any]) -> Any:
    """Calls a verb or makes a group, from what was typed for its flags."""
    given = {
        name: _called(each.annotation, typed) if _is_group(each) else _with_home_folder(name, typed[name])
        for name, each in inspect.signature(taker).parameters.items()
    }
    return taker(**given)


def spread_out(verb: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer a flag for each field of an argument that is a group: a dataclass, which may hold other groups."""

    @functools.wraps(verb)
    def gathered(**typed: Any) -> None:
        _called(verb, typed)

    parameters = sorted(_flags_of(verb), key=lambda each: each.name != "model")  # --help lists the model first
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathered
