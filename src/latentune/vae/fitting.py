"""What the verbs that train have in common."""

import hashlib
import json
import os
from contextlib import nullcontext, suppress
from copy import copy, deepcopy
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError

from latentune.data import Dataset
from latentune.files import atomically, cache_folder
from latentune.messages import LatentuneError, notice
from latentune.options import AUTO, NONE, Architecture, Likelihood, check_at_least, check_choice, chosen, flag_of
from latentune.preprocessing import OfItems, fit_preprocessing
from latentune.preprocessing.inputs import Inputs
from latentune.preprocessing.pretrained import running_on
from latentune.store.cache import check_room, forget_unused
from latentune.store.contents import frozen_models
from latentune.vae.axes import forget_names
from latentune.vae.config import ModelConfig, Step
from latentune.vae.hints import is_same_place
from latentune.vae.model import Model
from latentune.vae.networks.architectures import LARGEST_UNFOLDED_SIDE
from latentune.vae.own.code import OwnCode
from latentune.vae.training import ranks
from latentune.vae.training.checkpoint import STAGE
from latentune.vae.training.convolutions import fast_convolutions
from latentune.vae.training.loop import train
from latentune.vae.training.method import Method
from latentune.vae.training.settings import Training, choose_device, describe_hardware, uses_bf16
from latentune.version import __version__

ITEMS_SURVEYED = 256
FEW_LATENTS = 16
MOST_LATENTS = 2**16
#: Part of each key. Raise it when the same settings come to train another model.
TRAINING_VERSION = 5
DIGEST_BYTES = 32


class TrainingDivergedError(LatentuneError):
    """The loss turned non-finite. `model` holds the last good weights."""

    def __init__(self, message: str, model: Model) -> None:
        super().__init__(message)
        self.model = model


@dataclass(frozen=True)
class Network:
    """What the user chose for a model that starts from scratch."""

    latents: int | None = None
    size: int | None = None
    arch: Architecture | None = None
    backbone: str | None = None
    likelihood: Likelihood | None = None
    encoder: OwnCode | None = None
    preprocessing: OfItems | None = None  # where one has been fitted to the data already

    def __post_init__(self) -> None:
        check_at_least(1, latents=self.latents, size=self.size)
        if (self.latents or 0) > MOST_LATENTS:
            raise LatentuneError(f"--latents is {self.latents:,}, and the limit is {MOST_LATENTS:,}.")
        check_choice("arch", self.arch, Architecture)
        check_choice("likelihood", self.likelihood, Likelihood)

    @property
    def named_backbone(self) -> str | None:
        return None if self.backbone in (AUTO, NONE) else self.backbone

    def check_against(self, model: Model) -> None:
        """A given model has its network already, so each choice must be the one that it was made with."""
        config, preprocessing = model.config, model.config.preprocessing
        unnamed = {AUTO: True, NONE: not frozen_models(preprocessing.model_dump())}
        agrees = {
            "latents": self.latents == config.latents,
            "size": preprocessing.kind == "image" and self.size == max(preprocessing.shape[:2]),
            "arch": self.arch == config.architecture,
            "backbone": unnamed.get(str(self.backbone), is_same_place(str(self.backbone), preprocessing.backbone)),
            "encoder": bool(model.own_encoder),
            "likelihood": self.likelihood == ("gaussian" if config.likelihood == "mixed" else config.likelihood),
        }
        if given := [flag_of(name) for name in chosen(self) if not agrees[name]]:
            raise LatentuneError(f"With -m, the model fixes {' and '.join(given)}. Leave that out.")


class Fitting:
    """A `model` to train, which is a copy of `base` or else new, and its data as `inputs`."""

    def __init__(
        self,
        base: Model | None,
        data: Dataset,
        training: Training,
        network: Network,
        default_latents: int = 64,
        for_factors: bool = False,
    ) -> None:
        self._training, device = training, choose_device(training.device)
        if base is None:
            self.model, self.inputs = _new(data, device, network, network.latents or default_latents, for_factors)
            # Not its weights, whose last bits depend on the machine.
            config = self.model.config
            self._origin: dict[str, Any] = {"--arch": config.architecture, "--latents": config.latents}
            self._origin |= {"--likelihood": config.likelihood, "--size": config.preprocessing.input_shape}
        else:
            network.check_against(base)
            self.model = _copy_for(base, data, for_factors).to(device)
            self.inputs = Inputs(data, self.model.preprocessing, device)
            self._origin = {"starting model": self.model.fingerprint()}
        if network.encoder:
            self._origin["--encoder"] = network.encoder.digest
        self.model.check_hints(data)

    def for_stage(self, training: Training, progress: str) -> "Fitting":
        """For one of a run's stages, which share a checkpoint. Its identity holds the run's `progress`."""
        stage = copy(self)
        stage._training, stage._origin = training, self._origin | {STAGE: progress}
        return stage

    def run(
        self, method: Method, verb: str, settings: dict[str, Any], pairs: np.ndarray | None = None, **derived: Any
    ) -> Step:
        """Trains the model through `method`, and writes the step into its history.

        A checkpoint is known by `settings`, in every release. What is `derived` from them goes only into the history.
        """
        training, inputs = self._training, self.inputs
        settings = settings | {
            "seed": training.seed,
            "batch_size": training.batch_size,
            "learning_rate": training.learning_rate or method.learning_rate,
            "schedule": training.schedule,
        }

        def identity() -> dict[str, str]:
            flags = settings | {name: getattr(training, name) for name in ("steps", "minutes", "precision")}
            return {
                "data": inputs.digest(),
                "pairs": hashlib.sha256(b"" if pairs is None else pairs.tobytes()).hexdigest(),
                **{name: str(value) for name, value in self._origin.items()},
                "number of processes": str(ranks.count()),
                **{flag_of(name): json.dumps(value) for name, value in flags.items()},
            }

        if self.model.config.origin or self.model.config.encoder:  # others' networks may skip layers at random
            method.fixed_graph = False
        with nullcontext() if training.compile else fast_convolutions(self.model.vae):
            outcome = train(method, training, inputs.device, verb.capitalize(), identity)
        results = {
            "steps": outcome.steps,
            "seconds": round(outcome.seconds, 2),
            "hardware": describe_hardware(inputs.device),
            "precision": "bf16" if uses_bf16(training.precision, inputs.device) else "fp32",
        } | ({"diverged": True} if outcome.failure else {})
        step = self.model.record(verb, inputs.data, settings=settings | derived, results=results, curves=outcome.curves)
        if outcome.failure:
            raise TrainingDivergedError(outcome.failure, self.model)
        return step

    def run_once(self, method: Method, verb: str, settings: dict[str, Any]) -> Step:
        """As `run`, for a method that reads no labels. If the same was run before, its result is in the cache."""
        if ranks.count() > 1:  # they would have to agree on what their caches hold
            return self.run(method, verb, settings)
        training = replace(self._training, checkpoint=None, checkpoint_every=None, resume=False)
        start = (self.model.fingerprint(), self.model.config.model_dump(exclude={"history"}))
        cached = CachedRun(start, self.inputs.content_digest(), self.inputs.device.type, verb, settings, training)
        if step := cached.restore(self.model, self.inputs.data):
            notice("Reusing the earlier training on these items.")
            return step
        step = self.run(method, verb, settings)
        cached.store(self.model, step)
        return step


