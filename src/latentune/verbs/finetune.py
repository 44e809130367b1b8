"""`finetune`."""

from typing import Any

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.labelling.model_with_head import with_averaged_support, with_support
from latentune.options import Architecture, Augment, FewShotMethod, Loss, Similarity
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
            with fewer than three is averaged with the items most like it, so that the model holds no rows.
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
    data, base = load_data(data), None if model is None else load_model(model)
    check_two_classes(data)
    tuned = finetuned(data, base, plan, network, run)
    return with_support(tuned, data) if keep_examples else with_averaged_support(tuned, data)
