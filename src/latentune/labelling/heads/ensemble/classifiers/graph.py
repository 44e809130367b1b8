"""Classifiers that follow the graph of neighbours. An item takes the scores of the nodes around it."""

from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from latentune.distributions.classes import softmax
from latentune.labelling.heads.ensemble.classifiers import Classifier
from latentune.labelling.spaces import CLOSE_NEIGHBOURS, NEIGHBOURS, ROUNDING, Evidence, Graph, Points

INVERSE_TEMPERATURE = 3
SMOOTHING_ROUNDS = 2
#: Up to so many examples, in all and for a class, each is spread on its own, which every fold and update then reuses.
MOST_SINGLY, MOST_SINGLY_A_CLASS = 400, 10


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
        if len(charges) <= min(MOST_SINGLY, MOST_SINGLY_A_CLASS * charges.shape[1]):
            scores = cls._responses(graph, nodes, shares).T @ charges.numpy()
        else:
            scores = cls._spread(graph, nodes, shares, charges)
        return cls(torch.tensor(INVERSE_TEMPERATURE * scores / (scores.std() + ROUNDING)), cls.width)

    @classmethod
    def _responses(cls, graph: Graph, nodes: Tensor, shares: Tensor) -> np.ndarray:
        """(n, R): the spread of a unit charge on each example. Any other is a weighted sum of those."""
        pairs = zip(nodes.numpy(), shares.numpy(), strict=True)
        keys = [(cls.rounds, cls.momentum, own.tobytes(), parts.tobytes()) for own, parts in pairs]
        known = graph.responses if len(graph.responses) <= 2 * MOST_SINGLY else {}
        if new := [place for place, key in enumerate(keys) if key not in known]:
            spread = cls._spread(graph, nodes[new], shares[new], torch.eye(len(new))).T.copy()
            known = graph.responses = known | {keys[place]: each for place, each in zip(new, spread, strict=True)}
        return np.stack([known[key] for key in keys])

    @classmethod
    def _spread(cls, graph: Graph, nodes: Tensor, shares: Tensor, charges: Tensor) -> np.ndarray:
        """(R, K), from the `charges` (n, K) of examples that have these `shares` (n, k) in these `nodes` (n, k)."""
        sources = torch.zeros(len(graph.degrees), charges.shape[1])
        sources.index_add_(0, nodes.flatten(), (shares[..., None] * charges[:, None]).flatten(0, 1))
        inflow = sources.numpy() / graph.degrees[:, None]
        scores = earlier = np.zeros_like(inflow)
        for _ in range(cls.rounds):
            scores, earlier = (1 + cls.momentum) * (graph.walk @ scores) - cls.momentum * earlier + inflow, scores
        return scores

    def predict_proba(self, points: Points) -> Tensor:
        return softmax(self.scores_of(points))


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
