"""The discriminative losses, with the thesis's equation numbers.

Each takes an episode compared all against all, and gives one loss a query: (..., K, S).
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import softplus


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
        """(..., K, K, S): the set of class k against query s of each class."""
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


def _squared_distances(scored: Scored, others: Tensor) -> Tensor:
    """The margin Δ from each query to `others` (..., M, d), without gradient: (..., K, S, M)."""
    queries = scored.query_means.detach()
    return torch.cdist(queries.flatten(-3, -2), others.detach()).square().unflatten(-2, queries.shape[-3:-1])


def query_margin(scored: Scored) -> Tensor:
    """3.5."""
    gaps = scored.intruder_gaps()
    margins = _squared_distances(scored, scored.query_means.flatten(-3, -2)).reshape(gaps.shape)
    return scored.over_intruders((gaps + margins).relu())


def set_margin(scored: Scored) -> Tensor:
    """3.7."""
    return scored.over_other_sets((scored.set_gaps() + _squared_distances(scored, scored.set_means)).relu())


def query_binary(scored: Scored) -> Tensor:
    """3.9."""
    return scored.over_intruders(softplus(scored.intruder_gaps()))


def set_binary(scored: Scored) -> Tensor:
    """3.10."""
    return scored.over_other_sets(softplus(scored.set_gaps()))


def query_multiway(scored: Scored) -> Tensor:
    """3.12."""
    rivals = scored.intruders.masked_fill(scored.same_class()[..., None], -torch.inf).logsumexp(-2)
    return softplus(rivals[..., None, :] - scored.right[..., None]).mean(-1)


def cross_entropy(scored: Scored) -> Tensor:
    """3.13 and 4.7."""
    return scored.logits.logsumexp(-1) - scored.right


Term = Callable[[Scored], Tensor]

#: The LRN's losses, whose terms are averaged. A second term is the classification term of thesis 3.4.1.
LRN_LOSSES: dict[str, tuple[Term, ...]] = {
    "margin": (query_margin,),
    "margin2": (query_margin, set_margin),
    "binary": (query_binary, set_binary),
    "multiway": (query_multiway, cross_entropy),
}
