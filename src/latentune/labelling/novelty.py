"""How unlike every labelled class an item is, and which such items hang together."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from latentune.labelling.accuracy import held_out_weights
from latentune.labelling.classifiers import Evidence
from latentune.labelling.lesson import Lesson
from latentune.labelling.recipes import LEARNED
from latentune.labelling.spaces import NEIGHBOURS, Placed, Points, Sample, main_space, taken

#: An item is novel from this score on. Lower finds more of an unseen class, and more items of the known ones.
NOVEL = 1.35
#: What the other signs count for, beside the log of the steps that a walk takes in each of two spaces.
DISTANCE, DOUBT, SHORTAGE, BEYOND = 1.2, 0.6, 0.6, 2.0
#: Of a column that the labels show to be noise. Higher lets more noise in, but an unseen class may differ only there.
LEAST_SCALE = 0.3
#: In the usual value's deviations. Narrower, and a value that the sample hardly ever showed would make an item novel.
LEAST_EXTENT = 3.0
#: A distance or a doubt below this tells no more, though its log would go on falling.
FLOOR = 0.03
#: In standard errors. More would count labels that were chosen unevenly as a sign of an unseen class.
MOST_SHORTAGE = 2.0
#: A round follows a walk for about (1 + momentum) / (1 - momentum) steps. Longer walks find larger classes.
ROUNDS, MOMENTUM = 32, 0.75
#: More examples to measure from follow many labels more closely. Each is saved, and compared with every item.
MOST_CENTRES = 768
FEWEST_HELD_OUT = 4
#: The items next to a class's examples score at most this, on average. Else a large class with one label stays novel.
NEXT_TO_EXAMPLES = -0.75
#: A group has so many items, and this share of their links stays within it. Lower, and fringes pass for classes.
SMALLEST_GROUP, COHESION = 5, 0.75
#: It is also large enough to have drawn so many random labels, or has this mean score. Known classes have clusters too.
LABELS_MISSED, FAR_OUT = 1.5, 2.5


@dataclass(frozen=True, eq=False)
class Novelty:
    """Adds up five signs, since each fails on other data. Its fields are tensors, and are all that is saved of it.

    A random walk from the item takes long to reach a label, so a whole cluster without one stands out. The nearest
    example is far off. The committee is in doubt. The class that takes the item in has too few labels for its size.
    And a later item has a value beyond any in the sample.
    """

    steps: Tensor  # (R,), from each node of the main space
    learned_steps: Tensor  # (R',)
    scales: Tensor  # (D,)
    centres: Tensor  # (m, D), scaled
    extents: Tensor  # (D,)
    offsets: Tensor  # (K,), for the items of each class
    usual: Tensor  # (): the mean sum of the signs for an item of a known class
    spread: Tensor  # ()

    @staticmethod
    def fit(lesson: Lesson, of_sample: Tensor, of_examples: Tensor, shares: np.ndarray) -> Novelty:
        """From the probabilities (N, K) and (n, K), the latter out of fold, and the classes' `shares` (K,)."""
        shortage = SHORTAGE * _shortage(lesson.labels, shares)
        novelty = _unscaled(lesson, np.arange(len(lesson.labels)), shortage)
        signs = novelty.scores({name: each.points for name, each in lesson.samples.items()}, of_sample)
        # The lesson's own folds leave out the labels that the model was trained on, which serve well enough here.
        folds = lesson.every_fold
        if sum(map(len, folds)) < FEWEST_HELD_OUT:
            known = signs
            weights = torch.full_like(known, 1 / len(known))
        else:
            known = torch.cat([_while_hidden(lesson, fold, of_examples[fold], shortage) for fold in folds])
            weights = torch.tensor(held_out_weights(lesson.labels[np.concatenate(folds)].numpy(), shares)).float()
        usual = weights @ known
        variance = weights @ (known - usual).square()
        spread = ((variance + 1) / 2).sqrt()  # few labels can agree by luck
        excess = _next_to_examples(lesson, signs) - usual - NEXT_TO_EXAMPLES * spread
        return replace(novelty, offsets=shortage - excess.clamp(min=0), usual=usual, spread=spread)

    def scores(self, items: Placed, probabilities: Tensor) -> Tensor:
        """(n,), in deviations above an item of a known class, from the items' `probabilities` (n, K)."""
        points = items[main_space(items)]
        distances = torch.cdist(points.values * self.scales, self.centres).amin(1)
        signs = (
            self.steps[points.neighbours].mean(1).log1p()
            + self.learned_steps[items[LEARNED].neighbours].mean(1).log1p()
            + DISTANCE * (distances + FLOOR).log()
            + DOUBT * (1 - probabilities.amax(1) + FLOOR).log()
            + probabilities @ self.offsets
            + BEYOND * (points.values.abs() / self.extents).amax(1).clamp(min=1).log()
        )
        return torch.where(points.is_blank, 0.0, (signs - self.usual) / self.spread)


def _unscaled(lesson: Lesson, shown: np.ndarray, shortage: Tensor) -> Novelty:
    """On the examples at `shown`."""
    main = main_space(lesson.samples)
    examples = taken(lesson.examples, shown)
    labels = lesson.labels[shown]
    steps = {name: _steps_to(examples[name], lesson.samples[name]) for name in {main, LEARNED}}
    scales = Evidence(examples[main], labels, lesson.samples[main]).scales
    scales = scales.clamp(min=LEAST_SCALE) / (2 * len(scales)) ** 0.5  # two items are then usually 1 apart
    centres = examples[main].values[_from_each_class(labels.numpy(), MOST_CENTRES)] * scales
    extents = lesson.samples[main].extents.clamp(min=LEAST_EXTENT)
    return Novelty(
        steps[main], steps[LEARNED], scales, centres, extents, shortage, torch.tensor(0.0), torch.tensor(1.0)
    )


def _while_hidden(lesson: Lesson, fold: np.ndarray, probabilities: Tensor, shortage: Tensor) -> Tensor:
    shown = np.setdiff1d(np.arange(len(lesson.labels)), fold)
    return _unscaled(lesson, shown, shortage).scores(taken(lesson.examples, fold), probabilities)


def _next_to_examples(lesson: Lesson, signs: Tensor) -> Tensor:
    """For each class (K,), the mean of the sample's `signs` (N,) next to its examples."""
    main = main_space(lesson.samples)
    around = lesson.samples[main].around(lesson.examples[main], signs[:, None])[:, 0]
    return lesson.labels.bincount(around).float() / lesson.labels.bincount()


def _steps_to(examples: Points, sample: Sample) -> Tensor:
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


def _from_each_class(labels: np.ndarray, most: int) -> np.ndarray:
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
