"""A prototype of each class's examples, and scoring against it."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from latentune.data.dataset import group_by
from latentune.distributions import Gaussian, barycentre
from latentune.distributions.classes import soft_k_means
from latentune.vae.networks import ComparisonHead

REFINING_ROUNDS = 5
#: A prototype that is saved is the average of at least so many items. That of one item would decode to it.
FEWEST_AVERAGED = 3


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
    def of(head: ComparisonHead, examples: Gaussian, labels: np.ndarray) -> "Prototypes":
        """From `examples` (S, d) with `labels` (S,) that cover 0 to K - 1."""
        kept = [head.summarise(examples[rows]) for rows in group_by(labels, labels.max() + 1)]
        owners = torch.repeat_interleave(torch.tensor([len(summary) for summary in kept]))
        counts = (torch.from_numpy(labels).bincount() / owners.bincount())[owners]
        return Prototypes(Gaussian.cat(kept), owners, counts, len(kept))

    def averaged(self) -> "Prototypes":
        """With one prototype a class, even for a head that keeps every example."""
        if len(self.owners) == self.classes:
            return self
        centres = barycentre(self.gaussians.capped(), one_hot(self.owners).T.to(self.gaussians.mean))
        return Prototypes(centres, torch.arange(self.classes), self.owners.bincount(self.counts).float(), self.classes)

    def to(self, device: torch.device | str) -> "Prototypes":
        return Prototypes(self.gaussians.map(lambda t: t.to(device)), self.owners, self.counts, self.classes)

    def probabilities(self, head: ComparisonHead, queries: Gaussian) -> Tensor:
        """(Q, d) -> (Q, K)."""
        each = head.logits(queries, self.gaussians).softmax(1)
        if len(self.owners) == self.classes:
            return each
        return each @ (self.owners[:, None] == torch.arange(self.classes)).to(each)

    def refined(self, head: ComparisonHead, queries: Gaussian) -> "Prototypes":
        """Soft k-means: each of `queries` (Q, d) pulls on each class as far as it seems to belong."""
        members = Gaussian.cat([self.gaussians, head.summarise(queries[:, None])[:, 0]])
        guessed = self.probabilities(head, queries)
        given = (one_hot(self.owners) * self.counts[:, None]).to(guessed)

        def logits_of(memberships: Tensor) -> Tensor:
            return head.logits(queries, barycentre(members, memberships.T))

        memberships = soft_k_means(given, guessed, logits_of, REFINING_ROUNDS - 1)
        centres = barycentre(members, memberships.T)
        return Prototypes(centres, torch.arange(self.classes), memberships.sum(0).cpu(), self.classes)


def topped_up(head: ComparisonHead, posteriors: Gaussian, labels: np.ndarray) -> list[np.ndarray] | None:
    """The positions of each class's examples among `posteriors` (N, d), with `labels` (N,) of -1 for the unlabelled.

    A class with too few gets the nearest unlabelled items, or else the nearest of the classes that have plenty.
    None if a single example would still stand alone.
    """
    members = group_by(labels, labels.max() + 1)
    spare = np.flatnonzero(labels < 0)
    if len(spare) < FEWEST_AVERAGED:
        spare = np.concatenate([spare, *(own for own in members if len(own) > FEWEST_AVERAGED)])
    for label, own in enumerate(members):
        if len(own) < FEWEST_AVERAGED and len(spare):
            likeness = head.likeness(posteriors[spare], head.summarise(posteriors[own]))
            nearest = likeness.argsort(descending=True, stable=True)[: FEWEST_AVERAGED - len(own)]
            members[label] = np.append(own, spare[nearest.cpu().numpy()])
    return members if min(map(len, members)) > 1 else None
