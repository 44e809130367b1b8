"""Classifiers that follow the graph of neighbours. An item takes the scores of the nodes around it."""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.heads.ensemble.classifiers import Classifier
from latentune.labelling.spaces import CLOSE_NEIGHBOURS, NEIGHBOURS, ROUNDING, Evidence, Points

INVERSE_TEMPERATURE = 3
SMOOTHING_ROUNDS = 2


class OnGraph(Classifier):
    scores: Tensor  # (R, K)
    neighbours: int

    def scores_of(self, points: Points) -> Tensor:
        """(n, K)."""
        nodes, shares = _around(points, self.neighbours)
        return (shares[:, None] @ torch.nn.functional.embedding(nodes, self.scores))[:, 0]


class Propagation(OnGraph):
    """Poisson learning (Calder et al., 2020), which unlike label spreading holds up with very few labels."""

    goes_first = True
    width: ClassVar[int] = NEIGHBOURS
    rounds: ClassVar[int] = 12
    momentum: ClassVar[float] = 0.75  # a round reaches as far as 1 / (1 - momentum) plain ones would

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        graph = evidence.sample.graph(cls.width)
        charges = evidence.one_hot / evidence.one_hot.sum(0).sqrt()
        charges = charges - charges.mean(0)
        nodes, shares = _around(evidence.examples, cls.width)
        sources = torch.zeros(len(graph.degrees), charges.shape[1])
        sources.index_add_(0, nodes.flatten(), (shares[..., None] * charges[:, None]).flatten(0, 1))
        inflow = sources.numpy() / graph.degrees[:, None]
        scores = earlier = np.zeros_like(inflow)
        for _ in range(cls.rounds):
            scores, earlier = (1 + cls.momentum) * (graph.walk @ scores) - cls.momentum * earlier + inflow, scores
        return cls(torch.tensor(INVERSE_TEMPERATURE * scores / (scores.std() + ROUNDING)), cls.width)

    def predict_proba(self, points: Points) -> Tensor:
        return self.scores_of(points).softmax(1)


class LongRangePropagation(Propagation):
    """Clouds need a wide graph. A thin curve, such as a turning object, needs many short steps."""

    width = CLOSE_NEIGHBOURS
    rounds = 40
    momentum = 0.875


class Smoothing(OnGraph):
    """The others' pseudo-labels, averaged over each neighbourhood."""

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        assert evidence.pseudo_labels is not None
        walk = evidence.sample.graph(NEIGHBOURS).walk
        scores = np.zeros((walk.shape[0], evidence.pseudo_labels.shape[1]), np.float32)
        scores[evidence.sample.points.neighbours[:, 0]] = evidence.pseudo_labels
        for _ in range(SMOOTHING_ROUNDS):
            scores = walk @ scores
        return cls(torch.tensor(scores), NEIGHBOURS)

    def predict_proba(self, points: Points) -> Tensor:
        return torch.nn.functional.normalize(self.scores_of(points) + ROUNDING, p=1)


def _around(points: Points, count: int) -> tuple[Tensor, Tensor]:
    """The nearest node to each item and `count` more, and the item's share in each: both (n, k)."""
    closeness = points.closeness(count)
    return points.neighbours[:, : count + 1], closeness / closeness.sum(1, keepdim=True)
