"""What a model folder holds, as plain data: settings that JSON can hold, and arrays."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

FORMAT_VERSION = 3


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
