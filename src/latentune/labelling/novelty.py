"""How unlike every labelled class an item is, and which such items hang together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from latentune.labelling.spaces import NEIGHBOURS, Points, Sample

NOVEL = 1.0
SMALLEST_GROUP = 5


@dataclass(frozen=True, eq=False)
class Novelty:
    """Its fields are tensors, and are all that is saved of it."""

    of_nodes: Tensor  # (R,)

    @staticmethod
    def fit(sample: Sample, examples: Points) -> Novelty:
        distances = torch.cdist(sample.space.nodes, examples.local).amin(1)
        return Novelty(distances / (1.6 * distances.quantile(0.4) + 1e-3))

    def scores(self, points: Points) -> Tensor:
        """(n,). An item is novel from `NOVEL` on."""
        return self.of_nodes[points.neighbours].mean(1)


def groups_of(sample: Sample, nodes: np.ndarray) -> list[np.ndarray]:
    """Positions among n novel items, which lie at `nodes` (n,). Largest group and most typical item first."""
    distinct, places = np.unique(nodes, return_inverse=True)
    links = sample.graph(NEIGHBOURS).weights[distinct][:, distinct]
    numbers = connected_components(links, directed=False)[1][places]
    order = np.argsort(-links.sum(1)[places], kind="stable")
    groups = [order[numbers[order] == each] for each in np.flatnonzero(np.bincount(numbers) >= SMALLEST_GROUP)]
    return sorted(groups, key=len, reverse=True)
