"""`pretrain`."""

from typing import Any

from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.methods.objectives import OBJECTIVES
from latentune.models.model import Model
from latentune.options import Architecture, Likelihood, Objective, check_at_least, check_choice
from latentune.training.hardware import seeded
from latentune.training.settings import Training
from latentune.workflows.fitting import Fitting, Network

BATCH_SIZE = 64


def pretrain(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    objective: Objective = "vae",
    strength: float | None = None,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    likelihood: Likelihood | None = None,
    **training: Any,
) -> Model:
    """Trains a VAE on `data`, ignoring any labels: a new one, or else a copy of `model`.

    `strength` weighs the objective's regulariser. `size` is the longer side that images are resized to.
    `backbone`, a Hugging Face vision model or a folder, puts the VAE over that model's frozen features.
    `training` takes `steps`, `minutes`, `seed`, `device` and the other fields of `Training`.
    """
    check_choice("objective", objective, Objective)
    check_at_least(0, strength=strength)
    method_type = OBJECTIVES[objective]
    if strength is not None and not method_type.strengths:
        raise LatentuneError("The plain VAE has no --strength. Choose an objective, such as --objective beta.")
    if strength is None:
        strength = method_type.strengths[2] if method_type.strengths else 1
    network = Network(latents, size, arch, backbone, likelihood)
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
