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
    """Trains a VAE without labels.

    Args:
        data: Anything that `load_data` takes.
        model: A model to train further. As with every verb, it is not changed: the result is a copy.
        objective: `vae` is the ELBO, and `views` is contrastive pretraining, whose latents separate classes better.
            The others add a regulariser that favours disentangled axes.
        strength: The weight of the regulariser, or of the contrastive loss.
        augment: The augmentations for `views`. By default they suit the images, and keep what the classes differ in.
        latents: The number of latent dimensions: by default 64, or 10 when the aim is to disentangle.
        size: The longer side that images are resized to.
        arch: The network. By default it suits the data.
        backbone: A Hugging Face vision model, or its folder. The VAE then learns from its frozen features.
        likelihood: Of a pixel. By default `bernoulli` for black and white images, and else `gaussian`.
        training: The settings below, which every verb that trains takes.
        steps, minutes: Training ends at whichever comes first. With neither, the steps suit the data's size.
        seed: The same seed gives the same model on one machine.
        device: `cpu`, `cuda`, `cuda:N` or `mps`. `auto` is a CUDA GPU that works, or else the processor.
        precision: `fp32` or `bf16`. `auto` is bf16 where the hardware has it.
        batch_size, learning_rate: The items in a step, and the peak rate. By default they suit the network.
        schedule: `anneal` warms the learning rate up and then lowers it to zero. `constant` does neither.
        compile: Compile the step, which pays in long runs on a GPU.
        checkpoint: A file for the run's state, written at intervals, on Ctrl-C or SIGTERM, and at the end.
        checkpoint_every: That interval, in steps. By default it is five minutes.
        resume: Go on from `checkpoint`.

    Example:
        >>> lt.pretrain("digits", latents=4, steps=2).embed("digits").mean.shape
        (1797, 4)
    """
    network = Network(latents, size, arch, backbone, likelihood)
    run = Training(**training)
    plan = Pretraining(objective, strength, augment)
    return pretrained(load_data(data), None if model is None else load_model(model), plan, network, run)
