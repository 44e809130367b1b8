"""What config.json holds."""

from typing import Any, Literal

from pydantic import Field, PositiveInt

from latentune.data.preprocessing import Preprocessing
from latentune.data.preprocessing.stored import Stored
from latentune.options import Architecture, Likelihood, Similarity

FORMAT_VERSION = 1


class HeadConfig(Stored):
    kind: Literal["barycentre", "reasoning", "matching", "relation"] = "barycentre"
    similarity: Similarity = "logbc"
    monte_carlo: PositiveInt | None = None


class Step(Stored):
    """One verb that went into a model. `curves` follows each part of the loss through training."""

    verb: str
    data: str
    items: int
    settings: dict[str, Any] = Field(default_factory=dict)
    results: dict[str, Any] = Field(default_factory=dict)
    curves: dict[str, list[float]] = Field(default_factory=dict)
    latentune_version: str


class ModelConfig(Stored):
    format_version: int = FORMAT_VERSION
    preprocessing: Preprocessing
    architecture: Architecture
    latents: PositiveInt
    likelihood: Likelihood | Literal["mixed"]
    private: bool = False
    views: Literal[1, 2, 4] = 1
    decoder_trained: bool = True
    head: HeadConfig = HeadConfig()
    classes: tuple[str, ...] = ()
    history: tuple[Step, ...] = ()
