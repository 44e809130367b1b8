"""Making a `Model` of networks that were trained elsewhere."""

import math
from typing import Any

import torch

from latentune.errors import LatentuneError
from latentune.options import Likelihood
from latentune.preprocessing.images import LARGEST_DEFAULT_SIDE, ImagePreprocessing
from latentune.preprocessing.vectors import VectorPreprocessing
from latentune.vae.config import ModelConfig, Origin
from latentune.vae.model import Model
from latentune.vae.networks.imported import (
    ImportedDecoder,
    Modules,
    autoencoder_class,
    halves,
    library_of,
    posterior_of,
)


@torch.random.fork_rng(devices=[])
@torch.no_grad()
def imported(
    modules: Modules,
    input_shape: tuple[int, ...] | None = None,
    input_range: tuple[float, float] | None = None,
    likelihood: Likelihood | None = None,
    logits: bool = False,
) -> Model:
    """Runs the networks once, to find the latents' shape and to check that they fit together."""
    library = library_of(modules)
    known: dict[str, Any] = {}
    if library == "pythae":
        input_shape = input_shape or modules.model_config.input_dim
        likelihood = likelihood or ("bernoulli" if modules.model_config.reconstruction_loss == "bce" else None)
    if library == "diffusers":
        stated = {key: value for key, value in modules.config.items() if not key.startswith("_")}
        size = stated.get("sample_size", LARGEST_DEFAULT_SIDE)
        sides = size if isinstance(size, list | tuple) else [size] * 2
        input_shape = input_shape or (stated["in_channels"], *(min(side, LARGEST_DEFAULT_SIDE) for side in sides))
        input_range = input_range or (-1, 1)
        # Its pipelines scale the latents so, which brings them near the prior.
        known = {"latent_scale": stated["scaling_factor"], "latent_shift": stated.get("shift_factor") or 0}
        known |= {"latent_means": stated.get("latents_mean"), "latent_deviations": stated.get("latents_std")}
        known |= {"diffusers_class": autoencoder_class(modules), "diffusers_config": stated}
    if not isinstance(input_shape, tuple | list) or not input_shape or len(input_shape) > 3 or min(input_shape) < 1:
        raise LatentuneError("Give the shape of one input, as input_shape=(channels, height, width) or (columns,).")
    if input_range and (len(input_shape) == 1 or not input_range[0] < input_range[1]):
        raise LatentuneError("input_range is (darkest, brightest), and is for images. Rows are passed on as they are.")
    encoder, decoder = halves(modules)
    try:
        mean, log_variance = posterior_of(encoder(torch.zeros(2, *input_shape)))
        if mean.shape != log_variance.shape or mean.ndim < 2 or len(mean) != 2:
            raise ValueError(f"the mean is {tuple(mean.shape)} and the log-variance {tuple(log_variance.shape)}")
        origin = Origin(
            library=library,  # type: ignore[arg-type]
            input_shape=input_shape,
            input_range=input_range or (0, 1),
            latent_shape=mean.shape[1:],
            logits=logits,
            **known,
        )
        config = ModelConfig(
            preprocessing=_preprocessing(input_shape),
            architecture="imported",
            origin=origin,
            may_take_adapter=True,
            latents=math.prod(mean.shape[1:]),
            likelihood=likelihood or ("bernoulli" if logits else "gaussian"),
        )
        ImportedDecoder(decoder, config)(mean.flatten(1))
    except (RuntimeError, ValueError, TypeError, KeyError, AttributeError) as error:
        raise LatentuneError(
            f"These networks fail on inputs of shape {tuple(input_shape)}: {error}. The encoder must give a mean and "
            "a log-variance, and the decoder must turn the mean back into an input."
        ) from error
    return Model.new(config, modules)


def _preprocessing(shape: tuple[int, ...]) -> ImagePreprocessing | VectorPreprocessing:
    if len(shape) == 1:
        return VectorPreprocessing(centre=(0,) * shape[0], scale=(1,) * shape[0])
    image = (shape[-2], shape[-1], math.prod(shape[:-2]))
    return ImagePreprocessing(shape=image, source_shape=image)
