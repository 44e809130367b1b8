"""The methods of a bench: from what the user named to the arguments that each gives to `disentangle`."""

import inspect
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_args

from latentune import options
from latentune.messages import LatentuneError, some_of
from latentune.vae.own.code import OwnCode
from latentune.vae.own.objectives import Objective, PairObjective, own_objective
from latentune.verbs.train import disentangle

DEFAULT = "default"
PAPERS = get_args(options.PairObjective)
WITH_STRENGTH = re.compile(r"(.+)@([-+.\deE]+)")
#: Arguments of `disentangle` that would give one method other data, other pairs or more runs than the rest.
NOT_A_METHODS_OWN = ("model", "data", "pairs", "sequence", "gap", "changed", "coin_flip", "tries", "training")
OF_TRAINING = ("learning_rate", "schedule")


@dataclass(frozen=True)
class Entrant:
    """A row's `name`, and its `settings`, in which the user's classes are `OwnCode`."""

    name: str
    settings: dict[str, Any]

    def described(self) -> dict[str, Any]:
        """As JSON can hold them."""
        return {key: each.digest if isinstance(each, OwnCode) else each for key, each in self.settings.items()}

    @property
    def folder_name(self) -> str:
        """It does not follow the row's name, so that renaming a row trains nothing again."""
        objective = self.settings.get("objective", DEFAULT)
        name = objective.name.rpartition(":")[2] if isinstance(objective, OwnCode) else objective
        return re.sub(r"[^\w-]", "_", name)[:60]


def entrants_of(methods: Any, baselines: bool, shared: dict[str, Any]) -> list[Entrant]:
    """The user's come first, so that a mistake in one shows early. A method's own settings come before `shared`."""
    if isinstance(methods, Mapping):
        entrants = [replace(_entrant(method), name=str(name)) for name, method in methods.items()]
    else:
        entrants = list(map(_entrant, methods if isinstance(methods, list | tuple) else [methods]))
    if baselines:
        named = [entrant.settings for entrant in entrants]
        entrants += [each for each in map(_entrant, (DEFAULT, *PAPERS)) if each.settings not in named]
    if not entrants:
        raise LatentuneError("--no-baselines leaves nothing to run. Name a method, with --method.")
    names = [entrant.name for entrant in entrants]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise LatentuneError(
            f"Two methods are called {some_of(repeated)}. Give each once, or in Python name them in a dictionary."
        )
    common = _with_code(shared)
    return [replace(entrant, settings=common | entrant.settings) for entrant in entrants]


def _entrant(method: Any) -> Entrant:
    if isinstance(method, Mapping):
        allowed = [name for name in inspect.signature(disentangle).parameters if name not in NOT_A_METHODS_OWN]
        if others := method.keys() - {*allowed, *OF_TRAINING}:
            raise LatentuneError(
                f"A method cannot set {some_of(sorted(others))}: all get the same pairs, seeds and budget. It may set "
                f"{', '.join([*allowed, *OF_TRAINING])}."
            )
        settings = _with_code(method)
        name = ", ".join(f"{key}={getattr(value, 'name', value)}" for key, value in settings.items())
        return Entrant(name or DEFAULT, settings)
    if not isinstance(method, str):
        code = OwnCode.of(method)
        return Entrant(code.name, _with_code({_role_of(code): code}))
    named, strength = _without_strength(method)
    if named in (DEFAULT, *PAPERS):
        return Entrant(method, _with_code({"objective": None if named == DEFAULT else named, "strength": strength}))
    if ":" not in named:
        raise LatentuneError(
            f"--method is {method!r}. Choose from: {', '.join([DEFAULT, *PAPERS])}. Or name your own objective or "
            "encoder, as module:Class or file.py:Class."
        )
    code = OwnCode.of(named)
    return Entrant(method, _with_code({_role_of(code): code, "strength": strength}))


def _without_strength(method: str) -> tuple[str, float | None]:
    if not (found := WITH_STRENGTH.fullmatch(method)):
        return method, None
    try:
        return found[1], float(found[2])
    except ValueError:
        raise LatentuneError(f"--method is {method!r}. A strength is a number, as in ada-gvae@4.") from None


def _role_of(code: OwnCode) -> str:
    return "objective" if code.is_a(Objective, PairObjective) else "encoder"


def _with_code(given: Mapping[str, Any]) -> dict[str, Any]:
    """Without what is left at its default, and with each name of a class imported once for all the runs."""
    settings = {key: options.plain(value) for key, value in given.items() if value is not None}
    strength = settings.get("strength")
    if not isinstance(strength, int | float | None):
        raise LatentuneError("A method has one strength, since each gets the same budget. Give a method for each.")
    options.check_at_least(0, strength=strength)
    if strength is not None:
        settings["strength"] = float(strength)
    if settings.get("objective", PAPERS[0]) not in PAPERS:
        settings["objective"] = own_objective(settings["objective"], PAPERS, strength)
    if "encoder" in settings:
        settings["encoder"] = OwnCode.of(settings["encoder"])
    return settings
