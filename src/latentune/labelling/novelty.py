"""Novelty detection: how unlike every labelled class an item is, and which such items form a cluster."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from latentune.data.sampling import hold_out
from latentune.features import LEARNED
from latentune.labelling.arrays import checked_labels, checked_matrix, checked_probabilities
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.inference.estimate import held_out_weights
from latentune.labelling.spaces import NEIGHBOURS, Evidence, Points, Sample
from latentune.messages import LatentuneError
from latentune.store.contents import Part

#: An item is novel from this score on. Lower finds more of an unseen class, and more items of the known ones.
NOVEL = 1.35
#: What the shortage of labels counts for, beside the log of the steps that a walk takes in each of two graphs.
SHORTAGE = 0.6
#: Of a column that the labels show to be noise. Higher lets more noise in, but an unseen class may differ only there.
LEAST_SCALE = 0.3
#: In the usual value's deviations. Narrower, and a value that the sample hardly ever showed would make an item novel.
LEAST_EXTENT = 3.0
#: In standard errors. More would count labels that were chosen unevenly as a sign of an unseen class.
MOST_SHORTAGE = 2.0
#: A round follows a walk for about (1 + momentum) / (1 - momentum) steps. Longer walks find larger classes.
ROUNDS, MOMENTUM = 32, 0.75
#: More examples to measure from follow many labels more closely. Each is compared with every item.
MOST_CENTRES = 768
FEWEST_HELD_OUT = 4
#: The items next to a class's examples score at most this, on average. Else a large class with one label stays novel.
NEXT_TO_EXAMPLES = -0.75
#: A group has so many items, and this share of their links stays within it. Lower, and fringes pass for classes.
SMALLEST_GROUP, COHESION = 5, 0.75
#: It is also large enough to have drawn so many random labels, or has this mean score. Known classes have clusters too.
LABELS_MISSED, FAR_OUT = 1.5, 2.5


def novelty_scores(features: ArrayLike, labels: ArrayLike, probabilities: ArrayLike) -> np.ndarray:
    """How unlike every labelled class each item is: (N,), in standard deviations. `label` calls 1.35 and more novel.

    It joins the distance to the nearest example (Sun et al., 2022) and the classifier's doubt (Hendrycks and Gimpel,
    2017) with the time that a random walk among the items takes to reach an example.

    Args:
        features: (N, D), such as embeddings, with all D in one unit.
        labels: (N,) from 0 to K - 1, and -1 for an unlabelled item. Every class needs an example.
        probabilities: (N, K), from any classifier. For a labelled item, they should come from cross-validation.

    Example:
        >>> x = np.random.default_rng(0).normal(np.repeat([0, 6, 30], 50)[:, None], size=(150, 4))
        >>> labels = np.repeat([0, -1, 1, -1], [10, 40, 10, 90])
        >>> probabilities = np.repeat([[0.9, 0.1], [0.1, 0.9]], [50, 100], axis=0)
        >>> bool(lt.novelty_scores(x, labels, probabilities)[100:].min() > 1.35)
        True
    """
    vectors = torch.from_numpy(checked_matrix("features", features))
    table = torch.from_numpy(checked_probabilities(probabilities, len(vectors)))
    given = checked_labels(labels, *table.shape)
    labelled = np.flatnonzero(given >= 0)
    if len(np.unique(given[labelled])) < table.shape[1]:
        raise LatentuneError(f"Each of the {table.shape[1]} classes needs a labelled item. Leave out those with none.")
    sample = Sample(vectors)
    items = Features({LEARNED: vectors}, {LEARNED: sample.points})
    each = np.arange(len(labelled))
    never = np.zeros(len(labelled), bool)
    folds = hold_out(given[labelled], each, seed=0)
    examples = (items[labelled], torch.tensor(given[labelled]))
    training = TrainingSet(items, {LEARNED: sample}, given < 0, *examples, folds, each, never, never)
    return Novelty.fit(training, table, table[labelled], table.mean(0).numpy()).scores(items, table).numpy()


@dataclass(frozen=True)
class Weights:
    """What the other signs count for."""

    distance: float = 1.2
    doubt: float = 0.6
    range: float = 2.0
    floor: float = 0.03  # a distance or a doubt below this tells no more, though its log would go on falling


class Novelty(Part):
    """Adds up five signs, since each fails on other data.

    A random walk from the item takes long to reach a label, so a whole cluster without one stands out. The nearest
    example is far off. The head is in doubt. The class that takes the item in has too few labels for its size.
    And a later item has a value beyond any in the sample. In a later batch, the `unseen` nodes add to that.
    """

    steps: Tensor  # (R,), from each node of the main features' graph
    learned_steps: Tensor  # (R',), in that of the learned features, or the same again if there are none
    scales: Tensor  # (D,)
    centres: Tensor  # (m, D), scaled
    extents: Tensor  # (D,)
    offsets: Tensor  # (K,), for the items of each class
    usual: Tensor  # (): the mean sum of the signs for an item of a known class
    spread: Tensor  # ()
    weights: Weights = Weights()
    unseen: dict[str, Tensor] = field(default_factory=dict)  # (R,) by featuriser: the node is like no earlier item

    @staticmethod
    def fit(training: TrainingSet, of_items: Tensor, of_examples: Tensor, shares: np.ndarray) -> "Novelty":
        """From the probabilities (N, K) and (n, K), the latter out of fold, and the classes' `shares` (K,)."""
        shortage = SHORTAGE * _shortage(training.labels, shares)
        novelty = _unscaled(training, shortage)
        signs = novelty.scores(training.items, of_items)
        # Labels that the model was fine-tuned on serve well enough here, so no fold is cut short.
        folds = training.every_fold
        if sum(map(len, folds)) < FEWEST_HELD_OUT:
            known = signs
            weights = torch.full_like(known, 1 / len(known))
        else:
            known = torch.cat([_held_out_signs(training, fold, of_examples[fold], shortage) for fold in folds])
            weights = torch.tensor(held_out_weights(training.labels[np.concatenate(folds)].numpy(), shares)).float()
        usual = weights @ known
        variance = weights @ (known - usual).square()
        spread = ((variance + 1) / 2).sqrt()  # few labels can agree by luck
        excess = _next_to_examples(training, signs) - usual - NEXT_TO_EXAMPLES * spread
        return replace(novelty, offsets=shortage - excess.clamp(min=0), usual=usual, spread=spread)

    def scores(self, features: Features, probabilities: Tensor) -> Tensor:
        """(n,), in deviations above an item of a known class, from the items' `probabilities` (n, K)."""
        points, weights = features.main, self.weights
        # By default, few centres would take an operation that ONNX lacks.
        distances = torch.cdist(points.values * self.scales, self.centres, compute_mode="use_mm_for_euclid_dist").amin(
            1
        )
        signs = (
            self.steps[points.neighbours].mean(1).log1p()
            + self.learned_steps[features.points.get(LEARNED, points).neighbours].mean(1).log1p()
            + weights.distance * (distances + weights.floor).log()
            + weights.doubt * (1 - probabilities.amax(1) + weights.floor).log()
            + probabilities @ self.offsets
            + weights.range * (points.values.abs() / self.extents).amax(1).clamp(min=1).log()
        )
        unseen = sum(scores[features.points[name].neighbours[:, 0]] for name, scores in self.unseen.items())
        return torch.where(features.is_blank, 0.0, (signs - self.usual) / self.spread + unseen)


