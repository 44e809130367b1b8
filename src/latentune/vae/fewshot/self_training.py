"""Self-training: a few times in a run, unlabelled items that clearly belong to a class get it as a pseudo-label."""

from copy import deepcopy

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, one_hot

from latentune.distributions import full_precision
from latentune.distributions.classes import floored_softmax, soft_k_means
from latentune.preprocessing.inputs import Inputs
from latentune.vae.networks import Encoder

#: Each round's time, as a fraction of the run, and the share of the known classes' unlabelled items that it labels.
ROUNDS = ((0.25, 0.55), (0.45, 0.7), (0.65, 0.8))
#: If a smaller share of the unlabelled items is of known classes, most pseudo-labels would be wrong.
FEWEST_KNOWN = 0.5
MOST_COMPARED = 4096
USUAL_CLOSENESS = 0.6  # the share of labelled items that count as close to another
TEACHER_MEMORY = 0.04  # the running average's time constant, as a share of the run
MOST_CANDIDATES = 30_000
TEMPERATURE = 0.025
NEIGHBOURS = 8
CLUSTERING_ROUNDS, VOTING_ROUNDS = 4, 2


class SelfTraining(nn.Module):
    """Pseudo-labels come from a running average of the encoder (a mean teacher), which is far steadier than it.

    Each round starts again from the given labels, so an early mistake can be undone.
    """

    rounds_done: Tensor
    progress: Tensor

    def __init__(self, inputs: Inputs, encoder: Encoder, views: int, known_share: float) -> None:
        super().__init__()
        self.inputs = inputs
        self.views = views
        self.known_share = known_share
        self.teacher = deepcopy(encoder).requires_grad_(False)
        self.register_buffer("rounds_done", torch.tensor(0))
        self.register_buffer("progress", torch.tensor(0.0))

    @torch.no_grad()
    def update(self, encoder: Encoder, progress: float) -> Tensor | None:
        """Moves the teacher towards `encoder`. Returns new labels (N,) when a round is due."""
        if self.rounds_done == len(ROUNDS):
            return None
        weight = min(1.0, (progress - float(self.progress)) / TEACHER_MEMORY)
        self.progress.fill_(progress)
        for average, now in zip(self.teacher.state_dict().values(), encoder.state_dict().values(), strict=True):
            if average.is_floating_point():
                average.lerp_(now, weight)
        return self._next_labels() if progress >= ROUNDS[int(self.rounds_done)][0] else None

    def _next_labels(self) -> Tensor:
        """The given labels, and pseudo-labels for some of the rest."""
        share = self.known_share * ROUNDS[int(self.rounds_done)][1]
        self.rounds_done += 1
        labels = torch.tensor(self.inputs.data.labels)
        unlabelled = (labels < 0).nonzero()[:, 0]
        candidates = unlabelled[torch.randperm(len(unlabelled))[:MOST_CANDIDATES]]
        positions = torch.cat([(labels >= 0).nonzero()[:, 0], candidates])
        self.teacher.eval()
        batches = (self.inputs[chunk] for chunk in positions.split(128))
        means = torch.cat([self.teacher.in_views(batch, self.views).mean for batch in batches])
        given = labels[labels >= 0].to(means.device)
        with full_precision(means):
            labels[candidates] = most_confident(assign(means, given), share).cpu()
        return labels


@torch.no_grad()
def known_share(inputs: Inputs, encoder: Encoder) -> float:
    """Roughly what share of the unlabelled items is of a labelled class, by an `encoder` that has seen no label.

    Such an item lies as close to the labelled items as those lie to one another.
    """
    is_labelled = torch.tensor(inputs.data.labels >= 0)
    shuffled = torch.randperm(len(inputs))
    labelled, unlabelled = (shuffled[is_labelled[shuffled] == wanted][:MOST_COMPARED] for wanted in (True, False))
    with encoder.evaluating():
        means = torch.cat([encoder(inputs[chunk]).mean for chunk in torch.cat([labelled, unlabelled]).split(128)])
    points = normalize(means - means.mean(0))
    cosines = points @ points[: len(labelled)].T
    cosines.diagonal().fill_(-2)
    of_labelled, of_unlabelled = cosines.amax(1).split([len(labelled), len(unlabelled)])
    is_close = of_unlabelled >= of_labelled.quantile(1 - USUAL_CLOSENESS)
    return min(1.0, float(is_close.float().mean()) / USUAL_CLOSENESS)


def assign(means: Tensor, given: Tensor) -> Tensor:
    """Class probabilities (U, K) for the rows of `means` (L + U, d) after the first L, labelled `given` (L,).

    Soft k-means places the classes, and then each item's neighbours vote on it.
    """
    # The centre of all the items would lie inside any class that outnumbers the rest, and scatter its directions.
    points = normalize(means - means[: len(given)].mean(0), dim=1)
    unlabelled = points[len(given) :]
    known = one_hot(given).to(points)

    def closeness_to(memberships: Tensor) -> Tensor:
        return unlabelled @ normalize(memberships.T @ points, dim=1).T / TEMPERATURE

    nowhere = known.new_zeros(len(unlabelled), known.shape[1])
    closeness = closeness_to(soft_k_means(known, nowhere, closeness_to, CLUSTERING_ROUNDS - 1))
    probabilities = floored_softmax(closeness)
    count = min(NEIGHBOURS, len(points))
    neighbours = torch.cat([(chunk @ points.T).topk(count).indices for chunk in unlabelled.split(512)])
    for _ in range(VOTING_ROUNDS):
        voters = torch.cat([known, probabilities])
        votes = torch.cat([voters[chunk].mean(1) for chunk in neighbours.split(512)])  # MPS lacks embedding_bag
        probabilities = floored_softmax(torch.log(votes + 1e-3) + closeness / 2)
    return probabilities


def most_confident(probabilities: Tensor, share: float) -> Tensor:
    """Labels (U,) for the surest `share` of all the items, and -1 for the rest.

    So that every class gains some, the surest of each class are labelled too: a third of that share.
    """
    top = probabilities.topk(2)
    labels, margin = top.indices[:, 0], top.values[:, 0] / top.values[:, 1]
    order = margin.argsort(descending=True, stable=True)
    sure = order.argsort() < share * len(order)
    order = order[labels[order].argsort(stable=True)]
    sizes = labels.bincount()
    rank = torch.empty_like(order)
    rank[order] = torch.arange(len(order), device=order.device) - (sizes.cumsum(0) - sizes)[labels[order]]
    return torch.where(sure | (rank + 1 <= share / 3 * sizes[labels]), labels, -1)
