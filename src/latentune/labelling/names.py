"""Zero-shot labelling: a start from the classes' names, improved by the unlabelled items.

The names alone give a classifier, whose surest guesses are pseudo-labels for the head (self-training). Moved towards
any examples, it then joins the head as one more member. No label has a part in a guess that it is used to score.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from latentune.data import Dataset
from latentune.data.dataset import respelt
from latentune.features import IMAGE_AND_TEXT, INPUTS, PRETRAINED
from latentune.features.vision import Vision
from latentune.labelling.encoders import Encoders
from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads import CrossValidated
from latentune.labelling.heads.ensemble.classifiers.linear import SoftKMeans
from latentune.labelling.heads.ensemble.head import Ensemble, Member, stacked_weights
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT
from latentune.labelling.spaces import NEIGHBOURS, ROUNDING, Sample
from latentune.messages import LatentuneError, notice, some_of
from latentune.preprocessing.backbones import BackbonePreprocessing
from latentune.preprocessing.columns.text import NGRAMS
from latentune.preprocessing.phrases import Matching, Unmatched, directions, matching_for, origin_of, texts_in
from latentune.preprocessing.pretrained import running_on
from latentune.vae.model import Model

#: The deviation of an item's logits over the classes.
SPREAD = 2.5
#: More rounds follow the clusters further, and split a large class among names that no item has.
ROUNDS = 3
#: What the names count for, beside the means of the items that they gathered.
ANCHOR = 0.5
#: At 1 the classes would be made equally large, which is wrong for most data.
BALANCE, BALANCING_ROUNDS = 0.5, 5
#: An item takes this share of its probabilities from its neighbours, so many times over.
SMOOTHING, SMOOTHING_ROUNDS = 0.5, 5
#: What each example counts for, beside its class's name.
EXAMPLE_WORTH = 0.3
#: So much of each guessed class is pseudo-labelled, but at most so many of a usual class, and so many of any.
PSEUDO_SHARE, USUAL_PSEUDO, MOST_PSEUDO = 0.3, 20, 40
#: The weights of the head's logits and of the names' log-probabilities, before the held-out labels move them.
WEIGHTS = np.array([0.5, 1.0])
#: The held-out labels speak for all the items if at most this share is put in classes that have no example.
MOST_UNCOVERED = 0.1
MEMBER = "class names"


def phrase_of(name: str, description: str = "") -> str:
    """`card_arrival` and `CardArrival` are words. A code such as `Q7` says nothing, so only its description counts."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|[_/]|(?<=\w)-(?=\w)", " ", name)
    words = " ".join(spaced.split()).lower()
    if description and not re.search(r"[^\W\d]{2}", words):
        return description
    return f"{words}: {description}" if description else words


def spelt_as_in(data: Dataset, descriptions: Mapping[str, str]) -> dict[str, str]:
    """A name that differs from one of the data's labels only in its case or spelling is that label."""
    return dict(zip(respelt(np.array(list(descriptions), object), data.classes), descriptions.values(), strict=True))


def matching_or_none(
    data: Dataset, base: Model | None, backbone: str | None, device: torch.device, has_examples: bool
) -> Matching | None:
    """None if names cannot be compared with these items, and the examples will do without them."""
    try:
        with running_on(device):
            matching = matching_for(data, base and base.preprocessing, backbone)
        if any(text.encoder == NGRAMS for text in texts_in(matching)):
            raise Unmatched(
                "that takes a sentence encoder, and the text is read by its n-grams. An encoder needs latentune's "
                "'backbones' extra, the network once, and neither --backbone none nor --text-backbone ngrams"
            )
    except Unmatched as error:
        why = f"The classes' names cannot be compared with these items: {error}."
        if not has_examples:
            raise LatentuneError(f"{why} Or label a few items of each class, and leave out --classes.") from error
        notice(f"{why} So only the examples count, and a class that has none is never predicted.")
        return None
    return matching


def reads_phrases(model: Model) -> bool:
    """Whether it has a sentence encoder, so that names can be compared with its items at no further cost."""
    texts = texts_in(model.preprocessing)
    return bool(texts) and all(text.encoder != NGRAMS for text in texts)


def with_matching(encoders: Encoders, matching: Matching | None) -> Encoders:
    """Texts are compared with the names as the VAE reads them. Images need a featuriser of their own."""
    if not isinstance(matching, BackbonePreprocessing):
        return encoders
    return replace(encoders, added=encoders.added | {IMAGE_AND_TEXT: Vision(matching)})