def only_far_out(novelty: Novelty) -> Novelty:
    """The same ranking, in which only an item that is far out is novel.

    From the classes' names alone, the items themselves set the scale. Those least like the pseudo-labelled ones would
    then be novel even if every class were named.
    """
    return replace(novelty, usual=novelty.usual + (FAR_OUT - NOVEL) * novelty.spread)


def _unscaled(training: TrainingSet, shortage: Tensor) -> Novelty:
    examples, sample = training.examples.main, training.main
    steps = learned_steps = steps_to(examples, sample)
    if training.samples.get(LEARNED, sample) is not sample:
        learned_steps = steps_to(training.examples.points[LEARNED], training.samples[LEARNED])
    scales = Evidence(examples, training.labels, sample).scales
    scales = scales.clamp(min=LEAST_SCALE) / (2 * len(scales)) ** 0.5  # two items are then usually 1 apart
    centres = examples.values[from_each_class(training.labels.numpy(), MOST_CENTRES)] * scales
    extents = sample.extents.clamp(min=LEAST_EXTENT)
    usual, spread = torch.tensor(0.0), torch.tensor(1.0)
    return Novelty(steps, learned_steps, scales, centres, extents, shortage, usual, spread)


def _held_out_signs(training: TrainingSet, fold: np.ndarray, probabilities: Tensor, shortage: Tensor) -> Tensor:
    return _unscaled(training.without(fold), shortage).scores(training.examples[fold], probabilities)


