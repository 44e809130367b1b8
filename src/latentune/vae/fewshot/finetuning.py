"""Fine-tuning a model on episodes of a few labelled examples."""

import math
from dataclasses import dataclass, replace

import torch

from latentune.data import Dataset
from latentune.data.augmentation import Augmentation, augmentation_for
from latentune.messages import LatentuneError, notice
from latentune.options import Augment, FewShotMethod, Loss, Similarity, check_at_least, check_choice, refuse_unused
from latentune.vae.adapter import adapter_for
from latentune.vae.comparing import DEFAULT_C
from latentune.vae.contrastive.planning import positive_pairs_for
from latentune.vae.fewshot import METHODS
from latentune.vae.fewshot.episodic import Variant
from latentune.vae.fewshot.sampler import EpisodeSampler
from latentune.vae.fewshot.self_training import FEWEST_KNOWN, SelfTraining, known_share
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.seen_labels import with_labels_of
from latentune.vae.training.ranks import from_first
from latentune.vae.training.settings import Training, seeded

BATCH_SIZE = 120
FEWEST_STEPS, STEPS_OF_AN_ADAPTER, STEPS_AFTER_CONTRASTIVE, MOST_STEPS = 200, 300, 1000, 4000
#: With so many labelled classes the contrastive loss adds nothing, and it would double the time of a step.
MANY_CLASSES = 500


@dataclass(frozen=True)
class Finetuning:
    """The choices of `finetune`, under the same names."""

    method: FewShotMethod
    variant: Variant
    C: float | None
    augment: Augment
    self_train: bool | None
    hard_episodes: bool
    private: bool
    views: int | None
    ways: int | None
    freeze: bool

    def __post_init__(self) -> None:
        check_choice("method", self.method, FewShotMethod)
        check_choice("similarity", self.variant.similarity, Similarity)
        check_choice("loss", self.variant.loss, Loss)
        check_choice("augment", self.augment, Augment)
        check_at_least(2, ways=self.ways)
        check_at_least(1, monte_carlo=self.variant.monte_carlo)
        check_at_least(0, C=self.C)
        for flag in self.variant.flags():
            if flag not in METHODS[self.method].flags:
                owners = " or ".join(name for name, each in METHODS.items() if flag in each.flags)
                raise LatentuneError(f"{flag} is for --method {owners}, not {self.method}. Leave it out.")
        if not METHODS[self.method].weighs_elbo and (self.C not in (None, math.inf) or self.private):
            raise LatentuneError(
                f"--method {self.method} has a loss of its own, so -C and --private do not apply. Use gcn or lrn."
            )

    @property
    def weight(self) -> float:
        """C, or else the method's default."""
        default = DEFAULT_C if METHODS[self.method].weighs_elbo else math.inf
        return default if self.C is None else self.C


def finetuned(data: Dataset, base: Model | None, plan: Finetuning, network: Network, run: Training) -> Model:
    """`data` has labels of two classes or more."""
    if len(data.labelled) == len(data):
        refuse_unused(f"it learns from unlabelled items, and {data.name} has none", self_train=plan.self_train)
    if plan.freeze:
        augmentation_for(plan.augment, (1,))  # an adapter reads rows, so this refuses what suits only images
        base, network = _frozen(base, data, run, network), Network()
    run = run.or_else(steps=_steps(data, base), batch_size=BATCH_SIZE)
    reads_features = base.config.base if base else network.named_backbone
    shape = (1,) if reads_features else data.items.shape
    augmentation = augmentation_for(plan.augment, shape)
    _check_classes(data, augmentation, plan.ways)
    views = _views(plan, is_image=len(shape) == 3)
    if base is None and METHODS[plan.method].weighs_elbo:
        raise LatentuneError(f"--method {plan.method} fine-tunes a VAE. Run `latentune pretrain`, and give it with -m.")
    with seeded(run.seed):
        fitting = Fitting(base, data, run, network)
        _prepare(fitting.model, plan, views, is_new=base is None)
        _train(fitting, plan, augmentation, run.batch_size or BATCH_SIZE)
    return fitting.model


