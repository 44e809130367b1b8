"""`load_model`."""

import os

import torch

from latentune.features import vectors_of
from latentune.files import PathLike
from latentune.labelling.features import Features
from latentune.labelling.model_with_head import ModelWithHead
from latentune.labelling.predictor import Predictor
from latentune.messages import LatentuneError
from latentune.store.folder import as_damage
from latentune.vae.loading import open_folder
from latentune.vae.model import Model
from latentune.vae.networks.imported import Modules


def load_model(path: PathLike | Model, modules: Modules | None = None) -> Model:
    """Opens a model on the CPU, with the head that was saved beside it, if any.

    Args:
        path: A model folder, or that of an autoencoder of diffusers. Where there is no such folder, OWNER/NAME or
            OWNER/NAME@REVISION is fetched from the Hugging Face Hub. A `Model` is handed back as it is.
        modules: For a model that `adapt` made of your own or pythae's networks: networks of the same build.

    Example:
        >>> lt.pretrain("digits", latents=4, steps=2).save("base")
        >>> lt.load_model("base").describe()["latents"]
        4
    """
    if isinstance(path, Model):
        return path
    if not isinstance(path, str | os.PathLike):
        raise LatentuneError(
            f"A model is a folder or a latentune.Model, not a {type(path).__name__}. See latentune.adapt."
        )
    model, state = open_folder(path, modules)
    if state is None:
        return model
    with as_damage(path, "its predictor"):
        predictor = Predictor.from_state(state)
        _try_out(predictor, model)
    return ModelWithHead(model, predictor)


@torch.no_grad()
def _try_out(predictor: Predictor, model: Model) -> None:
    """So that arrays which do not fit together are reported as damage now, and not as a failure later."""
    vectors = vectors_of(predictor.featurisers, model, torch.zeros(1, *model.preprocessing.input_shape))
    if predictor.predict_proba(Features.of(vectors, predictor.index)).shape != (1, len(predictor.target.classes)):
        raise ValueError("it does not match the classes")
