"""Training a VAE without labels: on the ELBO and a regulariser, contrastively, or on the user's own loss."""

import math
from dataclasses import dataclass

from latentune.data import Dataset
from latentune.data.augmentation import augmentation_for
from latentune.messages import LatentuneError, notice, warn
from latentune.options import Augment, Objective, check_at_least, check_choice
from latentune.vae.comparing import DEFAULT_C
from latentune.vae.config import Contrastive
from latentune.vae.contrastive import planning
from latentune.vae.contrastive.loss import ContrastiveVAE
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.objectives import OBJECTIVES, learning_rate_for
from latentune.vae.own.code import OwnCode
from latentune.vae.own.objectives import OwnMethod, PairObjective
from latentune.vae.training.settings import Training, seeded

BATCH_SIZE = 64
#: Of contrastive pretraining, by the data's size. Two slow cores do the middle one in a minute and a half.
FEWEST_CONTRASTIVE_STEPS, USUAL_CONTRASTIVE_STEPS, MOST_CONTRASTIVE_STEPS = 200, 900, 6000
MOST_STEPS_ON_ROWS = 2000


@dataclass(frozen=True)
class Pretraining:
    """What to learn. A `cached` run is done only once for the same items and settings."""

    objective: Objective | OwnCode = "vae"
    strength: float | None = None
    augment: Augment | None = None
    cached: bool = False

    def __post_init__(self) -> None:
        check_choice("augment", self.augment, Augment)
        check_at_least(0, strength=self.strength)
        if self.objective == "views":
            if self.augment == "none":
                raise LatentuneError("--objective views learns from changed copies, so it cannot take --augment none.")
            if self.strength == math.inf:
                raise LatentuneError("--strength inf would leave the decoder untrained. Give a finite one.")
        elif self.augment is not None:
            name = self.objective.name if isinstance(self.objective, OwnCode) else self.objective
            raise LatentuneError(f"--augment is for --objective views, not {name}. Leave it out.")
        elif isinstance(self.objective, OwnCode):
            if self.objective.is_a(PairObjective):
                raise LatentuneError(f"{self.objective.name} is a loss on pairs. Give it to `disentangle`.")
        elif self.strength is not None and not OBJECTIVES[self.objective].strengths:
            raise LatentuneError("The plain VAE has no --strength. Choose an objective, such as --objective beta.")


def pretrained(data: Dataset, base: Model | None, plan: Pretraining, network: Network, run: Training) -> Model:
    return (_contrastively if plan.objective == "views" else _on_single_items)(data, base, plan, network, run)


def _on_single_items(data: Dataset, base: Model | None, plan: Pretraining, network: Network, run: Training) -> Model:
    steps = min(max(len(data) // 16, min(10 * len(data), 1000)), 6000)
    run = run.or_else(steps=steps, batch_size=BATCH_SIZE)
    with seeded(run.seed):
        disentangles = plan.objective != "vae" and not isinstance(plan.objective, OwnCode)
        latents = 10 if disentangles or network.arch == "conv64" else 64
        fitting = _plain(Fitting(base, data, run, network, latents))
        fitting.model.configure(contrastive=None)
        _train(fitting, plan, run.batch_size or BATCH_SIZE)
    return fitting.model


def _train(fitting: Fitting, plan: Pretraining, batch_size: int) -> None:
    vae, inputs = fitting.model.vae, fitting.inputs
    if isinstance(plan.objective, OwnCode):
        own = OwnMethod(plan.objective, vae, inputs, batch_size, plan.strength, learning_rate_for(vae))
        return own.run(fitting, "pretrain", {})
    method_type = OBJECTIVES[plan.objective]
    usual = method_type.strengths[2] if method_type.strengths else 1
    strength = usual if plan.strength is None else plan.strength
    method = method_type(vae, inputs, batch_size, strength)
    train = fitting.run_once if plan.cached else fitting.run
    train(method, "pretrain", {"objective": plan.objective, "strength": float(strength)})


def _contrastively(data: Dataset, base: Model | None, plan: Pretraining, network: Network, run: Training) -> Model:
    C = DEFAULT_C if plan.strength is None else plan.strength
    augment: str = plan.augment or "mild"
    kept: list[str] = []
    takes_pixels = planning.sees_pixels(data, base, network)
    if takes_pixels and plan.augment is None:
        augment = planning.augment_for(data)
        kept = planning.qualities_in_labels(data, run.seed)
    if kept:
        notice(f"The labelled classes differ in {' and '.join(kept)}, so the augmentation will not change that.")
    if takes_pixels and base is None:
        network = planning.network_for(augment, data, network)
    steps = min(max(2 * len(data), FEWEST_CONTRASTIVE_STEPS), USUAL_CONTRASTIVE_STEPS)
    steps = max(steps, min(len(data) // 6, MOST_CONTRASTIVE_STEPS if takes_pixels else MOST_STEPS_ON_ROWS))
    run = run.or_else(steps=steps, batch_size=2 * BATCH_SIZE)
    with seeded(run.seed):
        fitting = _plain(Fitting(base, data, run, network))
        if plan.augment:
            augmentation_for(plan.augment, fitting.model.config.preprocessing.input_shape)
        neighbours = augment not in planning.WITHOUT_NEIGHBOURS
        pairs = planning.positive_pairs_for(fitting, augment, max((run.batch_size or 0) // 2, 2), kept, neighbours)
        settings = {"objective": "views", "strength": float(C), "augment": augment, "keeps": ", ".join(kept)}
        train = fitting.run_once if plan.cached else fitting.run
        earlier = fitting.model.config.contrastive
        contrastive = Contrastive(augment=augment, items=max(len(data), earlier.items if earlier else 0))
        fitting.model.configure(contrastive=contrastive)
        step = train(ContrastiveVAE(fitting.model.vae, fitting.model.head, pairs, C), "pretrain", settings)
    collapsed = planning.has_collapsed(step)
    fitting.model.configure(contrastive=contrastive.model_copy(update={"collapsed": collapsed}))
    # A table's rows are often alike, and are read by their own columns too.
    if takes_pixels and collapsed:
        warn(
            f"Training did not learn to tell the items of {data.name} apart. Check that they differ, or train for "
            "longer, or at a lower --learning-rate."
        )
    return fitting.model


def _plain(fitting: Fitting) -> Fitting:
    fitting.model.make_plain()
    fitting.model.configure(decoder_trained=True)
    return fitting
