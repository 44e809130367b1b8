"""`finetune`."""

from typing import Any

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.labelling.model_with_head import with_averaged_support, with_support
from latentune.options import (
    Architecture,
    Augment,
    FewShotMethod,
    Loss,
    Similarity,
)
from latentune.vae.fewshot.episodic import Variant
from latentune.vae.fewshot.finetuning import Finetuning, finetuned
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.training.settings import Training
from latentune.verbs.checks import check_two_classes


def finetune(
    model: Model | PathLike | None,
    data: Data,
    *,
    method: FewShotMethod = "gcn",
    similarity: Similarity | None = None,
    loss: Loss | None = None,
    C: float | None = None,
    augment: Augment = "mild",
    self_train: bool | None = None,
    hard_episodes: bool = True,
    private: bool = False,
    views: int | None = None,
    ways: int | None = None,
    classification_term: bool = True,
    monte_carlo: int | None = None,
    freeze: bool = False,
    keep_examples: bool = False,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Model:
    """A copy of `model`, tuned on the labels in `data` to tell classes apart from a few examples.

    `C` weighs the discriminative loss against the ELBO per input dimension; `math.inf` drops the ELBO.
    With `self_train`, the default for gcn and lrn, unlabelled items teach through their views and neighbours, and
    join the labelled classes if they are like them. `private` gives the decoder latents of its own, which keeps
    reconstructions sharp. The tuned model compares images in `views` flipped views (1, 2 or 4; 4 by
    default with `augment="characters"`). Methods other than gcn and lrn may start from `model=None`, with `latents`,
    `size` and `arch`.
    `freeze` leaves `model` as it is, and trains a small adapter with `latents` of its own over its features.
    `training` takes `steps`, `minutes`, `seed`, `device` and the other fields of `Training`.
    """
    variant = Variant(similarity, loss, classification_term, monte_carlo)
    plan = Finetuning(method, variant, C, augment, self_train, hard_episodes, private, views, ways, freeze)
    network, run = Network(latents, size, arch, backbone), Training(**training)
    data, base = load_data(data), None if model is None else load_model(model)
    check_two_classes(data)
    tuned = finetuned(data, base, plan, network, run)
    return with_support(tuned, data) if keep_examples else with_averaged_support(tuned, data)
