"""What `pretrain`, `finetune` and `label` decide before they learn from views."""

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
COLLAPSED = 1.5  # times chance


def sees_pixels(data: Dataset, base: Model | None, network: Network) -> bool:
    """Whether the network takes images themselves, and not rows or a backbone's features."""
    if base:
        return base.config.preprocessing.kind == "image" and len(data.items.shape) == 3
    return len(data.items.shape) == 3 and network.backbone is None


def _images(data: Dataset) -> Iterator[torch.Tensor]:
    """In chunks (n, C, H, W), at one size whatever the model's."""
    preprocessing = ImagePreprocessing.fit(data, min(LARGEST_DEFAULT_SIDE, max(data.items.shape[:2])))
    return stream(data, preprocessing, torch.device("cpu"), "Looking")


def look(data: Dataset) -> str:
    """The views that suit the images of `data`, judged on some from all through it."""
    spread = np.unique(np.linspace(0, len(data) - 1, ITEMS_SURVEYED).astype(int))
    return look_of(torch.cat(list(_images(data.subset(spread)))))


def qualities_in_labels(data: Dataset, seed: int) -> list[str]:
    """What the labels show that views must keep, whichever of `label`'s folds is hidden."""
    if len(data.classes) < 2:
        return []
    examples = data.subset(data.labelled)
    chunks = [measure(images) for images in _images(examples)]
    measures = {quality: torch.cat([chunk[quality] for chunk in chunks]) for quality in chunks[0]}
    folds = hold_out(examples.labels, replicate_sets(len(examples), examples.groups), seed)
    return qualities_to_keep(measures, torch.tensor(examples.labels), folds)


def network_for(views: str, data: Dataset, chosen: Network) -> Network:
    """With what suits those views of the images, wherever the user chose nothing."""
    arch, side = NETWORKS.get(views, USUAL_NETWORK)
    if chosen.arch not in (None, arch):
        return chosen
    return replace(chosen, arch=arch, size=chosen.size or min(side, max(data.items.shape[:2])))


def partners_for(fitting: Fitting, name: str, pairs: int, kept: list[str] | None = None) -> PositivePairs:
    """Under the views called `name`, less any that would change a `kept` quality."""
    config = fitting.model.config
    views = preserving(CONTRASTIVE_AUGMENTATIONS[name], kept or [])
    if views.window and config.architecture != "texture":  # the other networks take only whole images
        views = replace(views, window=None, crop=CONTRASTIVE_AUGMENTATIONS["photos"].crop)
    start = 0 if config.learned_views else SETTLING
    return PositivePairs(fitting.inputs, views, pairs, start, mutual=name == "characters")


def has_collapsed(model: Model) -> bool:
    """Whether its training on views ended by matching them hardly better than chance would."""
    step = [step for step in model.config.history if step.verb == "pretrain"][-1]
    pairs = min(step.settings["batch_size"] // 2, step.items)
    return bool(np.mean(step.curves["matched"][-2:]) < COLLAPSED / max(pairs, 2))