def _next_to_examples(training: TrainingSet, signs: Tensor) -> Tensor:
    """For each class (K,), the mean of the sample's `signs` (N,) next to its examples."""
    around = training.main.around(training.examples.main, signs[:, None])[:, 0]
    return training.labels.bincount(around).float() / training.labels.bincount()


def steps_to(examples: Points, sample: Sample) -> Tensor:
    """The mean steps (R,) of a random walk from each node until it meets one of the `examples`, or gives up."""
    walk = sample.graph(NEIGHBOURS).walk
    ends = examples.neighbours[:, 0].numpy()
    steps = earlier = np.zeros(walk.shape[0], np.float32)
    for _ in range(ROUNDS):
        steps, earlier = (1 + MOMENTUM) * (1 + walk @ steps) - MOMENTUM * earlier, steps
        steps[ends] = 0
    return torch.tensor(steps).clamp(min=0)


def _shortage(labels: Tensor, shares: np.ndarray) -> Tensor:
    """How many fewer labels (K,) each class has than its share of the data would draw, in standard errors."""
    counts = labels.bincount().float()
    if counts.median() == counts.max():  # equal counts were chosen, and say nothing of the data
        return torch.zeros_like(counts)
    expected = torch.tensor(shares) * len(labels)
    return ((expected - counts) / (expected + 1).sqrt()).clamp(-MOST_SHORTAGE, MOST_SHORTAGE)


def from_each_class(labels: np.ndarray, most: int) -> np.ndarray:
    """Positions of up to `most` of the `labels`, taking the classes in turn so that a rare one is not left out."""
    order = np.argsort(labels, kind="stable")
    turns = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return order[np.argsort(turns, kind="stable")[:most]]


def groups_of(sample: Sample, nodes: np.ndarray, scores: np.ndarray, labelled_share: float) -> list[np.ndarray]:
    """Positions among n novel items with `scores` (n,), at `nodes` (n,). Largest group and most typical item first."""
    distinct, places = np.unique(nodes, return_inverse=True)
    graph = sample.graph(NEIGHBOURS)
    links = graph.weights[distinct][:, distinct]
    numbers = connected_components(links, directed=False)[1]
    within = links.sum(1)
    cohesion = np.bincount(numbers, within) / np.bincount(numbers, graph.degrees[distinct])
    sizes = np.bincount(numbers[places])
    stands_out = (sizes * labelled_share >= LABELS_MISSED) | (np.bincount(numbers[places], scores) >= FAR_OUT * sizes)
    is_group = (sizes >= SMALLEST_GROUP) & (cohesion >= COHESION) & stands_out
    order = np.argsort(-within[places], kind="stable")
    groups = [order[numbers[places[order]] == each] for each in np.flatnonzero(is_group)]
    return sorted(groups, key=len, reverse=True)
