"""What a model keeps of each class's examples, and scoring against it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from latentune.data.dataset import group_by
from latentune.distributions import Gaussian, barycentre
from latentune.models.heads import BarycentreHead

REFINING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Prototypes:
    """`gaussians` (P, d), the class that `owners` (P,) gives each, and how many examples each `counts` (P,).

    Most heads keep one a class.
    """

    gaussians: Gaussian
    owners: Tensor
    counts: Tensor

    @staticmethod
    def of(head: BarycentreHead, examples: Gaussian, labels: np.ndarray) -> Prototypes:
        """From `examples` (S, d) with `labels` (S,) that cover 0 to K - 1."""
        kept = [head.summarise(examples[rows]) for rows in group_by(labels, labels.max() + 1)]
        owners = torch.repeat_interleave(torch.tensor([len(summary) for summary in kept]))
        return Prototypes(Gaussian.cat(kept), owners, (torch.from_numpy(labels).bincount() / owners.bincount())[owners])

    def to(self, device: torch.device | str) -> Prototypes:
        return Prototypes(self.gaussians.map(lambda t: t.to(device)), self.owners, self.counts)

    def logits(self, head: BarycentreHead, queries: Gaussian) -> Tensor:
        """(Q, d) -> (Q, K)."""
        logits = head.logits(queries, self.gaussians)
        sizes = self.owners.bincount().tolist()
        if max(sizes) == 1:
            return logits
        return torch.stack([part.logsumexp(1) for part in logits.split(sizes, 1)], 1)

    def refined_logits(self, head: BarycentreHead, queries: Gaussian) -> Tensor:
        """Soft k-means: each query pulls on each class as far as it seems to belong. (Q, d) -> (Q, K)."""
        logits = self.logits(head, queries)
        members = Gaussian.cat([self.gaussians, head.summarise(queries[:, None])[:, 0]])
        given = (torch.nn.functional.one_hot(self.owners).T * self.counts).to(logits)
        for _ in range(REFINING_ROUNDS):
            logits = head.logits(queries, barycentre(members, torch.cat([given, logits.softmax(1).T], 1)))
        return logits
