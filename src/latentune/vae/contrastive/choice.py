"""Choosing augmentations for contrastive pretraining, from the kind of images and from what defines the classes."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, avg_pool2d

from latentune.data.sampling.augmentation import Augmentation
from latentune.distributions.anova import DISCRIMINATIVE, discriminative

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
