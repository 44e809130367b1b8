"""A second round of scores, from the probabilities that the first gives to all the items."""

from typing import Self

import torch
from torch import Tensor

from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads.stack.kernel_ridge import evenly
from latentune.labelling.heads.stack.scores import MOST_ITEMS, Scorer
from latentune.labelling.spaces import NEIGHBOURS, ROUNDING, Sample, shrunk
from latentune.store.contents import Part

#: Of the `Scorer`'s scores, for the first round's probabilities. No label moves them.
FIRST_WEIGHTS = (-0.6, 1.2, 2.8, 0.0, 0.8, 0.8, 0.4)
#: Wider values are reduced to their principal components, since the cost grows with the cube of the width.
WIDEST = 512
SHRINKAGE = 1 / 3


class Refiner(Part):
    """Reads the `features` that explain the codes best.

    An item is taken for the sum of its codes' directions and of noise. A code's discriminant is then applied to what is
    left once the item's other codes are taken off, so that it does not answer for its look-alikes.
    """

    scorer: Scorer
    features: str
    discriminants: Tensor  # (D, K)
    crosstalk: Tensor  # (K, K): what each code adds to the others' discriminants
    bias: Tensor  # (K,)
    at_nodes: Tensor  # (R, K): the first round's probabilities
    first_weights: tuple[float, ...] = FIRST_WEIGHTS

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        scorer = Scorer.fit(training)
        sample = training.samples[scorer.best_features]
        probabilities = (scorer(training.items) @ torch.tensor(FIRST_WEIGHTS)).sigmoid()
        at_nodes = torch.zeros(len(sample.space.nodes), probabilities.shape[1])
        at_nodes[sample.points.neighbours[:, 0].numpy()] = probabilities
        some = evenly(len(probabilities), MOST_ITEMS)
        values, probabilities = sample.points.values[some], probabilities[some]
        discriminants, crosstalk = _unmixing(values, probabilities - probabilities.mean(0), sample)
        scores = values @ discriminants - probabilities @ crosstalk
        scales = (probabilities.std(0, correction=0) > 10 * ROUNDING) / (scores.std(0, correction=0) + ROUNDING)
        unmixing = (scales * discriminants, scales * crosstalk, -scales * scores.mean(0))
        return cls(scorer, scorer.best_features, *unmixing, at_nodes)

    def __call__(self, features: Features) -> Tensor:
        """(n, K, 9): the scorer's, what the discriminants change in the ridge's ranking, and the neighbours' view."""
        scores, points = self.scorer(features), features.points[self.features]
        probabilities = (scores @ torch.tensor(self.first_weights)).sigmoid()
        unmixed = points.values @ self.discriminants - probabilities @ self.crosstalk + self.bias
        closeness = points.closeness(NEIGHBOURS)[:, 1:, None] + ROUNDING
        around = (closeness * self.at_nodes[points.neighbours[:, 1:]]).sum(1) / (closeness.sum(1) + ROUNDING)
        return torch.cat([scores, torch.stack([unmixed - self.scorer.ranking(scores), (around + 0.01).log()], 2)], 2)


def _unmixing(values: Tensor, centred: Tensor, sample: Sample) -> tuple[Tensor, Tensor]:
    """The discriminants (D, K) and the crosstalk (K, K), from `values` (N, D) and `centred` probabilities (N, K)."""
    axes = sample.principal_axes if values.shape[1] > WIDEST else torch.eye(values.shape[1])
    values = values @ axes
    directions = torch.linalg.solve(centred.T @ centred + torch.eye(centred.shape[1]), centred.T @ values)
    noise = values - centred @ directions
    discriminants = torch.linalg.solve(shrunk(noise.T @ noise / len(noise), SHRINKAGE), directions.T)
    return axes @ discriminants, (directions @ discriminants).fill_diagonal_(0)
