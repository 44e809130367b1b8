"""Making a `Model` of a folder, or of networks trained elsewhere."""

import os

import torch

from latentune.distributions import Gaussian
from latentune.errors import LatentuneError
from latentune.files import PathLike, as_path
from latentune.labelling.committee import Committee
from latentune.labelling.recipes import Member
from latentune.models.adapting import config_for
from latentune.models.folder import read_folder
from latentune.models.imported import Modules, autoencoder_folder, read_autoencoder
from latentune.models.latent_map import LatentMap
from latentune.models.model import COMMITTEE, PROTOTYPE_KEYS, TAUGHT, Model
from latentune.models.prototypes import Prototypes
from latentune.options import Likelihood, check_choice


def adapt(
    modules: Modules,
    *,
    input_shape: tuple[int, ...] | None = None,
    input_range: tuple[float, float] | None = None,
    likelihood: Likelihood | None = None,
    logits: bool = False,
) -> Model:
    """A model around a copy of a VAE trained elsewhere: `(encoder, decoder)`, a pythae VAE, or an AutoencoderKL.

    The encoder maps (n, *input_shape) to a mean and a log-variance: as a pair, as one tensor that holds both along
    its second axis, or as a `Normal`. The decoder maps a mean to an input or, with `logits`, to an input's logits.
    `input_range` is the pixels' range: 0 to 1 unless given, and -1 to 1 for an AutoencoderKL.
    """
    check_choice("likelihood", likelihood, Likelihood)
    with torch.random.fork_rng(devices=[]):
        return Model(config_for(modules, input_shape, input_range, likelihood, logits), modules)


def load_model(path: PathLike | Model, modules: Modules | None = None) -> Model:
    """Opens a model folder, or an AutoencoderKL's, on the CPU. A `Model` is handed back as it is.

    A model that `adapt` made of your own or pythae's networks needs such `modules` again, to hold its weights.
    """
    if isinstance(path, Model):
        return path
    if not isinstance(path, str | os.PathLike):
        raise LatentuneError(
            f"A model is a folder or a latentune.Model, not a {type(path).__name__}. See latentune.adapt."
        )
    if folder := autoencoder_folder(as_path(path)):
        with torch.random.fork_rng(devices=[]):
            return adapt(read_autoencoder(folder))
    with read_folder(path) as (config, tensors), torch.random.fork_rng(devices=[]):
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


def _try_out(committee: Committee, classes: int) -> None:
    """So that arrays which do not fit together are reported as damage now, and not as a failure later."""
    item = {name: space.centre[None] for name, space in committee.spaces.items()}
    if committee.predict_proba(committee.place(item)).shape != (1, classes):
        raise ValueError("the labeller does not match the classes")
