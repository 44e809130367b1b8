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
#: The prototype of a single example would decode to it, so it is averaged with up to so many other items.
MOST_BORROWED = 2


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

    A class of one example, or of copies of it, also gets the nearest unlabelled items that are predicted to be of it.
    None if such a class has none.
    """
    members = group_by(labels, labels.max() + 1)
    labelled = np.flatnonzero(labels >= 0)
    prototypes = Prototypes.of(head, posteriors[labelled], labels[labelled]).averaged()
    predicted = prototypes.probabilities(head, posteriors).argmax(1).cpu().numpy()
    for label, own in enumerate(members):
        if not _are_copies(posteriors[own], posteriors[own[0]]).all():
            continue
        spare = np.flatnonzero((labels < 0) & (predicted == label) & ~_are_copies(posteriors, posteriors[own[0]]))
        if not len(spare):
            return None
        likeness = head.likeness(posteriors[spare], head.summarise(posteriors[own]))
        nearest = spare[likeness.argsort(descending=True, stable=True)[:MOST_BORROWED].cpu().numpy()]
        members[label] = np.append(own[0], nearest)
    return members


def _are_copies(posteriors: Gaussian, one: Gaussian) -> np.ndarray:
    """(n,). A network may round two copies of an item differently."""
    return torch.isclose(posteriors.mean, one.mean, atol=1e-5).all(1).cpu().numpy()