def _prepare(model: Model, plan: Finetuning, views: int, is_new: bool) -> None:
    """Gives the model the decoder and the comparison head that the method needs."""
    method_type = METHODS[plan.method]
    if method_type.trains_decoder:
        model.vae.drop_private_part()
        model.configure(decoder_trained=True, private=False)
    elif is_new:
        model.configure(decoder_trained=False)
    if plan.weight < math.inf:
        model.require_decoder()
    if plan.private and not model.config.private:
        model.vae.add_private_part()
        model.configure(private=True)
    head = method_type.head_config(plan.variant)
    if model.config.head != head:
        model.replace_head(head)
        if head.similarity == "lvbf":
            # A VAE leaves its inactive axes' variances at 1, where the Bayes factor is a mere dot product.
            model.vae.encoder.reset_variances(0.05)
    model.configure(views=views)


def _train(fitting: Fitting, plan: Finetuning, augmentation: Augmentation, batch_size: int) -> None:
    model, data, method_type = fitting.model, fitting.inputs.data, METHODS[plan.method]
    sampler = EpisodeSampler(
        fitting.inputs,
        augmentation,
        model.config.latents,
        ways=plan.ways,
        batch_size=batch_size,
        varied_sets=method_type.varied_sets,
        hard=plan.hard_episodes,
    )
    wants_self_training = method_type.weighs_elbo if plan.self_train is None else plan.self_train
    self_train = wants_self_training and len(data.labelled) < len(data)
    self_training = _self_training(fitting) if self_train else None
    is_contrastive = self_train and (self_training is None or len(data.classes) < MANY_CLASSES)
    positive_pairs = positive_pairs_for(fitting, plan.augment, sampler.batch_size // 2) if is_contrastive else None
    episodic = method_type(model.vae, model.head, sampler, plan.variant, plan.weight, positive_pairs, self_training)
    episodic.set_temperature()
    settings = {
        "method": plan.method,
        "similarity": model.config.head.similarity,
        "loss": "+".join(term.__name__ for term in episodic.terms),
        "monte_carlo": plan.variant.monte_carlo,
        "C": float(plan.weight) if plan.weight < math.inf else "inf",
        "augment": plan.augment,
        "self_train": self_train,
        "hard_episodes": plan.hard_episodes,
        "private": model.config.private,
        "views": model.config.views,
        "ways": sampler.ways,
    }
    model.configure(fine_tuned=True, seen_labels=with_labels_of(model, data))
    fitting.run(episodic, "finetune", settings, None, labels=len(data.labelled))


def _views(plan: Finetuning, is_image: bool) -> int:
    default = 4 if plan.augment == "characters" else 1
    views = default if plan.views is None else plan.views
    if views not in ((1, 2, 4) if is_image else (1,)):
        raise LatentuneError(f"--views is {views}, but it must be 1, or for images 2 or 4.")
    return views


def _frozen(base: Model | None, data: Dataset, run: Training, network: Network) -> Model:
    if base is None:
        raise LatentuneError("--freeze adapts a trained model. Give one with -m.")
    if base.config.base:  # it is an adapter already
        network.check_against(base)
        return base
    replace(network, latents=None).check_against(base)
    return adapter_for(base, data, run.seed, run.device, network.latents, run.precision)


def _steps(data: Dataset, base: Model | None) -> int:
    steps = 2 * len(data)
    if base and base.config.contrastive:  # it has had most of what the unlabelled items can give
        usual = STEPS_OF_AN_ADAPTER if base.config.base else STEPS_AFTER_CONTRASTIVE
        steps = min(steps, max(2 * len(data.labelled), usual))
    return min(max(steps, FEWEST_STEPS), MOST_STEPS)


def _self_training(fitting: Fitting) -> SelfTraining | None:
    encoder = fitting.model.vae.encoder
    share = float(from_first(torch.tensor(known_share(fitting.inputs, encoder))))
    if share < FEWEST_KNOWN:
        notice("Most unlabelled items are unlike the labelled classes, so they are used only for contrastive learning.")
        return None
    return SelfTraining(fitting.inputs, encoder, fitting.model.config.views, share)


def _check_classes(data: Dataset, augmentation: Augmentation, ways: int | None) -> None:
    classes = len(data.classes)
    if ways and ways > classes * augmentation.turns:
        raise LatentuneError(f"--ways is {ways}, but {data.name} has only {classes} classes. Lower --ways.")
    if len(data.labelled) == classes and augmentation == Augmentation():
        raise LatentuneError(
            f"Each class of {data.name} has one example, so with --augment none there is nothing to compare it "
            "with. Label a second one, or use --augment mild."
        )
