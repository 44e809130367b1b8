"""`pretrain`."""

from typing import Any

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.options import Architecture, Augment, Likelihood, Objective
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.pretraining import Pretraining, pretrained
from latentune.vae.training.settings import Training


def pretrain(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    objective: Objective = "vae",
    strength: float | None = None,
    augment: Augment | None = None,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    likelihood: Likelihood | None = None,
    **training: Any,
) -> Model:
    """Trains a VAE on `data`, which needs no labels: a new one, or else a copy of `model`.

    `strength` weighs the objective's regulariser, or for `views` their agreement. `augment` names the views; by
    default they suit the images, and keep any quality that labels in `data` show to be the class.
    `size` is the longer side that images are resized to.
    `backbone`, a Hugging Face vision model or a folder, puts the VAE over that model's frozen features.
    `training` takes `steps`, `minutes`, `seed`, `device` and the other fields of `Training`.
    """
    network = Network(latents, size, arch, backbone, likelihood)
    run = Training(**training)
    plan = Pretraining(objective, strength, augment)
    return pretrained(load_data(data), None if model is None else load_model(model), plan, network, run)