def _new(
    data: Dataset, device: torch.device, network: Network, latents: int, for_factors: bool
) -> tuple[Model, Inputs]:
    with running_on(device):
        preprocessing = network.preprocessing or fit_preprocessing(data, network.size, network.backbone)
    shape, arch, likelihood = preprocessing.input_shape, network.arch, network.likelihood
    if len(shape) == 1:
        if arch not in (None, "mlp") or likelihood == "bernoulli":
            flag = "--likelihood bernoulli" if likelihood == "bernoulli" else f"--arch {arch}"
            raise LatentuneError(f"{flag} is for images, but {data.name} holds rows of numbers. Leave it out.")
        arch, likelihood = "mlp", "gaussian"
    # A few latents of large images are for reading factors off, which pooling would blur.
    for_factors |= latents <= FEW_LATENTS and max(shape[1:], default=0) > LARGEST_UNFOLDED_SIDE
    inputs = Inputs(data, preprocessing, device)
    survey = inputs.random(ITEMS_SURVEYED)
    config = ModelConfig(
        preprocessing=preprocessing,
        architecture=arch or ("folded" if for_factors else "conv"),
        encoder=network.encoder.name if network.encoder else None,
        latents=latents,
        likelihood="mixed" if preprocessing.kind == "table" else likelihood or _likelihood_of(survey),
    )
    model = Model.new(config, network.encoder).to(device)
    model.vae.start_from(survey)
    return model, inputs


def _likelihood_of(images: torch.Tensor) -> Likelihood:
    """Bernoulli pixels suit line drawings and masks. On shades of grey they leave most latents unused."""
    return "bernoulli" if ((images - 0.5).abs() > 0.4).float().mean() > 0.75 else "gaussian"


def _copy_for(base: Model, data: Dataset, for_factors: bool) -> Model:
    model = deepcopy(base.alone())
    if model.latent_map:
        notice("Training moves the latent space, so its decorrelation is dropped. Decorrelate again afterwards.")
    forget_names(model, keeps_groups=not for_factors)
    model.latent_map = None
    model.configure(views=1, fine_tuned=False)
    if model.config.preprocessing.kind == "vector":
        model.configure(preprocessing=model.config.preprocessing.named_after(data))
    return model


class CachedRun:
    """The result of a run that reads no labels, so that more labels need not wait for the same training again.

    One file: a digest of the rest, a line with the history's step, and the weights. Any failure costs only time.
    """

    def __init__(self, *key: object) -> None:
        name = hashlib.sha256(repr((*key, __version__, TRAINING_VERSION)).encode()).hexdigest()[:32]
        self._path = cache_folder() / "models" / name / "run"

    def restore(self, model: Model, data: Dataset) -> Step | None:
        """Into a `model` that is about to be trained on `data`. None if there is nothing whole to restore."""
        try:
            stored = self._path.read_bytes()
            digest, content = stored[:DIGEST_BYTES], stored[DIGEST_BYTES:]
            if digest != self._digest(content):
                return None
            line, _, weights = content.partition(b"\n")
            step = Step.model_validate_json(line)
            model.load_state_dict(safetensors.torch.load(weights))
        except (OSError, ValueError, SafetensorError):
            return None
        with suppress(OSError):
            os.utime(self._path.parent)
        return model.eval().record(step.verb, data, settings=step.settings, results=step.results, curves=step.curves)

    def store(self, model: Model, step: Step) -> None:
        own = model.state_dict()
        weights = safetensors.torch.save({name: tensor for name, tensor in model.tensors().items() if name in own})
        content = step.model_dump_json().encode() + b"\n" + weights
        with suppress(OSError, ValueError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            forget_unused(self._path.parent.parent)
            check_room(self._path.parent, len(content))
            with atomically(self._path) as staged:
                staged.write_bytes(self._digest(content) + content)

    def _digest(self, content: bytes) -> bytes:
        """With the key, so that another run's file is not taken for this one's."""
        return hashlib.sha256(self._path.parent.name.encode() + content).digest()
