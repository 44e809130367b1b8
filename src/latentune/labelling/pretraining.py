"""The VAE of a labeller: the given one, or one that is pretrained on the items, at once or only when it is wanted."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial

import torch

from latentune.data import Dataset
from latentune.data.augmentation import augmentation_for
from latentune.features import LEARNED
from latentune.labelling.model_with_head import predictor_of
from latentune.labelling.predictor import Predictor
from latentune.messages import notice
from latentune.options import Augment, chosen, flag_of, refuse_unused
from latentune.preprocessing import OfItems, fit_preprocessing
from latentune.preprocessing.inputs import mention_differences
from latentune.preprocessing.pretrained import running_on
from latentune.vae.adapter import needs_adapter, new_adapter
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.pretraining import Pretraining, pretrained
from latentune.vae.training import ranks
from latentune.vae.training.settings import Training, choose_device, seeded

#: The settings that make sense even if nothing is trained.
FOR_ANY_RUN = ("seed", "device", "precision", "checkpoint", "resume")


@dataclass(frozen=True, eq=False)
class Pretrained:
    """The featurisers are given the `model`. Unless its VAE `is_read`, they use only its preprocessing.

    While its training is `postponed`, its weights are random. So whatever leaves the labeller gets the `trained` one.
    """

    model: Model
    is_read: bool = True
    postponed: Callable[[], Model] | None = None

    @cached_property
    def trained(self) -> Model:
        if self.postponed is None:
            return self.model
        notice("Training a VAE on the rows. Their labels need none, but a saved model, a map and a search do.")
        with torch.inference_mode(False):  # the caller's would stop the training
            return self.postponed()


def _is_ready(base: Model, augment: Augment | None) -> bool:
    is_a_labeller = (predictor := predictor_of(base)) and predictor.record
    return bool(base.config.contrastive or is_a_labeller) or base.config.fine_tuned or augment == "none"


def check_settings(base: Model, augment: Augment | None, network: Network, run: Training) -> None:
    """Refuses those that `from_base` would ignore."""
    network.check_against(base)
    if _is_ready(base, augment):
        own = base.config.contrastive.augment if base.config.contrastive else None
        refuse_unused(
            "the given model is used as it is. To train it further, use `pretrain -m` or `finetune`",
            augment=augment not in (None, "none", own),
            **chosen(run, but=FOR_ANY_RUN),
        )


def from_base(
    base: Model, previous: Predictor | None, data: Dataset, augment: Augment | None, network: Network, run: Training
) -> Pretrained:
    """As it is, if it is contrastive, fine-tuned or a labeller's. It is read if any `previous` one read it."""
    base.check_hints(data)
    mention_differences(base.preprocessing, data)
    if _is_ready(base, augment):
        own = deepcopy(base.alone()).to(choose_device(run.device))  # the caller's is never changed
        return Pretrained(own, is_read=not previous or LEARNED in previous.featurisers)
    if needs_adapter(base):
        base, network = new_adapter(base, data, run), Network()
    return Pretrained(pretrained(data, base, _plan(augment), network, run))


def from_scratch(data: Dataset, augment: Augment | None, network: Network, run: Training) -> Pretrained:
    """The labels of a table gain nothing from a VAE, unless it has text, counts or genes."""
    plan = _plan(augment)
    training = partial(pretrained, data, None, plan, run=run)
    if len(data.items.shape) != 1:
        return Pretrained(training(network))
    with running_on(choose_device(run.device)):
        preprocessing = fit_preprocessing(data, network.size, network.backbone)
    network = replace(network, preprocessing=preprocessing)
    if _has_text_or_genes(preprocessing):
        return Pretrained(training(network))
    if ranks.count() > 1:  # they train together, and later one of them might ask alone
        return Pretrained(training(network), is_read=False)
    augmentation_for(augment or "mild", preprocessing.input_shape)  # so that one for images is refused now
    given = chosen(run, but=FOR_ANY_RUN) | chosen(network, but=("backbone", "preprocessing"))
    if flags := ", ".join(map(flag_of, [*given, *["augment"] * bool(augment)])):
        notice(f"{flags}: these labels need no VAE, so this applies only if one is saved or shown.")
    with seeded(run.seed):
        untrained = Fitting(None, data.subset(slice(1)), run, network).model
    as_it_is = replace(data, items=data.items.snapshot())
    postponed = partial(pretrained, as_it_is, None, plan, network, run)
    return Pretrained(untrained, is_read=False, postponed=postponed)


def _has_text_or_genes(preprocessing: OfItems) -> bool:
    if preprocessing.kind != "table":
        return False
    return bool(preprocessing.expression) or any(each.kind in ("text", "count") for each in preprocessing.features)


def _plan(augment: Augment | None) -> Pretraining:
    return Pretraining(cached=True) if augment == "none" else Pretraining("views", augment=augment, cached=True)
