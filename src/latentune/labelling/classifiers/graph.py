"""Classifiers that follow the graph of neighbours. An item takes the scores of the nodes around it."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.classifiers.base import Classifier, Evidence
from latentune.labelling.spaces import CLOSE_NEIGHBOURS, NEIGHBOURS, ROUNDING, Points

SHARPNESS = 3
SMOOTHING_ROUNDS = 2


@dataclass(frozen=True, eq=False)
class OnGraph(Classifier):
    scores: Tensor  # (R, K)

    neighbours: ClassVar[int] = NEIGHBOURS

    @classmethod
    def _around(cls, points: Points) -> tuple[Tensor, Tensor]:
        """The nodes around each item, and its share in each: both (n, k)."""
        closeness = points.closeness(cls.neighbours)
        return points.neighbours[:, : cls.neighbours + 1], closeness / closeness.sum(1, keepdim=True)

    def scores_of(self, points: Points) -> Tensor:
        """(n, K)."""
        nodes, shares = self._around(points)
        return (shares[:, None] @ torch.nn.functional.embedding(nodes, self.scores))[:, 0]


class Propagation(OnGraph):
    """Poisson learning (Calder et al., 2020), which unlike label spreading holds up with very few labels."""

    is_guesser = True
    rounds: ClassVar[int] = 12
    momentum: ClassVar[float] = 0.75  # a round reaches as far as 1 / (1 - momentum) plain ones would

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        graph = evidence.sample.graph(cls.neighbours)
        charges = evidence.one_hot / evidence.one_hot.sum(0).sqrt()
        charges = charges - charges.mean(0)
        nodes, shares = cls._around(evidence.examples)
        sources = torch.zeros(len(graph.degrees), charges.shape[1])
        sources.index_add_(0, nodes.flatten(), (shares[..., None] * charges[:, None]).flatten(0, 1))
        inflow = sources.numpy() / graph.degrees[:, None]
        scores = earlier = np.zeros_like(inflow)
        for _ in range(cls.rounds):
            scores, earlier = (1 + cls.momentum) * (graph.walk @ scores) - cls.momentum * earlier + inflow, scores
        return cls(torch.tensor(SHARPNESS * scores / (scores.std() + ROUNDING)))

    def predict_proba(self, points: Points) -> Tensor:
        return self.scores_of(points).softmax(1)


class FarPropagation(Propagation):
    """Clouds need a wide graph. A thin curve, such as a turning object, needs many short steps."""

    neighbours = CLOSE_NEIGHBOURS
    rounds = 40
    momentum = 0.875


class Smoothing(OnGraph):
    """The others' guesses, averaged over each neighbourhood."""

    @classmethod
    def fit(cls, evidence: Evidence) -> Self:
        assert evidence.guesses is not None
        walk = evidence.sample.graph(cls.neighbours).walk
        scores = np.zeros((walk.shape[0], evidence.guesses.shape[1]), np.float32)
        scores[evidence.sample.points.neighbours[:, 0]] = evidence.guesses
        for _ in range(SMOOTHING_ROUNDS):
            scores = walk @ scores
        return cls(torch.tensor(scores))

    def predict_proba(self, points: Points) -> Tensor:
        return torch.nn.functional.normalize(self.scores_of(points) + ROUNDING, p=1)
