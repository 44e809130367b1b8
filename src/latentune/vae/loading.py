"""Making a `Model` of what a folder holds, or of networks that were trained elsewhere."""

import math
from pathlib import Path
from typing import Any

import torch

from latentune.files import PathLike, as_path
from latentune.messages import LatentuneError
from latentune.options import Likelihood
from latentune.preprocessing.images import LARGEST_DEFAULT_SIDE, ImagePreprocessing
from latentune.preprocessing.vectors import FrozenPreprocessing, VectorPreprocessing
from latentune.store.contents import State
from latentune.store.folder import BASE, read_folder
from latentune.store.hub import fetched, is_hub_name
from latentune.vae.config import ModelConfig, Origin
from latentune.vae.corrvae.latent_map import LatentMap
from latentune.vae.frozen import FrozenBase
from latentune.vae.model import Model
from latentune.vae.networks import Modules, imported


def open_folder(path: PathLike, modules: Modules | None) -> tuple[Model, State | None]:
    """The model in a folder or on the Hub, which may be an autoencoder of diffusers, and any predictor beside it."""
    folder, source = fetched(path) if is_hub_name(path) else (path, str(as_path(path).resolve()))
    with torch.random.fork_rng(devices=[]):
        if autoencoder := imported.read_autoencoder(as_path(folder)):
            model, predictor = adapted(autoencoder), None
        else:
            with read_folder(folder) as contents:
                model, predictor = _built(contents.model, folder, modules), contents.predictor
    model.source = source
    return model, predictor


def _built(state: State, path: PathLike, modules: Modules | None) -> Model:
    config = ModelConfig.of(state)
    tensors = {name: torch.from_numpy(array) for name, array in state.arrays.items()}
    if config.preprocessing.kind == "frozen":
        model = Model.new(config, base=_base_of(config.preprocessing, path, modules))
    else:
        model = Model.new(config, modules)
    if "latent_map.matrix" in tensors:
        matrix, centre = tensors.pop("latent_map.matrix"), tensors.pop("latent_map.centre")
        model.latent_map = LatentMap(matrix.view(config.latents, config.latents), centre.view(config.latents))
    if (config.origin or config.encoder) and modules is not None and _shapes(model.state_dict()) != _shapes(tensors):
        raise LatentuneError(f"The weights in {path} do not fit these modules. Give networks of the same build.")
    model.load_state_dict(tensors)
    return model


def _shapes(tensors: dict[str, torch.Tensor]) -> dict[str, torch.Size]:
    return {name: tensor.shape for name, tensor in tensors.items()}


def _base_of(adapter: FrozenPreprocessing, path: PathLike, modules: Modules | None) -> FrozenBase:
    place = _place_of_base(adapter.name, as_path(path).resolve())
    try:
        base = FrozenBase(open_folder(place, modules)[0])
    except LatentuneError as error:
        raise LatentuneError(f"{path} is an adapter, and its base cannot be opened. {error}") from error
    if base.fingerprint != adapter.fingerprint:
        raise LatentuneError(f"{path} is an adapter for {place}, which has changed since. Restore that.")
    return base


def _place_of_base(name: str | None, adapter: Path) -> PathLike:
    """A folder that has left its place is looked for beside the adapter."""
    if name is None:
        return adapter / BASE
    if not Path(name).is_absolute():
        return name
    beside = adapter.with_name(Path(name).name)
    for place in (Path(name), beside):
        if place.is_dir() and place != adapter:
            return place
    raise LatentuneError(f"{adapter} is an adapter for {name}, which is gone. Put that back, or beside the adapter.")


@torch.random.fork_rng(devices=[])
@torch.no_grad()
def adapted(
    modules: Modules,
    input_shape: tuple[int, ...] | None = None,
    input_range: tuple[float, float] | None = None,
    likelihood: Likelihood | None = None,
    logits: bool = False,
) -> Model:
    """Runs the networks once, to find the latents' shape and to check that they fit together."""
    library = imported.library_of(modules)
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
        known |= {"diffusers_class": imported.autoencoder_class(modules), "diffusers_config": stated}
    if not isinstance(input_shape, tuple | list) or not input_shape or len(input_shape) > 3 or min(input_shape) < 1:
        raise LatentuneError("Give the shape of one input, as input_shape=(channels, height, width) or (columns,).")
    if input_range and (len(input_shape) == 1 or not input_range[0] < input_range[1]):
        raise LatentuneError("input_range is (darkest, brightest), and is for images. Rows are passed on as they are.")
    encoder, decoder = imported.halves(modules)
    try:
        mean, log_variance = imported.posterior_of(encoder(torch.zeros(2, *input_shape)))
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
        imported.ImportedDecoder(decoder, config)(mean.flatten(1))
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
