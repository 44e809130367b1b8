"""What config.json holds, and the facts that follow from it and the stored arrays."""

import hashlib
import math
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt
from pydantic_core import to_json

from latentune.options import Architecture, Divergence, Likelihood, Similarity
from latentune.preprocessing import Preprocessing
from latentune.preprocessing.tables import TablePreprocessing
from latentune.store.contents import FORMAT_VERSION, Contents, State, Stored, last_name, with_places

MOST_INPUTS = 2**24
MOST_STATES = 256
HeadKind = Literal["barycentre", "reasoning", "matching", "relation", "context"]
GroupKind = Literal["line", "circle", "choice", "space"]
#: The last parts of the names of a network's tensors that are not learned by gradient.
BUFFERS = {"background", "gain", "running_mean", "running_var", "num_batches_tracked"}
BUFFERS |= {"centres", "values", "matrix", "variance", "states", "spacing"}


class HeadConfig(Stored):
    kind: HeadKind = "barycentre"
    similarity: Similarity = "logbc"
    monte_carlo: PositiveInt | None = None


class Origin(Stored):
    """How to call networks that were trained elsewhere. Our latents are (theirs - shift) × scale, flattened."""

    library: Literal["torch", "pythae", "diffusers"]
    input_shape: tuple[PositiveInt, ...]
    input_range: tuple[float, float]
    latent_shape: tuple[PositiveInt, ...]
    latent_scale: PositiveFloat = 1.0
    latent_shift: float = 0.0
    #: Of each latent channel, in place of the shift. Our latents are then divided by the deviations.
    latent_means: tuple[float, ...] | None = None
    latent_deviations: tuple[PositiveFloat, ...] | None = None
    logits: bool = False
    diffusers_class: Literal["AutoencoderKL", "AutoencoderTiny"] = "AutoencoderKL"
    diffusers_config: dict[str, Any] | None = None


class Step(Stored):
    """One verb that went into a model: a record for people, on which no behaviour depends.

    `curves` follows each part of the loss through training.
    """

    verb: str
    data: str
    items: int
    settings: dict[str, Any] = Field(default_factory=dict)
    results: dict[str, Any] = Field(default_factory=dict)
    curves: dict[str, list[float]] = Field(default_factory=dict)
    latentune_version: str


class Contrastive(Stored):
    """How contrastive pretraining went: its augmentation, its number of `items`, and whether it learned nothing."""

    augment: str
    items: int
    collapsed: bool = False


class SeenLabels(Stored):
    """The labels that a model was ever fine-tuned on, or that a head was fitted to. See `seen_labels.py`."""

    items: tuple[str, ...] = ()  # the first digits of each item's hash
    sets: tuple[str, ...] = ()  # the same, of each whole set of labels
    with_ids: bool = False  # each hash is of an item's content and id together
    by_id: bool = False  # the `items` include hashes of an id with its label
    classes: tuple[str, ...] = ()  # where one of these is labelled, any label may have been seen
    any_label: bool = False

    def without_ids(self) -> "SeenLabels":
        """For saving. Hashes of ids cannot be told from the others, so where there are any, none is kept."""
        return SeenLabels(any_label=True) if self.by_id else self


class Group(Stored):
    """The latent axes that together follow one factor. `Model.groups` has those that `disentangle` found.

    Args:
        kind: A `line` has an order, a `circle` also ends where it began, and a `choice` has none. Each is one axis. A
            `space` has too many states for one axis.
        axes: Their numbers, as in `embed`. The factor goes by the first.
        states: How many values of the factor the decoder knows. Along a line or a circle, it blends them.

    Example:
        >>> group = lt.Group(kind="space", axes=(1, 2), states=183)
        >>> np.zeros((5, 10))[:, group.axes].shape
        (5, 2)
    """

    kind: GroupKind
    axes: Annotated[tuple[NonNegativeInt, ...], Field(min_length=1)]
    states: Annotated[int, Field(ge=2, le=MOST_STATES)]


