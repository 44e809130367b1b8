"""The verbs that make a model."""

from collections.abc import Sequence
from typing import Any, get_args

from latentune import options
from latentune.data import Dataset
from latentune.data.codes import refuse_codes
from latentune.data.labels import check_classes, refuse_measurements
from latentune.files import PathLike
from latentune.io.loading import Data, load_for
from latentune.io.readers.annotations import how_to_add_labels
from latentune.labelling.model_with_head import load_model, load_vae, with_averaged_support, with_support
from latentune.messages import LatentuneError, counted
from latentune.options import plain_numbers
from latentune.vae.corrvae.decorrelating import decorrelated
from latentune.vae.fewshot.episodic import Variant
from latentune.vae.fewshot.finetuning import Finetuning, finetuned
from latentune.vae.fitting import Network
from latentune.vae.loading import adapted
from latentune.vae.model import Model
from latentune.vae.networks import Modules
from latentune.vae.own.code import OwnCode
from latentune.vae.own.objectives import own_objective
from latentune.vae.pairs.adaptive import Sharing
from latentune.vae.pairs.disentangling import Disentangling, disentangled
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.pretraining import Pretraining, pretrained
from latentune.vae.training.settings import Training


@plain_numbers
def pretrain(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    objective: options.Objective | Any = "vae",
    strength: float | None = None,
    augment: options.Augment | None = None,
    latents: int | None = None,
    size: int | None = None,
    arch: options.Architecture | None = None,
    backbone: str | None = None,
    likelihood: options.Likelihood | None = None,
    encoder: Any = None,
    **training: Any,
) -> Model:
    """Trains a VAE without labels.

    Args:
        data: Anything that `load_data` takes.
        model: A model to train further. As with every verb, it is not changed: the result is a copy.
        objective: `vae` is the ELBO, and `views` is contrastive pretraining, whose latents separate classes better.
            The others add a regulariser that favours disentangled axes. Your own is a subclass of `Objective`, an
            object of one, or its name as "module:Class" or "file.py:Class".
        strength: The weight of the regulariser, or of the contrastive loss.
        augment: The augmentations for `views`. By default they suit the images, and keep what the classes differ in.
        latents: The number of latent dimensions: by default 64, or 10 when the aim is to disentangle.
        size: The longer side that images are resized to.
        arch: The network. By default it suits the data.
        backbone: A Hugging Face vision or audio model, or its folder. The VAE then learns from its frozen features.
        likelihood: Of a pixel. By default `bernoulli` for black and white images, and else `gaussian`.
        encoder: Your own torch module from items to features, given as an objective is. With the folder of a
            `model` that was trained with it, it opens that model.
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
    network = Network(latents, size, arch, backbone, likelihood, None if encoder is None else OwnCode.of(encoder))
    run, names = Training(**training), get_args(options.Objective)
    objective = "vae" if objective is None else objective
    plan = Pretraining(
        objective if objective in names else own_objective(objective, names, strength), strength, augment
    )
    base = _start(model, network)
    return pretrained(load_for(base, data), base, plan, network, run)


def _start(model: Model | PathLike | None, network: Network) -> Model | None:
    if isinstance(model, Model):
        options.refuse_unused("the model has its encoder already", encoder=network.encoder)
    return None if model is None else load_vae(load_model(model, network.encoder))


@plain_numbers
def finetune(
    model: Model | PathLike | None,
    data: Data,
    *,
    method: options.FewShotMethod = "gcn",
    similarity: options.Similarity | None = None,
    loss: options.Loss | None = None,
    C: float | None = None,
    augment: options.Augment = "mild",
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
    arch: options.Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Model:
    """A copy of `model` that is tuned for few-shot classification, with a prototype of each class in `data`.

    Args:
        model: A VAE. Methods other than gcn and lrn may start from None.
        data: Items of two labelled classes or more, and any number of unlabelled ones.
        method: `gcn` or `lrn`, which keep the ELBO in the loss, or one of the few-shot baselines.
        similarity: How gcn compares two posteriors. By default `logbc`, the log Bhattacharyya coefficient.
        loss, classification_term: For lrn: its loss, by default `multiway`, and whether it keeps its term for sets.
        monte_carlo: For lrn: estimate the Bayes factor from so many draws.
        C: The weight of the discriminative loss against the ELBO per input dimension. `math.inf` drops the ELBO.
        augment: The augmentations. `characters` adds quarter turns as new classes, and `photos` mirrors.
        self_train: Learn from the unlabelled items too: contrastively, and by pseudo-labels. On for gcn and lrn.
        hard_episodes, ways: Whether an episode gathers classes that look alike, and how many it has (up to 60).
        private: Give the decoder latents of its own, which keeps reconstructions sharp.
        views: Compare images in 1, 2 or 4 flipped views. By default 4 with `augment="characters"`, and else 1.
        freeze: Keep the model's encoder frozen, and train a small adapter, of `latents` dimensions, on its features.
        keep_examples: Keep the exact prototypes, although that of a single example gives it away. By default a class
            of one example is averaged with the unlabelled items most like it, so that the model holds no rows.
        latents, size, arch, backbone, training: As for `pretrain`.

    Example:
        >>> few = lt.load_data("digits").subset(slice(100)).keep_labels(0.3)
        >>> tuned = lt.finetune(lt.pretrain(few, steps=2), few, steps=2)
        >>> lt.classify(tuned, few).shape
        (100, 3)
    """
    variant = Variant(similarity, loss, classification_term, monte_carlo)
    plan = Finetuning(method, variant, C, augment, self_train, hard_episodes, private, views, ways, freeze)
    network, run = Network(latents, size, arch, backbone), Training(**training)
    base = None if model is None else load_vae(model)
    data = load_for(base, data)
    check_two_classes(data)
    refuse_measurements(data, "`finetune`")
    check_classes(data, in_episodes=True)
    refuse_codes(data, "`finetune`")
    tuned = finetuned(data, base, plan, network, run)
    return with_support(tuned, data) if keep_examples else with_averaged_support(tuned, data)


def check_two_classes(data: Dataset) -> None:
    if len(data.classes) > 1:
        return
    found = counted(len(data.classes), "labelled class", "labelled classes")
    raise LatentuneError(
        f"{data.name} has {found}, but at least 2 classes need labels. {how_to_add_labels(data)}, or give "
        "--labels FILE."
    )


@plain_numbers
def disentangle(
    model: Model | PathLike | None,
    data: Data,
    *,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: options.Changed | None = None,
    coin_flip: bool = False,
    known_k: bool = False,
    objective: options.PairObjective | Any = None,
    aggregate: options.Aggregate = "gvae",
    divergence: options.Divergence = "one-way",
    sharing: options.SharingRule = "hard",
    strength: float | Sequence[float] | None = None,
    sparsity: float | None = None,
    tries: int = 1,
    keep_axes: bool = False,
    latents: int | None = None,
    size: int | None = None,
    arch: options.Architecture | None = None,
    backbone: str | None = None,
    encoder: Any = None,
    **training: Any,
) -> Model:
    """Learns a group of axes for each factor, from pairs of items that differ in a few factors.

    `aggregate`, `sharing`, `sparsity` and `keep_axes` are settings of the paper's loss, and giving one chooses that.

    Args:
        model: A VAE to start from, or None.
        data: The items. Without `pairs` or `sequence`, they are paired by their known factors.
        pairs: A table or an array with two ids a row.
        sequence, gap: Pair the frames or rows that are at most `gap` steps apart, by default 8.
        changed: How many factors differ in a pair, or "random". By default 1 when pairing by factors.
        coin_flip: Change either one factor or `changed` of them, at random, as disentanglement_lib does.
        known_k: Tell the model how many factors changed.
        objective: In place of the default: the paper's "ada-gvae" or "ada-ml-vae", or your own. That is a subclass of
            `PairObjective`, an object of one, or its name as "module:Class" or "file.py:Class".
        aggregate: How the shared dimensions of a pair are averaged: as in GVAE or ML-VAE.
        divergence: The KL divergence that finds which dimensions changed.
        sharing: `hard` makes the shared dimensions equal, and `soft` lets them drift a little.
        strength, tries: β or several, and how many seeds to try. The best run on held-out pairs is returned.
        sparsity: The weight of an L1 penalty on the changes, which the paper does not have.
        keep_axes: Train on from the model's present axes. By default they are replaced.
        latents, size, arch, backbone, encoder, training: As for `pretrain`.

    Example:
        >>> walk = np.random.default_rng(0).normal(size=(50, 6)).cumsum(0)
        >>> lt.disentangle(None, walk, sequence=True, latents=3, steps=2).embed(walk).mean.shape
        (50, 3)
    """
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip, known_k=known_k)
    plan = Disentangling(pairing, Sharing(aggregate, divergence, sharing), strength, sparsity, tries, keep_axes)
    plan = plan.with_objective(objective)
    network = Network(latents, size, arch, backbone, encoder=None if encoder is None else OwnCode.of(encoder))
    run, base = Training(**training), _start(model, network)
    return disentangled(load_for(base, data), base, plan, network, run)


@plain_numbers
def decorrelate(
    model: Model | PathLike,
    data: Data,
    *,
    rotate: options.Rotation = "none",
    factors: PathLike | None = None,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: options.Changed | None = None,
    coin_flip: bool = False,
    seed: int = 0,
) -> Model:
    """A copy of `model` whose aggregate posterior on `data` has mean 0 and covariance I (CorrVAE).

    Args:
        model, data: A VAE and the items. Its reconstructions, predictions and searches do not change.
        rotate: `posterior` decorrelates the means too. `labels` makes the first axes follow known factors, and
            `pairs` makes the differences within pairs sparse.
        factors: For `labels`: a table of `id` and a column a factor. By default the data's own, on 100 random items.
        pairs, sequence, gap, changed, coin_flip, seed: As for `disentangle`.

    Example:
        >>> white = lt.decorrelate(lt.pretrain("digits", latents=4, steps=2), "digits")
        >>> np.allclose(white.embed("digits").mean.mean(0), 0, atol=1e-3)
        True
    """
    options.check_choice("rotate", rotate, options.Rotation)
    options.check_at_least(0, seed=seed)
    if rotate != "labels" and factors is not None:
        raise LatentuneError("--factors is for --rotate labels. Add that, or leave it out.")
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    if rotate != "pairs" and pairing.is_given:
        raise LatentuneError("--pairs, --sequence and --changed are for --rotate pairs. Add that, or leave them out.")
    model = load_vae(model)
    return decorrelated(model, load_for(model, data), rotate, factors, pairing, seed)


def adapt(
    modules: Modules,
    *,
    input_shape: tuple[int, ...] | None = None,
    input_range: tuple[float, float] | None = None,
    likelihood: options.Likelihood | None = None,
    logits: bool = False,
) -> Model:
    """A model around a copy of a VAE that was trained elsewhere.

    Args:
        modules: A pythae VAE, one of diffusers', or `(encoder, decoder)`. The encoder gives a mean and a log-variance:
            as a pair, as one tensor that holds both along its second axis, or as a `Normal`.
        input_shape: Of one input: (channels, height, width) or (columns,). pythae and diffusers know their own.
        input_range: The pixels' range. By default 0 to 1, and -1 to 1 for diffusers'.
        likelihood: Of an input. By default `gaussian`, or `bernoulli` for a decoder of logits.
        logits: Whether the decoder gives an input's logits, and not the input itself.

    Example:
        >>> model = lt.adapt((torch.nn.Linear(6, 4), torch.nn.Linear(2, 6)), input_shape=(6,))
        >>> model.embed(np.eye(6)).mean.shape
        (6, 2)
    """
    options.check_choice("likelihood", likelihood, options.Likelihood)
    return adapted(modules, input_shape, input_range, likelihood, logits)
