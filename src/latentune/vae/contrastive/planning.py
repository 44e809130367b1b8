"""The choices made before contrastive pretraining: the augmentation, the network, and what must be preserved."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch

from latentune.data.dataset import Dataset
from latentune.data.images.measures import measure
from latentune.data.sampling.folds import hold_out, replicate_sets
from latentune.options import Architecture
from latentune.preprocessing.images import LARGEST_DEFAULT_SIDE, ImagePreprocessing
from latentune.preprocessing.inputs import stream
from latentune.vae.config import Step
from latentune.vae.contrastive.choice import CONTRASTIVE_AUGMENTATIONS, WINDOW, look_of, preserving, qualities_to_keep
from latentune.vae.contrastive.positive_pairs import SETTLING, PositivePairs
from latentune.vae.fitting import ITEMS_SURVEYED, Fitting, Network
from latentune.vae.model import Model

#: The network and the largest side. Larger ones teach more a step, but less a second, unless classes are very many.
NETWORKS: dict[str, tuple[Architecture, int]] = {
    "characters": ("conv", 28),
    "textures": ("texture", LARGEST_DEFAULT_SIDE),
}
USUAL_NETWORK: tuple[Architecture, int] = ("slim", WINDOW)
#: Pretraining has collapsed if it matches under so many times the pairs that chance would, and under this share more.
TIMES_CHANCE, ABOVE_CHANCE = 2, 0.15


def sees_pixels(data: Dataset, base: Model | None, network: Network) -> bool:
    """Whether the network takes images themselves, and not rows or a backbone's features."""
    if base:
        return base.config.preprocessing.kind == "image" and len(data.items.shape) == 3
    return len(data.items.shape) == 3 and network.backbone is None


def _images(data: Dataset) -> Iterator[torch.Tensor]:
    """In chunks (n, C, H, W), at one size whatever the model's."""
    preprocessing = ImagePreprocessing.fit(data, min(LARGEST_DEFAULT_SIDE, max(data.items.shape[:2])))
    return stream(data, preprocessing, torch.device("cpu"), "Looking")


def augment_for(data: Dataset) -> str:
    """The name of the augmentation that suits the images of `data`, judged on some from all through it."""
    spread = np.unique(np.linspace(0, len(data) - 1, ITEMS_SURVEYED).astype(int))
    return look_of(torch.cat(list(_images(data.subset(spread)))))


def qualities_in_labels(data: Dataset, seed: int) -> list[str]:
    """The qualities that tell the labelled classes apart, whichever of `label`'s folds is held out."""
    if len(data.classes) < 2:
        return []
    examples = data.subset(data.labelled)
    chunks = [measure(images) for images in _images(examples)]
    measures = {quality: torch.cat([chunk[quality] for chunk in chunks]) for quality in chunks[0]}
    folds = hold_out(examples.labels, replicate_sets(len(examples), examples.groups), seed)
    return qualities_to_keep(measures, torch.tensor(examples.labels), folds)


def network_for(augment: str, data: Dataset, chosen: Network) -> Network:
    """With the network that suits that augmentation, wherever the user chose nothing."""
    arch, side = NETWORKS.get(augment, USUAL_NETWORK)
    if chosen.arch not in (None, arch):
        return chosen
    return replace(chosen, arch=arch, size=chosen.size or min(side, max(data.items.shape[:2])))


def positive_pairs_for(fitting: Fitting, name: str, pairs: int, kept: list[str] | None = None) -> PositivePairs:
    """Under the augmentation called `name`, less any part that would change a `kept` quality."""
    config = fitting.model.config
    augmentation = preserving(CONTRASTIVE_AUGMENTATIONS[name], kept or [])
    if augmentation.window and config.architecture != "texture":  # the other networks take only whole images
        augmentation = replace(augmentation, window=None, crop=CONTRASTIVE_AUGMENTATIONS["photos"].crop)
    start = 0 if config.contrastive else SETTLING
    return PositivePairs(fitting.inputs, augmentation, pairs, start, mutual=name == "characters")


def has_collapsed(step: Step) -> bool:
    """Whether this contrastive pretraining ended by matching its pairs hardly better than chance would."""
    chance = 1 / max(min(step.settings["batch_size"] // 2, step.items), 2)
    return bool(np.mean(step.curves["matched"][-2:]) < min(TIMES_CHANCE * chance, chance + ABOVE_CHANCE))
