"""What a model keeps of each class's examples, and scoring against it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from latentune.data.dataset import group_by
from latentune.distributions import Gaussian, barycentre
from latentune.distributions.clustering import soft_k_means
from latentune.vae.networks.head import ComparisonHead

REFINING_ROUNDS = 5


@dataclass(frozen=True, eq=False)
class Prototypes:
    """`gaussians` (P, d), the class that `owners` (P,) gives each, and how many examples each `counts` (P,).

    Most heads keep one a class.
    """

    gaussians: Gaussian
    owners: Tensor
    counts: Tensor
    classes: int

    @staticmethod
    def of(head: ComparisonHead, examples: Gaussian, labels: np.ndarray) -> Prototypes:
        """From `examples` (S, d) with `labels` (S,) that cover 0 to K - 1."""
        kept = [head.summarise(examples[rows]) for rows in group_by(labels, labels.max() + 1)]
        owners = torch.repeat_interleave(torch.tensor([len(summary) for summary in kept]))
        counts = (torch.from_numpy(labels).bincount() / owners.bincount())[owners]
        return Prototypes(Gaussian.cat(kept), owners, counts, len(kept))

    def to(self, device: torch.device | str) -> Prototypes:
        return Prototypes(self.gaussians.map(lambda t: t.to(device)), self.owners, self.counts, self.classes)

    def probabilities(self, head: ComparisonHead, queries: Gaussian) -> Tensor:
        """(Q, d) -> (Q, K)."""
        each = head.logits(queries, self.gaussians).softmax(1)
        if len(self.owners) == self.classes:
            return each
        return each @ (self.owners[:, None] == torch.arange(self.classes)).to(each)

    def refined(self, head: ComparisonHead, queries: Gaussian) -> Prototypes:
        """Soft k-means: each of `queries` (Q, d) pulls on each class as far as it seems to belong."""
        members = Gaussian.cat([self.gaussians, head.summarise(queries[:, None])[:, 0]])
        guessed = self.probabilities(head, queries)
        given = (one_hot(self.owners) * self.counts[:, None]).to(guessed)

        def logits_of(memberships: Tensor) -> Tensor:
            return head.logits(queries, barycentre(members, memberships.T))

        memberships = soft_k_means(given, guessed, logits_of, REFINING_ROUNDS - 1)
        centres = barycentre(members, memberships.T)
        return Prototypes(centres, torch.arange(self.classes), memberships.sum(0).cpu(), self.classes)
