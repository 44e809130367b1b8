"""`pretrain`."""

import math
from typing import Any

from latentune.data.augmentation import augmentation_for
from latentune.data.dataset import Dataset
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError, warn
from latentune.files import PathLike
from latentune.methods.comparing import DEFAULT_C
from latentune.methods.objectives import OBJECTIVES
from latentune.methods.views.agreement import ViewsVAE
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.options import Architecture, Augment, Likelihood, Objective, check_at_least, check_choice
from latentune.progress import notice
from latentune.training.hardware import seeded
from latentune.training.settings import Training
from latentune.workflows.fitting import Fitting, Network
from latentune.workflows.viewing import has_collapsed, look, network_for, partners_for, qualities_in_labels, sees_pixels

BATCH_SIZE = 64
#: Of `views`, by the data's size. The middle one is what two slow cores do in a minute and a half.
FEWEST_VIEW_STEPS, USUAL_VIEW_STEPS, MOST_VIEW_STEPS = 200, 900, 6000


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
    check_choice("objective", objective, Objective)
    check_choice("augment", augment, Augment)
    check_at_least(0, strength=strength)
    network = Network(latents, size, arch, backbone, likelihood)
    if objective == "views":
        C = DEFAULT_C if strength is None else strength
        return _on_views(load_data(data), model, augment, C, network, Training(**training))
    if augment is not None:
        raise LatentuneError(f"--augment is for --objective views, not {objective}. Leave it out.")
    method_type = OBJECTIVES[objective]
    if strength is not None and not method_type.strengths:
        raise LatentuneError("The plain VAE has no --strength. Choose an objective, such as --objective beta.")
    if strength is None:
        strength = method_type.strengths[2] if method_type.strengths else 1
    run, data = Training(**training), load_data(data)
    steps = min(max(len(data) // 16, min(10 * len(data), 1000)), 6000)
    run = run.or_else(steps=steps, batch_size=BATCH_SIZE)
    with seeded(run.seed):
        fitting = Fitting(model, data, run, network, 64 if objective == "vae" and arch != "conv64" else 10)
        fitting.model.make_plain()
        fitting.model.configure(decoder_trained=True)
        method = method_type(fitting.model, fitting.inputs, run.batch_size or BATCH_SIZE, strength)
        fitting.run(method, "pretrain", {"objective": objective, "strength": float(strength)})
    return fitting.model


def _on_views(
    data: Dataset, model: Model | PathLike | None, augment: Augment | None, C: float, network: Network, run: Training
) -> Model:
    if augment == "none":
        raise LatentuneError("--objective views learns from changed copies, so it cannot take --augment none.")
    if math.isinf(C):
        raise LatentuneError("--strength inf would leave the decoder untrained. Give a finite one.")
    base = None if model is None else load_model(model)
    views: str = augment or "mild"
    kept: list[str] = []
    if sees_pixels(data, base, network):
        if augment is None:
            views, kept = look(data), qualities_in_labels(data, run.seed)
        if kept:
            notice(f"The labelled classes differ in {' and '.join(kept)}, so views will not change that.")
        if base is None:
            network = network_for(views, data, network)
    steps = max(min(max(2 * len(data), FEWEST_VIEW_STEPS), USUAL_VIEW_STEPS), min(len(data) // 6, MOST_VIEW_STEPS))
    run = run.or_else(steps=steps, batch_size=2 * BATCH_SIZE)
    with seeded(run.seed):
        fitting = Fitting(base, data, run, network)
        if augment:
            augmentation_for(augment, fitting.model.config.preprocessing.input_shape)
        fitting.model.make_plain()
        fitting.model.configure(decoder_trained=True)
        partners = partners_for(fitting, views, max((run.batch_size or 0) // 2, 2), kept)
        settings = {"objective": "views", "strength": float(C), "augment": views, "keeps": ", ".join(kept)}
        fitting.run(ViewsVAE(fitting.model, partners, C), "pretrain", settings)
    if has_collapsed(fitting.model):
        warn(
            f"Training did not learn to tell the items of {data.name} apart. Check that they differ, or train for "
            "longer, or at a lower --learning-rate."
        )
    return fitting.model
