"""Making a `Model` of a folder, or of networks trained elsewhere."""

import os
from pathlib import Path

import torch

from latentune.distributions import Gaussian
from latentune.errors import LatentuneError
from latentune.files import PathLike, as_path
from latentune.labelling.committee import Committee
from latentune.labelling.recipes import Member
from latentune.options import Likelihood, check_choice
from latentune.preprocessing.frozen import FrozenPreprocessing
from latentune.store.folder import BASE, read_folder
from latentune.store.hub import fetched, is_hub_name
from latentune.vae.corrvae.latent_map import LatentMap
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.frozen import FrozenBase
from latentune.vae.importing import config_for
from latentune.vae.model import COMMITTEE, PROTOTYPE_KEYS, TAUGHT, Model
from latentune.vae.networks.imported import Modules, read_autoencoder


def adapt(
    modules: Modules,
    *,
    input_shape: tuple[int, ...] | None = None,
    input_range: tuple[float, float] | None = None,
    likelihood: Likelihood | None = None,
    logits: bool = False,
) -> Model:
    """A model around a copy of a VAE trained elsewhere: `(encoder, decoder)`, a pythae VAE, or one of diffusers'.

    The encoder maps (n, *input_shape) to a mean and a log-variance: as a pair, as one tensor that holds both along
    its second axis, or as a `Normal`. The decoder maps a mean to an input or, with `logits`, to an input's logits.
    `input_range` is the pixels' range: 0 to 1 unless given, and -1 to 1 for diffusers'.
    """
    check_choice("likelihood", likelihood, Likelihood)
    with torch.random.fork_rng(devices=[]):
        return Model(config_for(modules, input_shape, input_range, likelihood, logits), modules)


def load_model(path: PathLike | Model, modules: Modules | None = None) -> Model:
    """Opens a model folder, or an autoencoder of diffusers, on the CPU. A `Model` is handed back as it is.

    Where there is no such folder, OWNER/NAME or OWNER/NAME@REVISION is fetched from the Hugging Face Hub.
    A model that `adapt` made of your own or pythae's networks needs such `modules` again, to hold its weights.
    """
    if isinstance(path, Model):
        return path
    if not isinstance(path, str | os.PathLike):
        raise LatentuneError(
            f"A model is a folder or a latentune.Model, not a {type(path).__name__}. See latentune.adapt."
        )
    folder, source = fetched(path) if is_hub_name(path) else (path, str(as_path(path).resolve()))
    with torch.random.fork_rng(devices=[]):
        autoencoder = read_autoencoder(as_path(folder))
        model = adapt(autoencoder) if autoencoder else _opened(folder, modules)
    model.source = source
    return model


def _opened(path: PathLike, modules: Modules | None) -> Model:
    with read_folder(path) as (config, arrays):
        tensors = {name: torch.from_numpy(array) for name, array in arrays.items()}
        if config.preprocessing.kind == "frozen":
            config.preprocessing.attach(_base_of(config.preprocessing, path, modules))
            modules = None
        model, d = Model(config, modules), config.latents
        model.taught = tensors.pop(TAUGHT, model.taught)
        if config.labeller:
            own = {
                name.removeprefix(COMMITTEE): tensors.pop(name) for name in list(tensors) if name.startswith(COMMITTEE)
            }
            model.committee = Committee.from_tensors(map(Member._make, config.labeller.members), own)
        elif config.classes:
            mean, variance, owners, counts = map(tensors.pop, PROTOTYPE_KEYS)
            if not mean.shape == variance.shape == (len(owners), d * config.views) or owners.max() + 1 != len(
                config.classes
            ):
                raise ValueError("the prototypes do not match the classes")
            model.prototypes = Prototypes(Gaussian(mean, variance), owners, counts, len(config.classes))
        if "latent_map.matrix" in tensors:
            matrix, centre = tensors.pop("latent_map.matrix"), tensors.pop("latent_map.centre")
            model.latent_map = LatentMap(matrix.view(d, d), centre.view(d))
        if modules is not None and {n: t.shape for n, t in model.state_dict().items()} != {
            n: t.shape for n, t in tensors.items()
        }:
            raise LatentuneError(f"The weights in {path} do not fit these modules. Give networks of the same build.")
        model.load_state_dict(tensors)
        if model.committee:
            _try_out(model.committee, len(config.classes))
        return model


def _base_of(adapter: FrozenPreprocessing, path: PathLike, modules: Modules | None) -> FrozenBase:
    place = _place_of_base(adapter.name, as_path(path).resolve())
    try:
        base = FrozenBase(load_model(place, modules))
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


def _try_out(committee: Committee, classes: int) -> None:
    """So that arrays which do not fit together are reported as damage now, and not as a failure later."""
    item = {name: space.centre[None] for name, space in committee.spaces.items()}
    if committee.predict_proba(committee.place(item)).shape != (1, classes):
        raise ValueError("the labeller does not match the classes")