@dataclass(frozen=True, eq=False)
class Start:
    """The names of K `classes`, as `anchors` (K, D) among the `features` of the `index`, with `offsets` (K,)."""

    classes: tuple[str, ...]
    anchors: Tensor
    offsets: Tensor
    features: str
    index: FeatureIndex

    @cached_property
    def probabilities(self) -> Tensor:
        """(N, K) for the index's items, by the names alone."""
        return self._clustered(self.anchors, self.offsets)[1]

    def _clustered(self, anchors: Tensor, offsets: Tensor) -> tuple[SoftKMeans, Tensor]:
        samples = self.index.samples
        graph = samples.get(PRETRAINED) or next(iter(samples.values()))
        return clustered(samples[self.features].points.values, anchors, offsets, graph)

    def _member(self, training: TrainingSet, shown: np.ndarray) -> Member:
        """By the names, and by the examples at the positions `shown`."""
        lengths = self.anchors.norm(dim=1)
        pulls = EXAMPLE_WORTH * lengths.mean() * normalize(training.examples.points[self.features].values[shown])
        moved = self.anchors.index_add(0, training.labels[shown], pulls)
        scales = lengths / (moved.norm(dim=1) + ROUNDING)
        return Member(self.features, self._clustered(scales[:, None] * moved, scales * self.offsets)[0])

    def added_to(self, training: TrainingSet, counts: np.ndarray) -> TrainingSet:
        """With pseudo-labels after the given ones, of which the classes have these `counts` (K,). No fold holds any."""
        positions, labels = self._pseudo_labels(counts, training.is_unlabelled & ~training.items.is_blank.numpy())
        never = np.zeros(len(labels), bool)
        return replace(
            training,
            examples=Features.cat([training.examples, training.items[positions]]),
            labels=torch.cat([training.labels, torch.tensor(labels)]),
            replicates=np.append(training.replicates, len(training.replicates) + np.arange(len(labels))),
            is_seen=np.append(training.is_seen, never),
            is_chosen=np.append(training.is_chosen, never),
        )

    def _pseudo_labels(self, counts: np.ndarray, is_free: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Positions (p,) among the free items (N,), if there are any, and their classes. No class is left with none."""
        scores = self.probabilities.numpy() + is_free[:, None]
        guessed = np.bincount(scores.argmax(1)[is_free], minlength=len(counts))
        share = min(PSEUDO_SHARE, USUAL_PSEUDO / max(np.median(guessed), 1))
        quotas = np.minimum(share * guessed, MOST_PSEUDO) / (1 + np.median(counts))  # they give way to real labels
        quotas = np.maximum(quotas.astype(int) - counts, counts == 0)
        surest = [np.argsort(-own, kind="stable")[:quota] for own, quota in zip(scores.T, quotas, strict=True)]
        return np.concatenate(surest), np.arange(len(counts)).repeat(quotas)

    def is_validated(self, training: TrainingSet, counts: np.ndarray) -> bool:
        """Whether held-out labels can speak for the items, where the classes have these `counts` (K,) of examples."""
        is_uncovered = counts[self.probabilities.argmax(1).numpy()] == 0
        return len(training.held_out) >= FEWEST_HELD_OUT and is_uncovered.mean() <= MOST_UNCOVERED

    def joined(self, validated: CrossValidated, training: TrainingSet, counts: np.ndarray) -> CrossValidated:
        """With the names as a member of an ensemble. Each fold is scored under a weight that the others gave it."""
        head = validated.head
        if not isinstance(head, Ensemble):
            return validated
        given, held = np.arange(counts.sum()), training.held_out
        member = self._member(training, given)
        of_items = torch.stack([validated.of_items, member.log_probabilities(training.items)], 2)
        own = [
            self._member(training, np.delete(given, fold)).log_probabilities(training.examples[fold])
            for fold in training.folds
        ]
        of_held_out = torch.stack([validated.of_held_out, torch.cat([validated.of_items[:0], *own])], 2)

        def weights_by(shown: np.ndarray) -> Tensor:
            shown = shown & self.is_validated(training, counts)
            return stacked_weights(WEIGHTS, of_held_out.numpy()[shown], training.labels.numpy()[held[shown]])

        weights = weights_by(np.ones(len(held), bool))
        folds = [np.isin(held, fold) for fold in training.folds]
        of_folds = [of_held_out[torch.tensor(fold)] @ weights_by(~fold) for fold in folds]
        head = replace(
            head,
            members=head.members | {MEMBER: member},
            weights=torch.cat([weights[0] * head.weights, weights[1:]]),
            bias=weights[0] * head.bias,
        )
        return CrossValidated(head, of_items @ weights, torch.cat([validated.of_items[:0], *of_folds]))


class Names:
    """The classes' `descriptions` by name, beside the `index` of the items. No label is read."""

    def __init__(self, descriptions: Mapping[str, str], index: FeatureIndex) -> None:
        self._descriptions = descriptions
        self._index = index
        self._latest: Start | None = None

    def start(self, classes: tuple[str, ...]) -> Start:
        """A class that is not described goes by its name."""
        spelt = respelt(np.array(list(self._descriptions), object), classes)
        descriptions = dict(zip(spelt, self._descriptions.values(), strict=True))
        if not (self._latest and self._latest.classes == classes):
            if others := [name for name in classes if descriptions and name not in descriptions]:
                notice(f"--classes does not list {some_of(others, 10)}. Each is kept as a class: check its spelling.")
            self._latest = self._start(classes, [phrase_of(name, descriptions.get(name, "")) for name in classes])
        return self._latest

    def _start(self, classes: tuple[str, ...], phrases: list[str]) -> Start:
        index = self._index
        own = index.featurisers.get(IMAGE_AND_TEXT)
        name = IMAGE_AND_TEXT if own else INPUTS
        matching = cast(Matching, own.preprocessing if isinstance(own, Vision) else index.model.preprocessing)
        with running_on(index.model.device):
            anchors = torch.tensor(directions(matching, phrases))
        anchors = anchors - anchors.mean(0)
        origin = index.spaces[name].scaled(torch.tensor(origin_of(matching)))
        return Start(classes, anchors, -anchors @ origin, name, index)


def clustered(values: Tensor, anchors: Tensor, offsets: Tensor, graph: Sample) -> tuple[SoftKMeans, Tensor]:
    """Soft k-means on the centred `values` (N, D), held near the names' `anchors` (K, D), and its memberships (N, K).

    The `offsets` (K,) are what the centre itself scores. They favour the vaguest name, but also a class that is
    really common. So they are dropped, and the classes balanced, only as far as the nearest names are evenly used.
    """

    def standardised(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        weight, bias = weight - weight.mean(1, keepdim=True), bias - bias.mean()
        scale = SPREAD / ((values @ weight + bias).std() + ROUNDING)
        return scale * weight, scale * bias

    def memberships(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
        bias = bias + _balancing(values @ weight + bias, BALANCE * evenness)
        return bias, _smoothed((values @ weight + bias).softmax(1), graph)

    shares = (values @ anchors.T + offsets).argmax(1).bincount() / len(values)
    evenness = float(torch.special.entr(shares).sum().exp() / len(anchors)) ** 2
    by_names, named_bias = standardised(anchors.T, (1 - evenness) * offsets)
    weight = by_names
    bias, members = memberships(by_names, named_bias)
    for _ in range(ROUNDS):
        by_means = standardised(normalize(values.T @ members, dim=0), torch.zeros_like(offsets))[0]
        weight = by_means.lerp(by_names, ANCHOR)
        bias, members = memberships(weight, ANCHOR * named_bias)
    return SoftKMeans(weight, bias), members


def _balancing(logits: Tensor, strength: float) -> Tensor:
    """A bias (K,) part of the way to equal classes: unbalanced optimal transport, by Sinkhorn's iterations."""
    bias = torch.zeros(logits.shape[1])
    for _ in range(BALANCING_ROUNDS):
        bias = strength * (bias - ((logits + bias).softmax(1).mean(0) * len(bias) + ROUNDING).log())
    return bias


def _smoothed(probabilities: Tensor, graph: Sample) -> Tensor:
    """(N, K), by label spreading over the sample's neighbours."""
    nodes, walk = graph.points.neighbours[:, 0].numpy(), graph.graph(NEIGHBOURS).walk
    scores = own = probabilities.numpy()
    for _ in range(SMOOTHING_ROUNDS):
        at_nodes = np.zeros((walk.shape[0], own.shape[1]), np.float32)
        at_nodes[nodes] = scores
        scores = (1 - SMOOTHING) * own + SMOOTHING * (walk @ at_nodes)[nodes]
    return torch.tensor(scores).float()
