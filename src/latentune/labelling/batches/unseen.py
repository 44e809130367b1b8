"""Items that are like nothing before. The earlier items show far more of what is known than a few labels do."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.sparse.csgraph import connected_components
from torch import Tensor

from latentune.labelling.novelty import steps_to
from latentune.labelling.spaces import NEIGHBOURS, Sample, nearest_of_many

FEWEST_EARLIER = 20
#: A squared distance below this tells no more, though its log would go on falling.
SAME_SPOT = 1e-4
#: Up to this log of its usual length, a walk to an earlier item is long by chance.
BY_CHANCE = 0.3
#: The log of an item's distance to its closest earlier ones over theirs to each other, from which it counts at all and
#: in full. Lower, and a known class that has become far more common would be novel.
CLOSEST, FARTHER, FAR = 3, 0.1, 0.3


@dataclass(frozen=True, eq=False)
class Unseen:
    """What each node of a graph adds to its items' novelty: `scores` (R,), in the `clusters` (R,) that they form."""

    scores: Tensor
    clusters: np.ndarray

    @staticmethod
    def of(sample: Sample, is_earlier: np.ndarray) -> "Unseen":
        """A node scores if a random walk takes longer than chance to meet an earlier item (N,), and those are far."""
        nodes, neighbours = sample.space.nodes, sample.points.neighbours
        earlier = neighbours[is_earlier, 0].unique()
        delays = torch.zeros(len(nodes))
        if len(earlier) < FEWEST_EARLIER:
            return Unseen(delays, np.arange(len(nodes)))
        steps = steps_to(sample.points[is_earlier], sample)[neighbours].mean(1)
        delays[neighbours[:, 0]] = (((1 + steps) * len(earlier) / len(nodes)).log() - BY_CHANCE).clamp(min=0)
        is_late = (delays > 0).numpy()
        links = sample.graph(NEIGHBOURS).weights * is_late * is_late[:, None]
        clusters = connected_components(links > 0, directed=False)[1]
        return Unseen(delays * ((_outlying(nodes, nodes[earlier]) - FARTHER) / (FAR - FARTHER)).clamp(0, 1), clusters)

    def without(self, labelled: Tensor) -> Tensor:
        """The scores (R,). A cluster with one of the `labelled` nodes (n,) is known now, and is judged as any other."""
        return self.scores * torch.tensor(np.isin(self.clusters, self.clusters[labelled.numpy()], invert=True))


def _outlying(directions: Tensor, earlier: Tensor) -> Tensor:
    """(n,), much as the log of a local outlier factor (Breunig et al., 2000) among the `earlier` directions (m, l)."""
    closest, squares = nearest_of_many(directions, earlier, CLOSEST)
    among_earlier = nearest_of_many(earlier, earlier, CLOSEST + 1)[1][:, 1:]
    own, usual = ((each.mean(1) + SAME_SPOT).log() / 2 for each in (squares, among_earlier))
    return own - usual[closest].mean(1)
