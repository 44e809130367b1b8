"""An episode whose queries have been compared with all its sets, and the usual loss on it."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Scored:
    """K classes with S queries and one set each, under any leading dimensions."""

    logits: Tensor  # (..., K, S, K): query s of class k against the set of each class
    query_means: Tensor  # (..., K, S, d)
    set_means: Tensor  # (..., K, d)

    @property
    def right(self) -> Tensor:
        """Each query against its own class's set: (..., K, S)."""
        return self.logits.diagonal(dim1=-3, dim2=-1).mT

    @property
    def intruders(self) -> Tensor:
        """The logits by set, and then by the class and position of the query: (..., K, K, S)."""
        return self.logits.movedim(-1, -3)

    def same_class(self) -> Tensor:
        return torch.eye(self.logits.shape[-1], dtype=torch.bool, device=self.logits.device)

    def over_other_sets(self, losses: Tensor) -> Tensor:
        """The mean of (..., K, S, K) over the wrong classes."""
        return losses.masked_fill(self.same_class()[:, None], 0).sum(-1) / (losses.shape[-1] - 1)

    def over_intruders(self, losses: Tensor) -> Tensor:
        """The mean of (..., K, S, K, S) over the queries of other classes."""
        return self.over_other_sets(losses.mean(-1))

    def set_gaps(self) -> Tensor:
        """How far each set outscores a query's own: (..., K, S, K)."""
        return self.logits - self.right[..., None]

    def intruder_gaps(self) -> Tensor:
        """How far each query outscores this one, on this one's own set: (..., K, S, K, S)."""
        return self.intruders[..., None, :, :] - self.right[..., None, None]


def cross_entropy(scored: Scored) -> Tensor:
    """Equations 3.13 and 4.7 of the thesis: (..., K, S)."""
    return scored.logits.logsumexp(-1) - scored.right


Term = Callable[[Scored], Tensor]
