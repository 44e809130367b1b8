"""`finetune`."""

import math
from dataclasses import replace
from typing import Any

import torch

from latentune.data.dataset import Dataset
from latentune.data.sampling.augmentation import Augmentation, augmentation_for
from latentune.errors import LatentuneError, counted
from latentune.events import notice
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.io.readers.labels import how_to_add_labels
from latentune.labelling.loading import load_model
from latentune.labelling.model_with_head import with_averaged_support, with_support
from latentune.options import (
    Architecture,
    Augment,
    FewShotMethod,
    Loss,
    Similarity,
    check_at_least,
    check_choice,
)
from latentune.vae.adapter import adapter_for
from latentune.vae.comparing import DEFAULT_C
from latentune.vae.contrastive.planning import partners_for
from latentune.vae.fewshot import METHODS
from latentune.vae.fewshot.episodic import Variant
from latentune.vae.fewshot.sampler import EpisodeSampler
from latentune.vae.fewshot.self_training import FEWEST_KNOWN, SelfTraining, known_share
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.seen_labels import with_labels_of
from latentune.vae.training.hardware import seeded
from latentune.vae.training.ranks import from_first
from latentune.vae.training.settings import Training

BATCH_SIZE = 120
FEWEST_STEPS, STEPS_OF_AN_ADAPTER, STEPS_AFTER_VIEWS, MOST_STEPS = 200, 300, 1000, 4000
#: So many labelled classes teach all that views of their own items would, which would double the time of a step.
MANY_CLASSES = 500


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
    check_choice("method", method, FewShotMethod)
    check_choice("similarity", similarity, Similarity)
    check_choice("loss", loss, Loss)
    check_choice("augment", augment, Augment)
    check_at_least(2, ways=ways)
    check_at_least(1, monte_carlo=monte_carlo)
    variant = Variant(similarity, loss, classification_term, monte_carlo)
    _check_variant(method, variant)
    method_type = METHODS[method]
    head = method_type.head_config(variant)
    C = _weight(method, C, private)
    run, data = Training(**training), load_data(data)
    base = None if model is None else load_model(model)
    network = Network(latents, size, arch, backbone)
    if freeze:
        check_two_classes(data)
        augmentation_for(augment, (1,))  # an adapter reads rows
        base = _frozen(base, data, run, network)
        network = Network()
    run = run.or_else(steps=_steps(data, base), batch_size=BATCH_SIZE)
    if self_train is None:
        self_train = method_type.weighs_elbo
    self_train = self_train and len(data.labelled) < len(data)
    shape = base.config.preprocessing.input_shape if base and base.config.base else data.items.shape
    augmentation = augmentation_for(augment, shape)
    _check_classes(data, augmentation, ways)
    if views is None:
        views = 4 if augment == "characters" else 1
    if views not in ((1, 2, 4) if len(shape) == 3 else (1,)):
        raise LatentuneError(f"--views is {views}, but it must be 1, or for images 2 or 4.")
    if model is None and method_type.weighs_elbo:
        raise LatentuneError(f"--method {method} fine-tunes a VAE. Run `latentune pretrain`, and give it with -m.")
    with seeded(run.seed):
        fitting = Fitting(base, data, run, network)
        tuned = fitting.model
        if method_type.trains_decoder:
            tuned.vae.drop_private_part()
            tuned.configure(decoder_trained=True, private=False)
        elif model is None:
            tuned.configure(decoder_trained=False)
        if math.inf > C:
            tuned.require_decoder()
        if private and not tuned.config.private:
            tuned.vae.add_private_part()
            tuned.configure(private=True)
        if tuned.config.head != head:
            tuned.replace_head(head)
            if head.similarity == "lvbf":
                # A VAE leaves its idle variances at 1, where the Bayes factor is a mere dot product.
                tuned.vae.encoder.reset_variances(0.05)
        tuned.configure(views=views)
        sampler = EpisodeSampler(
            fitting.inputs,
            augmentation,
            tuned.config.latents,
            ways=ways,
            batch_size=run.batch_size or BATCH_SIZE,
            varied_sets=method_type.varied_sets,
            hard=hard_episodes,
        )
        self_training = _self_training(fitting, views) if self_train else None
        needs_views = self_train and (self_training is None or len(data.classes) < MANY_CLASSES)
        partners = partners_for(fitting, augment, sampler.batch_size // 2) if needs_views else None
        episodic = method_type(tuned.vae, tuned.head, sampler, variant, C, partners, self_training)
        episodic.set_temperature()
        settings = {
            "method": method,
            "similarity": head.similarity,
            "loss": "+".join(term.__name__ for term in episodic.terms),
            "monte_carlo": monte_carlo,
            "C": float(C) if math.inf > C else "inf",
            "augment": augment,
            "self_train": self_train,
            "hard_episodes": hard_episodes,
            "private": tuned.config.private,
            "views": views,
            "ways": sampler.ways,
        }
        tuned.configure(fine_tuned=True, seen_labels=with_labels_of(tuned, data))
        fitting.run(episodic, "finetune", settings, None, labels=len(data.labelled))
    return with_support(tuned, data) if keep_examples else with_averaged_support(tuned, data)


def _frozen(base: Model | None, data: Dataset, run: Training, network: Network) -> Model:
    if base is None:
        raise LatentuneError("--freeze adapts a trained model. Give one with -m.")
    if base.config.base:  # it is an adapter already
        network.refuse()
        return base
    replace(network, latents=None).refuse()
    return adapter_for(base, data, run.seed, run.device, network.latents, run.precision)


def _steps(data: Dataset, base: Model | None) -> int:
    steps = 2 * len(data)
    if base and base.config.contrastive:  # it has had most of what the unlabelled items can give
        usual = STEPS_OF_AN_ADAPTER if base.config.base else STEPS_AFTER_VIEWS
        steps = min(steps, max(2 * len(data.labelled), usual))
    return min(max(steps, FEWEST_STEPS), MOST_STEPS)


def _self_training(fitting: Fitting, views: int) -> SelfTraining | None:
    encoder = fitting.model.vae.encoder
    share = float(from_first(torch.tensor(known_share(fitting.inputs, encoder))))
    if share < FEWEST_KNOWN:
        notice("Most unlabelled items are unlike the labelled classes, so they teach through their views alone.")
        return None
    return SelfTraining(fitting.inputs, encoder, views, share)


def _check_variant(method: str, variant: Variant) -> None:
    for flag in variant.flags():
        if flag not in METHODS[method].flags:
            owners = " or ".join(name for name, each in METHODS.items() if flag in each.flags)
            raise LatentuneError(f"{flag} is for --method {owners}, not {method}. Leave it out.")


def _weight(method: str, C: float | None, private: bool) -> float:
    check_at_least(0, C=C)
    weighs_elbo = METHODS[method].weighs_elbo
    if not weighs_elbo and (C not in (None, math.inf) or private):
        raise LatentuneError(
            f"--method {method} has a loss of its own, so -C and --private do not apply. Use gcn or lrn."
        )
    if C is not None:
        return C
    return DEFAULT_C if weighs_elbo else math.inf


def check_two_classes(data: Dataset) -> None:
    if len(data.classes) > 1:
        return
    found = counted(len(data.classes), "labelled class", "labelled classes")
    raise LatentuneError(
        f"{data.name} has {found}, but at least 2 classes need labels. {how_to_add_labels(data)}, or give "
        "--labels FILE."
    )


def _check_classes(data: Dataset, augmentation: Augmentation, ways: int | None) -> None:
    check_two_classes(data)
    classes = len(data.classes)
    if ways and ways > classes * augmentation.turns:
        raise LatentuneError(f"--ways is {ways}, but {data.name} has only {classes} classes. Lower --ways.")
    if len(data.labelled) == classes and augmentation == Augmentation():
        raise LatentuneError(
            f"Each class of {data.name} has one example, so with --augment none there is nothing to compare it "
            "with. Label a second one, or use --augment mild."
        )