class ModelConfig(Stored):
    preprocessing: Preprocessing
    #: If set, this text stands for the preprocessing in the fingerprint.
    preprocessing_key: str | None = None
    architecture: Architecture | Literal["imported", "adapter"]
    origin: Origin | None = None
    #: The name of the user's own encoder, in place of the architecture's. It is for people, and is never imported.
    encoder: str | None = None
    latents: PositiveInt
    likelihood: Likelihood | Literal["mixed"]
    private: bool = False
    views: Literal[1, 2, 4] = 1
    decoder_trained: bool = True
    head: HeadConfig = HeadConfig()
    #: Set if its last pretraining was contrastive.
    contrastive: Contrastive | None = None
    #: Whether labels were the last thing that it was trained on.
    fine_tuned: bool = False
    seen_labels: SeenLabels = SeenLabels()
    #: Whether it is as it was imported, so that `label` and `search` may put an adapter over it.
    may_take_adapter: bool = False
    #: The KL by which `changes` tells what differs within a pair.
    divergence: Divergence = "one-way"
    #: Whether its pairs were neighbours in time, so that the report takes any data's order for time.
    reads_sequences: bool = False
    #: The factors that `disentangle` found. Their axes are the first ones, in order.
    groups: tuple[Group, ...] = ()
    axis_names: dict[NonNegativeInt, str] = Field(default_factory=dict)
    history: tuple[Step, ...] = ()

    @classmethod
    def of(cls, state: State) -> Self:
        """Checked against the arrays before any network is built, since one of an absurd size would fill the memory."""
        config = cls.model_validate(state.settings)
        arrays = state.arrays.values()
        if config.origin:
            fits = config.latents == math.prod(config.origin.latent_shape) <= MOST_INPUTS
        else:
            fits = any(array.shape[:1] == (2 * config.latents,) for array in arrays)
        if not fits:
            raise ValueError(f"its tensors are not for the {config.latents:,} latents that config.json asks for")
        if math.prod(config.preprocessing.input_shape) > max(MOST_INPUTS, sum(array.size for array in arrays)):
            raise ValueError("its tensors are not for the size of input that config.json asks for")
        config._check_groups(state.arrays)
        return config

    def _check_groups(self, arrays: Mapping[str, np.ndarray]) -> None:
        axes = [axis for group in self.groups for axis in group.axes]
        if len(axes) > self.latents or axes != list(range(len(axes))):
            raise ValueError(f"the groups in config.json are not on the first of its {self.latents:,} axes, in order")
        if any(len(group.axes) > 1 and group.kind != "space" for group in self.groups):
            raise ValueError("a line, a circle or a choice in config.json has more than one axis")
        found = (re.fullmatch(r"vae\.decoder\.\w+\.weights\.(\d+)\.states", name) for name in arrays)
        stored = {int(match[1]): arrays[match[0]].shape for match in found if match}
        if stored != dict(enumerate((group.states, len(group.axes)) for group in self.groups)):
            raise ValueError("its tensors are not for the groups that config.json asks for")

    @property
    def hashed_preprocessing(self) -> str:
        """Without defaults or folders, so that neither a new field nor a move orphans stored posteriors."""
        chosen = self.preprocessing.model_dump(exclude_defaults=True)
        return self.preprocessing_key or to_json(with_places(chosen, last_name)).decode()

    @property
    def base(self) -> str | None:
        """The frozen model whose features it reads, if any."""
        return self.preprocessing.features_by


def fingerprint_of(config: ModelConfig, arrays: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256(config.hashed_preprocessing.encode() + bytes([config.views]))
    for name, array in sorted(arrays.items()):
        if name.startswith(("vae.", "latent_map.")):
            digest.update(name.encode() + array.tobytes())
    return digest.hexdigest()[:16]


def _sheet_of(predictor: dict[str, Any]) -> dict[str, Any]:
    """The columns that a labeller reads in a sheet of files."""
    if not (file_column := (predictor.get("record") or {}).get("file_column")):
        return {}
    used = predictor["featurisers"].get("used columns")
    return {
        "file_column": file_column,
        "used_columns": TablePreprocessing.model_validate(used["preprocessing"]).columns if used else [],
    }


def facts_of(contents: Contents) -> dict[str, Any]:
    """What `info` says of a model. It is worked out from what is stored, so that no network need be built."""
    config = ModelConfig.of(contents.model)
    arrays = contents.model.arrays
    learned = [name for name in arrays if name.startswith(("vae.", "head.")) and name.split(".")[-1] not in BUFFERS]
    predictor = contents.predictor.settings if contents.predictor else {}
    classes = list(predictor["target"]["classes"]) if predictor else []
    groups = [
        group.model_dump(mode="json") | {"name": config.axis_names.get(group.axes[0], "")} for group in config.groups
    ]
    return {
        "format_version": FORMAT_VERSION,
        **config.preprocessing.describe(),
        **({"base": config.base} if config.base else {}),
        **config.model_dump(include={"architecture", "latents", "likelihood", "private", "views"}),
        **({"encoder": config.encoder} if config.encoder else {}),
        "head": config.head.kind,
        "similarity": config.head.similarity,
        "decorrelated": contents.is_decorrelated,
        "parameters": sum(arrays[name].size for name in learned),
        **({"axis_names": config.axis_names} if config.axis_names else {}),
        **({"groups": groups} if groups and not contents.is_decorrelated else {}),
        "labeller": bool(predictor.get("record")),
        **_sheet_of(predictor),
        **({"target": predictor["target"]["kind"], "predicts_by": predictor["head"]["kind"]} if predictor else {}),
        "holds_examples": predictor.get("holds_examples", False),
        "classes": len(classes),
        "class_names": classes,
        "fingerprint": fingerprint_of(config, arrays),
        "history": [step.model_dump(exclude={"curves"}) for step in config.history],
    }
