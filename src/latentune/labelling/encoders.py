"""`--backbone auto`: whether images or sounds are read by an encoder of our own, by a pretrained one, or by both."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from latentune.data import Dataset, SoundFiles
from latentune.data.images.measures import measure
from latentune.data.sampling import hold_out, replicate_sets
from latentune.features import LEARNED, PRETRAINED, Featuriser, reading_items
from latentune.features.vision import Vision
from latentune.labelling.model_with_head import predictor_of
from latentune.messages import LatentuneError, notice
from latentune.options import AUTO, NONE, Augment
from latentune.preprocessing import defaults
from latentune.preprocessing.backbones import BackbonePreprocessing
from latentune.preprocessing.images import LARGEST_DEFAULT_SIDE, ImagePreprocessing
from latentune.preprocessing.inputs import Preparing, stream
from latentune.preprocessing.pretrained import running_on
from latentune.store.contents import frozen_models, last_name
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.training.settings import Training, choose_device

#: A smaller image has too little detail for a pretrained model.
SMALLEST_SIDE = 24
#: On a processor, a pretrained model takes several times as long over more small images as our own encoder does.
MOST_SMALL_IMAGES = 10_000
#: A pretrained model knows the items if it makes at most this share of the mistakes that plain statistics make.
KNOWING = 0.5
MOST_COMPARED = 400
OWN, SPECTRA = "own", "spectra"


@dataclass(frozen=True)
class Encoders:
    """The `network` to train, the featurisers that are `added` beside it, and `advice` on what would do better."""

    network: Network
    added: dict[str, Featuriser] = field(default_factory=dict)
    advice: list[str] = field(default_factory=list)
    #: Of a sheet's columns, beside its files.
    of_columns: dict[str, Featuriser] = field(default_factory=dict)


def choose_encoders(
    data: Dataset, base: Model | None, augment: Augment | None, network: Network, run: Training
) -> Encoders:
    """A given `base` decides for itself. Where there are both, the head weighs them by the held-out labels."""
    if network.named_backbone:
        return Encoders(network)
    is_auto = network.backbone in (None, AUTO)
    own = replace(network, backbone=None if is_auto else NONE)
    if base:
        return Encoders(own, _beside(base) if is_auto else {})
    if is_auto and isinstance(data.items, SoundFiles):
        return _for_sounds(own)
    if not (is_auto and _suits_a_backbone(data)):
        return Encoders(own)
    device, default = choose_device(run.device), defaults.VISION
    if len(data) > MOST_SMALL_IMAGES and not _are_large(data) and device.type == "cpu":
        return _without(own, f"is slow for so many images without a GPU. To use it, add --backbone {default.name}")
    try:
        default.fetch()
    except LatentuneError as error:
        return _without(own, f"needs {defaults.lack_behind(error)}")
    with running_on(device):
        backbone = BackbonePreprocessing.fit(data, default.place)
    is_own_chosen = augment or network.size or network.arch
    if _are_photographs(data) and not is_own_chosen and _knows(backbone, data, run.seed, device):
        notice(f"Reading the images by {default.name}, which suits photographs like these.")
        return Encoders(replace(network, backbone=default.place))
    notice(f"Reading the images both by {default.name} and by an encoder that is trained on them.")
    return Encoders(own, {PRETRAINED: Vision(backbone)})


def _for_sounds(own: Network) -> Encoders:
    """A backbone's features join the sounds' spectra, and do not replace them."""
    default = defaults.SOUND
    try:
        default.fetch()
    except LatentuneError as error:
        advice = f"For speech, adding {default} does better, but it needs {defaults.lack_behind(error)}."
        notice(f"Reading the sounds by their spectra. {advice}")
        return Encoders(own, advice=[advice])
    notice(f"Reading the sounds both by their spectra and by {default.name}.")
    return Encoders(replace(own, backbone=default.place))


def _beside(base: Model) -> dict[str, Featuriser]:
    """A saved labeller goes on with the pretrained model that it had."""
    predictor = predictor_of(base)
    return {name: each for name, each in (predictor.featurisers if predictor else {}).items() if name == PRETRAINED}


def _without(network: Network, reason: str) -> Encoders:
    advice = f"For most images, {defaults.VISION} does better, and for photographs much better, but it {reason}."
    notice(f"Reading the images by an encoder that is trained on them. {advice}")
    return Encoders(network, advice=[advice])


def _suits_a_backbone(data: Dataset) -> bool:
    shape = data.items.shape
    return len(shape) == 3 and shape[2] in (1, 3) and max(shape[:2]) >= SMALLEST_SIDE


def _are_large(data: Dataset) -> bool:
    """Whether they have detail that our own encoder does not see."""
    return max(data.items.shape[:2]) > LARGEST_DEFAULT_SIDE


def _are_photographs(data: Dataset) -> bool:
    return _are_large(data) and data.items.shape[2] == 3


def _knows(backbone: BackbonePreprocessing, data: Dataset, seed: int, device: torch.device) -> bool:
    """Whether it tells the labelled classes apart far better than colour and such do, or there is no telling.

    That must hold whichever fold is left out, so that no label decides a choice that it is later used to score.
    """
    examples = data.subset(data.labelled)
    if len(examples.classes) < 2:
        return True
    replicates = replicate_sets(len(examples), examples.groups)
    folds = hold_out(examples.labels, replicates, seed)
    compared = np.sort(np.random.default_rng(seed).permutation(len(examples))[:MOST_COMPARED])
    pretrained = _read(examples.subset(compared), backbone, device)
    images = _read(examples.subset(compared), ImagePreprocessing.fit(data, LARGEST_DEFAULT_SIDE), device)
    statistics = torch.cat(list(measure(images).values()), 1)
    statistics = (statistics / statistics.std(0)).nan_to_num(0, 0, 0)
    labels, sets = torch.tensor(examples.labels[compared]), torch.tensor(replicates[compared])
    subsets = (torch.tensor(~np.isin(compared, fold)) for fold in [np.empty(0), *folds])
    return all(
        misorderings(pretrained[shown], labels[shown], sets[shown])
        <= KNOWING * misorderings(statistics[shown], labels[shown], sets[shown])
        for shown in subsets
    )


def _read(data: Dataset, preprocessing: Preparing, device: torch.device) -> Tensor:
    return torch.cat([chunk.cpu() for chunk in stream(data, preprocessing, device, "Looking")])


def misorderings(vectors: Tensor, labels: Tensor, replicates: Tensor) -> int:
    """Of n items' `vectors` (n, D): how often one of another class is nearer to an item than one of its own is.

    Items that share a number in `replicates` (n,) do not vouch for each other.
    """
    distances = torch.cdist(vectors, vectors)
    is_same = labels[:, None] == labels
    to_others = distances.masked_fill(is_same, torch.inf).sort(1).values
    nearer = torch.searchsorted(to_others, distances)
    return int(nearer[is_same & (replicates[:, None] != replicates)].sum())


def encoders_in(model: Model, tried: Mapping[str, Featuriser], used: Mapping[str, Featuriser]) -> dict[str, Any]:
    """For the summary: what reads the items, and the megabytes of each default that had to be at hand."""
    names = _frozen_models(model, used)
    is_own = LEARNED in tried and (not names or model.config.preprocessing.kind == "image")
    downloads = {name: defaults.MEGABYTES[name] for name in _frozen_models(model, tried) if name in defaults.MEGABYTES}
    own = [SPECTRA] if model.config.preprocessing.kind == "sound" else [OWN] * is_own
    return {"encoders": own + names, "downloads": downloads}


def _frozen_models(model: Model, featurisers: Mapping[str, Featuriser]) -> list[str]:
    readers = [model.config.preprocessing, *(each.preprocessing for each in reading_items(featurisers).values())]
    return [last_name(place) for each in readers for place in frozen_models(each.model_dump())]
