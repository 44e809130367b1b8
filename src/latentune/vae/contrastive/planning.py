"""The choices made before contrastive pretraining: the augmentation, the network, and what must be preserved."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d

from latentune.data import Dataset
from latentune.data.augmentation import Augmentation
from latentune.data.images.measures import measure
from latentune.data.sampling import hold_out, replicate_sets
from latentune.distributions.classes import DISCRIMINATIVE, discriminative
from latentune.options import Architecture
from latentune.preprocessing.images import LARGEST_DEFAULT_SIDE, ImagePreprocessing
from latentune.preprocessing.inputs import stream
from latentune.vae.config import Step
from latentune.vae.contrastive.loss import SETTLING, PositivePairs
from latentune.vae.fitting import ITEMS_SURVEYED, Fitting, Network
from latentune.vae.model import Model

WINDOW = 32

_MILD = Augmentation(rotation=0.3, scale=0.25, shear=0.25, shift=0.12, bend=0.06, erase=0.5, sharp=False, swap=0.3)
_LIT = replace(_MILD, light=0.4, colour=0.15)

#: Stronger than fine-tuning's augmentations of the same names, since with no labels they are all the supervision.
CONTRASTIVE_AUGMENTATIONS: dict[str, Augmentation] = {
    "none": Augmentation(),
    "mild": _MILD,
    "characters": replace(_MILD, turns=4, mirror_episodes=True),
    "figures": replace(_LIT, rotation=0.2),
    "photos": replace(_LIT, crop=0.4, scale=0.15, mirror_episodes=True),
    "textures": replace(_LIT, window=WINDOW, shift=0.0, mirror=True, flip=True),
}

#: For each quality that `measure` gives, the augmentations to switch off so that it is preserved.
PRESERVING: dict[str, dict[str, Any]] = {
    "brightness": {"light": 0.0, "colour": 0.0},
    "colour": {"colour": 0.0},
    "size": {"scale": 0.0, "crop": 0.0},
    "position": {"shift": 0.0, "crop": 0.0, "mirror": False, "flip": False},
    "orientation": {"rotation": 0.0, "shear": 0.0},
    "handedness": {"mirror": False, "flip": False},
}

SMALLEST_JUDGED = 24
#: Figures stand on a ground that is flat over at least this share of an image.
FLAT_GROUND = 0.4
#: In textures, roughness varies among the parts of one image by at most this share of how it varies in all.
EVEN_ROUGHNESS = 0.35
#: The network and the largest side. Larger ones teach more a step, but less a second, unless classes are very many.
NETWORKS: dict[str, tuple[Architecture, int]] = {
    "characters": ("conv", 28),
    "textures": ("texture", LARGEST_DEFAULT_SIDE),
}
USUAL_NETWORK: tuple[Architecture, int] = ("slim", WINDOW)
#: A photograph's nearest neighbours are too often of another class for pretraining to pair them with it.
WITHOUT_NEIGHBOURS = ("photos",)
#: Pretraining has collapsed if it matches under so many times the pairs that chance would, and under this share more.
TIMES_CHANCE, ABOVE_CHANCE = 2, 0.15


def look_of(images: Tensor) -> str:
    """Whether `images` (n, C, H, W) are "textures", colour "photos", or else "figures"."""
    side = min(images.shape[-2:])
    if side < SMALLEST_JUDGED:
        return "figures"
    steps = images.diff(dim=-1)[..., 1:, :].abs() + images.diff(dim=-2)[..., 1:].abs()
    roughness = (adaptive_avg_pool2d(steps.mean(1), 3).flatten(1) + 1e-3).log()
    if roughness.var(1).mean() < EVEN_ROUGHNESS * roughness.var():
        return "textures"
    smooth = avg_pool2d(images, side // 12).flatten(2)
    from_ground = (smooth - smooth.median(2, keepdim=True).values).abs().amax(1)
    is_ground = from_ground <= 0.12 * from_ground.amax(1, keepdim=True)
    return "photos" if images.shape[1] == 3 and is_ground.float().mean() < FLAT_GROUND else "figures"


def qualities_to_keep(measures: dict[str, Tensor], labels: Tensor, folds: list[np.ndarray]) -> list[str]:
    """The qualities whose `measures` (n, m) separate the `labels` (n,), whichever cross-validation fold is left out.

    Thus no label decides a choice that it is later used to score. The threshold is high, since real classes differ a
    little in every quality, and augmentations that preserved them all would teach nothing.
    """
    everything = np.arange(len(labels))
    subsets = [everything, *(np.delete(everything, fold) for fold in folds)]
    return [
        quality
        for quality, values in measures.items()
        if torch.stack([discriminative(values[shown], labels[shown], DISCRIMINATIVE / 2) for shown in subsets])
        .all(0)
        .any()
    ]


def preserving(augmentation: Augmentation, qualities: Iterable[str]) -> Augmentation:
    for quality in qualities:
        augmentation = replace(augmentation, **PRESERVING[quality])
    return augmentation


def sees_pixels(data: Dataset, base: Model | None, network: Network) -> bool:
    """Whether the network takes images themselves, and not rows or a backbone's features."""
    if base:
        return base.config.preprocessing.kind == "image" and len(data.items.shape) == 3
    return len(data.items.shape) == 3 and network.named_backbone is None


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


def positive_pairs_for(
    fitting: Fitting, name: str, pairs: int, kept: list[str] | None = None, neighbours: bool = True
) -> PositivePairs:
    """Under the augmentation called `name`, less any part that would change a `kept` quality."""
    config = fitting.model.config
    augmentation = preserving(CONTRASTIVE_AUGMENTATIONS[name], kept or [])
    # The other networks take only whole images, and so does the encoder of factors.
    if augmentation.window and (config.architecture != "texture" or config.groups):
        augmentation = replace(augmentation, window=None, crop=CONTRASTIVE_AUGMENTATIONS["photos"].crop)
    start = 0 if config.contrastive else SETTLING
    return PositivePairs(fitting.inputs, augmentation, pairs, start if neighbours else 1, mutual=name == "characters")


def has_collapsed(step: Step) -> bool:
    """Whether this contrastive pretraining ended by matching its pairs hardly better than chance would."""
    chance = 1 / max(min(step.settings["batch_size"] // 2, step.items), 2)
    return bool(np.mean(step.curves["matched"][-2:]) < min(TIMES_CHANCE * chance, chance + ABOVE_CHANCE))
