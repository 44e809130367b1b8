"""What config.json holds."""

from typing import Any, Literal

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt

from latentune.options import Architecture, Likelihood, Similarity
from latentune.preprocessing import Preprocessing
from latentune.preprocessing.base import Stored

FORMAT_VERSION = 3


class HeadConfig(Stored):
    kind: Literal["barycentre", "reasoning", "matching", "relation", "context"] = "barycentre"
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

    @property
    def how_to_open(self) -> str | None:
        """If that takes the user's own code."""
        wanted = {"pythae": "a pythae model of the same build", "torch": "(encoder, decoder)"}.get(self.library)
        return wanted and f"Open it from Python, with latentune.load_model(path, modules=...), giving {wanted}."


class Step(Stored):
    """One verb that went into a model. `curves` follows each part of the loss through training."""

    verb: str
    data: str
    items: int
    settings: dict[str, Any] = Field(default_factory=dict)
    results: dict[str, Any] = Field(default_factory=dict)
    curves: dict[str, list[float]] = Field(default_factory=dict)
    latentune_version: str


class LabellerConfig(Stored):
    """The committee's `members` as (classifier, space), and the ids and labels of its out-of-fold probabilities."""

    members: tuple[tuple[str, str], ...]
    held_out_ids: tuple[str, ...]
    held_out_labels: tuple[str, ...]
    summary: dict[str, Any]


class ModelConfig(Stored):
    format_version: int = FORMAT_VERSION
    preprocessing: Preprocessing
    #: The JSON that a model of format 1 hashed into its fingerprint.
    preprocessing_key: str | None = None
    architecture: Architecture | Literal["imported", "adapter"]
    origin: Origin | None = None
    latents: PositiveInt
    likelihood: Likelihood | Literal["mixed"]
    private: bool = False
    views: Literal[1, 2, 4] = 1
    decoder_trained: bool = True
    head: HeadConfig = HeadConfig()
    classes: tuple[str, ...] = ()
    labeller: LabellerConfig | None = None
    axis_names: dict[NonNegativeInt, str] = Field(default_factory=dict)
    history: tuple[Step, ...] = ()

    @property
    def hashed_preprocessing(self) -> str:
        """Without defaults, so that a new field never orphans stored posteriors."""
        return self.preprocessing_key or self.preprocessing.model_dump_json(exclude_defaults=True)

    @property
    def base(self) -> str | None:
        """The frozen model whose features it reads, if any."""
        if self.preprocessing.kind == "backbone" or self.preprocessing.kind == "frozen":
            return self.preprocessing.name or "the model saved within it"
        return None

    @property
    def pretraining(self) -> dict[str, Any]:
        """The settings that it was last pretrained with, if any."""
        return next((step.settings for step in reversed(self.history) if step.verb == "pretrain"), {})

    @property
    def learned_views(self) -> bool:
        return self.pretraining.get("objective") == "views"

    @property
    def is_fine_tuned(self) -> bool:
        """Whether labels were the last thing that it was trained on."""
        trained = [step.verb for step in self.history if step.verb in ("pretrain", "finetune", "disentangle")]
        return trained[-1:] == ["finetune"]
