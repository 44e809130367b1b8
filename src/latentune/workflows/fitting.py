"""What the verbs that train have in common."""

import hashlib
import json
from copy import deepcopy
from typing import Any

import torch

from latentune.data.dataset import Dataset
from latentune.data.inputs import Inputs
from latentune.data.preprocessing import fit_preprocessing
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.models.config import ModelConfig
from latentune.models.model import Model, load_model
from latentune.models.networks import LARGEST_UNFOLDED_SIDE
from latentune.options import Architecture, Likelihood, check_at_least, check_choice
from latentune.progress import notice
from latentune.training.loop import train
from latentune.training.method import Method
from latentune.training.settings import Training

ITEMS_SURVEYED = 256
FEW_LATENTS = 16


class TrainingDivergedError(LatentuneError):
    """The loss turned non-finite. `model` holds the last good weights."""

    def __init__(self, message: str, model: Model) -> None:
        super().__init__(message)
        self.model = model


def new_model(
    data: Dataset,
    device: torch.device,
    latents: int,
    size: int | None,
    arch: Architecture | None,
    backbone: str | None,
    likelihood: Likelihood | None = None,
    for_factors: bool = False,
) -> tuple[Model, Inputs]:
    """An untrained model that suits `data`, and that data ready for it."""
    check_at_least(1, latents=latents, size=size)
    check_choice("arch", arch, Architecture)
    check_choice("likelihood", likelihood, Likelihood)
    preprocessing = fit_preprocessing(data, size, backbone)
    shape = preprocessing.input_shape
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
        latents=latents,
        likelihood="mixed" if preprocessing.kind == "table" else likelihood or _likelihood_of(survey),
    )
    model = Model(config).to(device)
    model.vae.start_from(survey)
    return model, inputs


def _likelihood_of(images: torch.Tensor) -> Likelihood:
    """Bernoulli pixels suit line drawings and masks. On shades of grey they leave most latents unused."""
    return "bernoulli" if ((images - 0.5).abs() > 0.4).float().mean() > 0.75 else "gaussian"


def refuse_shape(**shape: object) -> None:
    if given := [f"--{name}" for name, value in shape.items() if value is not None]:
        raise LatentuneError(f"With -m, the model fixes {' and '.join(given)}. Leave that out.")


def continued(base: Model | PathLike, data: Dataset, device: torch.device, **shape: object) -> tuple[Model, Inputs]:
    """A copy of `base` to train further, and `data` ready for it."""
    refuse_shape(**shape)
    model = deepcopy(load_model(base)).to(device)
    if model.latent_map:
        notice("Training moves the latent space, so its decorrelation is dropped. Decorrelate again afterwards.")
    model.latent_map = model.prototypes = None
    model.configure(classes=(), views=1)
    if model.config.preprocessing.kind == "vector":
        model.configure(preprocessing=model.config.preprocessing.named_after(data))
    return model, Inputs(data, model.config.preprocessing, device)


def fit(model: Model, method: Method, inputs: Inputs, training: Training, verb: str, settings: dict[str, Any]) -> None:
    """Trains `model` through `method`, and writes the step into its history."""
    settings = settings | {
        "seed": training.seed,
        "batch_size": training.batch_size,
        "learning_rate": training.learning_rate or method.learning_rate,
        "schedule": training.schedule,
    }
    identity = {
        "data": _digest(inputs),
        "starting weights": model.fingerprint(),
        **{f"--{name.replace('_', '-')}": json.dumps(value) for name, value in settings.items()},
        **{f"--{name}": str(getattr(training, name)) for name in ("steps", "minutes", "precision")},
    }
    outcome = train(method, training, inputs.device, verb.capitalize(), identity)
    results = outcome.results | ({"diverged": True} if outcome.failure else {})
    model.record(verb, inputs.data, settings=settings, results=results, curves=outcome.curves)
    if outcome.failure:
        raise TrainingDivergedError(outcome.failure, model)


def _digest(inputs: Inputs) -> str:
    """Of all the ids and labels, and of items from across the data."""
    sample = inputs[torch.arange(0, len(inputs), -(-len(inputs) // ITEMS_SURVEYED))].numpy(force=True)
    digest = hashlib.sha256(sample.tobytes())
    for column in (inputs.data.ids, inputs.data.labels):
        digest.update(column.tobytes())
    return digest.hexdigest()
