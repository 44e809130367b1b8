"""A small adapter over a frozen encoder, in place of training all of a large model."""

import math

import numpy as np
import torch

from latentune.data import Dataset
from latentune.data.scaling import centre_and_scale
from latentune.messages import notice
from latentune.options import Precision
from latentune.preprocessing.pretrained import running_on
from latentune.preprocessing.vectors import FrozenPreprocessing
from latentune.vae.config import ModelConfig
from latentune.vae.fitting import Network
from latentune.vae.frozen import FrozenBase
from latentune.vae.model import Model
from latentune.vae.networks.architectures import Components
from latentune.vae.pretraining import Pretraining, pretrained
from latentune.vae.training.settings import Training, choose_device, seeded

LATENTS = 64
ITEMS_FOR_SCALING = 5000
#: An adapter starts from a good answer, which longer training without labels only wears away.
CONTRASTIVE_STEPS = 200
#: With more, training all of a model takes hours on a processor.
MOST_PARAMETERS = 10_000_000
#: A larger map of latents tells where things are, more than what they are.
MOST_SPATIAL_LATENTS = 200


def needs_adapter(model: Model) -> bool:
    """Whether it was imported, has not been trained here, and is too large to train or to compare items with."""
    config = model.config
    if not (config.origin and config.may_take_adapter):
        return False
    parameters = sum(parameter.numel() for parameter in model.vae.parameters())
    is_map = len(config.origin.latent_shape) == 3 and config.latents > MOST_SPATIAL_LATENTS
    return is_map or parameters > MOST_PARAMETERS


def new_adapter(base: Model, data: Dataset, run: Training, latents: int | None = None) -> Model:
    """Untrained, but fitted to the features of `data`."""
    notice("The model's encoder stays frozen, and a small adapter learns from its features.")
    frozen = FrozenBase(base)
    with running_on(choose_device(run.device)):
        features = frozen.features(data, slice(None, None, math.ceil(len(data) / ITEMS_FOR_SCALING)))
    centre, scale = centre_and_scale(features.astype(np.float64))
    preprocessing = FrozenPreprocessing(
        name=base.source, fingerprint=frozen.fingerprint, centre=centre.tolist(), scale=scale.tolist()
    )
    config = ModelConfig(
        preprocessing=preprocessing, architecture="adapter", latents=latents or LATENTS, likelihood="gaussian"
    )
    with seeded(run.seed):
        adapter = Model.new(config, base=frozen)
    components = next(layer for layer in adapter.modules() if isinstance(layer, Components))
    components.fit(preprocessing.encode(torch.from_numpy(features)))
    return adapter


def adapter_for(
    base: Model, data: Dataset, seed: int, device: str, latents: int | None = None, precision: Precision = "auto"
) -> Model:
    """One that has had contrastive pretraining, which needs no labels and is cached."""
    run = Training(steps=CONTRASTIVE_STEPS, seed=seed, device=device, precision=precision)
    return pretrained(data, new_adapter(base, data, run, latents), Pretraining("views", cached=True), Network(), run)
