"""Making a `Model` of what a folder holds."""

from pathlib import Path

import torch

from latentune.errors import LatentuneError
from latentune.files import PathLike, as_path
from latentune.preprocessing.vectors import FrozenPreprocessing
from latentune.store.contents import State
from latentune.store.folder import BASE, read_folder
from latentune.store.hub import fetched, is_hub_name
from latentune.vae.config import ModelConfig
from latentune.vae.corrvae.latent_map import LatentMap
from latentune.vae.frozen import FrozenBase
from latentune.vae.importing import imported
from latentune.vae.model import Model
from latentune.vae.networks.imported import Modules, read_autoencoder


def open_folder(path: PathLike, modules: Modules | None) -> tuple[Model, State | None]:
    """The model in a folder or on the Hub, which may be an autoencoder of diffusers, and any predictor beside it."""
    folder, source = fetched(path) if is_hub_name(path) else (path, str(as_path(path).resolve()))
    with torch.random.fork_rng(devices=[]):
        if autoencoder := read_autoencoder(as_path(folder)):
            model, predictor = imported(autoencoder), None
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
    if config.origin and modules is not None and _shapes(model.state_dict()) != _shapes(tensors):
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
