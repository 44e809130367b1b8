"""`pretrain`."""

import math
from dataclasses import dataclass
from typing import Any

from latentune.data.dataset import Dataset
from latentune.data.sampling.augmentation import augmentation_for
from latentune.errors import LatentuneError, warn
from latentune.events import notice
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.options import Architecture, Augment, Likelihood, Objective, check_at_least, check_choice
from latentune.vae.comparing import DEFAULT_C
from latentune.vae.contrastive.loss import ContrastiveVAE
from latentune.vae.contrastive.planning import (
    has_collapsed,
    look,
    network_for,
    partners_for,
    qualities_in_labels,
    sees_pixels,
)
from latentune.vae.fitting import Fitting, Network
from latentune.vae.loading import load_model
from latentune.vae.model import Model
from latentune.vae.objectives import OBJECTIVES
from latentune.vae.training.hardware import seeded
from latentune.vae.training.settings import Training

BATCH_SIZE = 64
#: Of `views`, by the data's size. The middle one is what two slow cores do in a minute and a half.
FEWEST_VIEW_STEPS, USUAL_VIEW_STEPS, MOST_VIEW_STEPS = 200, 900, 6000
MOST_STEPS_ON_ROWS = 2000


@dataclass(frozen=True)
class Pretraining:
    """What to learn. A `cached` run is done only once for the same items and settings."""

    objective: Objective = "vae"
    strength: float | None = None
    augment: Augment | None = None
    cached: bool = False

    def __post_init__(self) -> None:
        check_choice("objective", self.objective, Objective)
        check_choice("augment", self.augment, Augment)
        check_at_least(0, strength=self.strength)
        if self.objective == "views":
            if self.augment == "none":
                raise LatentuneError("--objective views learns from changed copies, so it cannot take --augment none.")
            if self.strength == math.inf:
                raise LatentuneError("--strength inf would leave the decoder untrained. Give a finite one.")
        elif self.augment is not None:
            raise LatentuneError(f"--augment is for --objective views, not {self.objective}. Leave it out.")
        elif self.strength is not None and not OBJECTIVES[self.objective].strengths:
            raise LatentuneError("The plain VAE has no --strength. Choose an objective, such as --objective beta.")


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


def pretrained(data: Dataset, base: Model | None, plan: Pretraining, network: Network, run: Training) -> Model:
    return (_on_views if plan.objective == "views" else _on_the_elbo)(data, base, plan, network, run)


def _on_the_elbo(data: Dataset, base: Model | None, plan: Pretraining, network: Network, run: Training) -> Model:
    method_type = OBJECTIVES[plan.objective]
    usual = method_type.strengths[2] if method_type.strengths else 1
    strength = usual if plan.strength is None else plan.strength
    steps = min(max(len(data) // 16, min(10 * len(data), 1000)), 6000)
    run = run.or_else(steps=steps, batch_size=BATCH_SIZE)
    with seeded(run.seed):
        latents = 64 if plan.objective == "vae" and network.arch != "conv64" else 10
        fitting = _plain(Fitting(base, data, run, network, latents))
        method = method_type(fitting.model.vae, fitting.inputs, run.batch_size or BATCH_SIZE, strength)
        train = fitting.run_once if plan.cached else fitting.run
        train(method, "pretrain", {"objective": plan.objective, "strength": float(strength)})
    return fitting.model


def _on_views(data: Dataset, base: Model | None, plan: Pretraining, network: Network, run: Training) -> Model:
    C = DEFAULT_C if plan.strength is None else plan.strength
    views: str = plan.augment or "mild"
    kept: list[str] = []
    takes_pixels = sees_pixels(data, base, network)
    if takes_pixels and plan.augment is None:
        views = look(data)
        kept = qualities_in_labels(data, run.seed)
    if kept:
        notice(f"The labelled classes differ in {' and '.join(kept)}, so views will not change that.")
    if takes_pixels and base is None:
        network = network_for(views, data, network)
    steps = min(max(2 * len(data), FEWEST_VIEW_STEPS), USUAL_VIEW_STEPS)
    steps = max(steps, min(len(data) // 6, MOST_VIEW_STEPS if takes_pixels else MOST_STEPS_ON_ROWS))
    run = run.or_else(steps=steps, batch_size=2 * BATCH_SIZE)
    with seeded(run.seed):
        fitting = _plain(Fitting(base, data, run, network))
        if plan.augment:
            augmentation_for(plan.augment, fitting.model.config.preprocessing.input_shape)
        partners = partners_for(fitting, views, max((run.batch_size or 0) // 2, 2), kept)
        settings = {"objective": "views", "strength": float(C), "augment": views, "keeps": ", ".join(kept)}
        train = fitting.run_once if plan.cached else fitting.run
        train(ContrastiveVAE(fitting.model.vae, fitting.model.head, partners, C), "pretrain", settings)
    # A table's rows are often alike, and are read by their own columns too.
    if takes_pixels and has_collapsed(fitting.model):
        warn(
            f"Training did not learn to tell the items of {data.name} apart. Check that they differ, or train for "
            "longer, or at a lower --learning-rate."
        )
    return fitting.model


def _plain(fitting: Fitting) -> Fitting:
    fitting.model.make_plain()
    fitting.model.configure(decoder_trained=True)
    return fitting
