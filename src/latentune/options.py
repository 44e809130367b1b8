"""The choices that users can make. Nothing heavy is imported here, so that `--help` answers at once."""

from typing import Any, Literal, get_args

from latentune.messages import LatentuneError

Architecture = Literal["conv", "slim", "texture", "folded", "conv64", "mlp"]
Likelihood = Literal["bernoulli", "gaussian"]
Objective = Literal["vae", "views", "beta", "annealed", "factor", "tc", "dip-i", "dip-ii"]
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
Generated = Literal["samples", "reconstructions", "traversals", "edits", "interpolations", "members"]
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


def flag_of(name: str) -> str:
    return f"-{name}" if len(name) == 1 else f"--{name.replace('_', '-')}"


def check_choice(name: str, value: object, choices: Any) -> None:
    """None stands for a default and always passes."""
    if value is not None and value not in get_args(choices):
        raise LatentuneError(f"--{name} is {value!r}. Choose from: {', '.join(get_args(choices))}.")


def check_at_least(least: float, **values: float | None) -> None:
    for name, value in values.items():
        if value is not None and not value >= least:  # written so that NaN fails too
            raise LatentuneError(f"{flag_of(name)} is {value}, but it must be at least {least}.")
