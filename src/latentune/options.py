"""The choices that users can make, and checks on them. Nothing heavy is imported, so that `--help` answers at once."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, Literal, ParamSpec, TypeVar, get_args

from latentune.messages import LatentuneError

Architecture = Literal["conv", "slim", "texture", "folded", "conv64", "mlp"]
Likelihood = Literal["bernoulli", "gaussian"]
Objective = Literal["vae", "views", "beta", "annealed", "factor", "tc", "dip-i", "dip-ii"]
PairObjective = Literal["ada-gvae", "ada-ml-vae"]
FewShotMethod = Literal["gcn", "lrn", "protonet", "matching", "relation", "statistician", "metagan"]
Similarity = Literal["bc", "logbc", "med", "mcs", "lvbf"]
Loss = Literal["margin", "margin2", "binary", "multiway"]
Augment = Literal["none", "mild", "characters", "photos", "textures"]
Rotation = Literal["none", "posterior", "labels", "pairs"]
Aggregate = Literal["gvae", "mlvae"]
Divergence = Literal["one-way", "symmetric"]
SharingRule = Literal["hard", "soft"]
Estimator = Literal["evidence", "threshold"]
Changed = int | Literal["random"]
Precision = Literal["auto", "fp32", "bf16"]
Schedule = Literal["anneal", "constant"]
Task = Literal["fewshot", "retrieval", "generative", "factors", "downstream"]
Representation = Literal["mean", "sample"]
Generated = Literal["samples", "reconstructions", "traversals", "edits", "interpolations", "members", "swaps"]
TargetName = Literal["class", "multilabel", "number"]
ClassFolder = Literal["first", "last"]
Study = Literal[
    "table-3.1",
    "table-3.2",
    "table-3.3",
    "table-4.1",
    "figure-4-1",
    "c-sweep",
    "all-labels",
    "unlabelled",
    "figure-5-2",
    "figure-5-3",
    "figure-5-4",
    "identifiability",
    "pairs",
    "pair-lengths",
    "changed-factors",
    "downstream",
    "drift",
    "estimated-k",
    "warm-start",
]
Budget = Literal["smoke", "cpu", "gpu"]

#: Lists whose flags give one entry at a time.
SINGULAR = {"drop_columns": "drop_column", "text_columns": "text_column", "use_columns": "use_column"}
P = ParamSpec("P")
T = TypeVar("T")

#: The values of --backbone that name no model.
AUTO, NONE = "auto", "none"


def flag_of(name: str) -> str:
    name = SINGULAR.get(name, name)
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def check_choice(name: str, value: object, choices: Any) -> None:
    """None stands for a default and always passes."""
    if value is not None and value not in get_args(choices):
        raise LatentuneError(f"--{name} is {value!r}. Choose from: {', '.join(get_args(choices))}.")


def check_at_least(least: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= least:  # written so that NaN fails too
            raise LatentuneError(f"{flag_of(name)} is {value}, but it must be at least {least}.")


def refuse_unused(reason: str, **given: object) -> None:
    """For options that would be ignored. One that is None or False was not given."""
    if flags := [flag_of(name) for name, value in given.items() if value is not None and value is not False]:
        them = "it" if len(flags) == 1 else "them"
        raise LatentuneError(f"{' and '.join(flags)} would have no effect: {reason}. Leave {them} out.")


def chosen(group: Any, *, but: tuple[str, ...] = ()) -> dict[str, Any]:
    """The fields of a dataclass of options that are not at their defaults."""
    fields = [field for field in dataclasses.fields(group) if field.name not in but]
    return {field.name: value for field in fields if (value := getattr(group, field.name)) != field.default}


def plain_numbers(function: Callable[P, T]) -> Callable[P, T]:
    """Turns numpy's scalars among the arguments into Python's, since JSON and torch's seeds take only those."""

    @functools.wraps(function)
    def converted(*arguments: P.args, **named: P.kwargs) -> T:
        return function(*map(plain, arguments), **{name: plain(value) for name, value in named.items()})

    return converted


def plain(value: Any) -> Any:
    import numpy as np

    return value.item() if isinstance(value, np.generic) else value
