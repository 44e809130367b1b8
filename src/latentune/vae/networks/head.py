"""How a model scores a query against a set of examples."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian, barycentre, pairwise
from latentune.vae.config import HeadConfig, HeadKind


class ComparisonHead(nn.Module):
    """Compares a query with the set's barycentre (thesis 4.2). Other few-shot methods' heads change parts of it.

    In place of d latents, each method also takes the posteriors of several views (flips) of an item, side by side.
    """

    kind: ClassVar[HeadKind] = "barycentre"

    def __init__(self, config: HeadConfig, latents: int) -> None:
        super().__init__()
        self.config, self.latents = config, latents
        self.log_temperature = nn.Parameter(torch.zeros(()))

    def summarise(self, sets: Gaussian) -> Gaussian:
        """What is kept of each set: (..., S, d) -> (..., P, d)."""
        return barycentre(sets.capped())[..., None, :]

    def compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        """Similarity before the temperature, averaged over the views: (..., Q, d), (..., R, d) -> (..., Q, R)."""
        each = list(map(self._compare, self._views(queries), self._views(prototypes)))
        return torch.stack(each).mean(0) if len(each) > 1 else each[0]

    def _views(self, posteriors: Gaussian) -> list[Gaussian]:
        posteriors = posteriors.capped()
        return [posteriors[..., at : at + self.latents] for at in range(0, posteriors.shape[-1], self.latents)]

    def _compare(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        if self.config.similarity == "bc":
            # BC itself underflows; its d-th root ranks alike and keeps a gradient.
            return (pairwise("logbc", queries, prototypes) / queries.shape[-1]).exp()
        return pairwise(self.config.similarity, queries, prototypes)

    def logits(self, queries: Gaussian, prototypes: Gaussian) -> Tensor:
        return self.compare(queries, prototypes) * (-self.log_temperature).exp()

    def likeness(self, queries: Gaussian, kept: Gaussian) -> Tensor:
        """The similarity of each query to one set's summary, in the units of `compare`: (Q, d), (P, d) -> (Q,)."""
        return self.logits(queries, kept).logsumexp(-1) * self.log_temperature.exp()

    def forward(self, queries: Gaussian, sets: Gaussian) -> Tensor:
        """Logits of each query for each set: (..., Q, d), (..., K, S, d) -> (..., Q, K)."""
        prototypes = self.summarise(sets)
        logits = self.logits(queries, prototypes.map(lambda t: t.flatten(-3, -2)))
        return logits.unflatten(-1, prototypes.shape[-3:-1]).logsumexp(-1)
