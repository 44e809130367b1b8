"""How common each class is among the items, which a few labels of each do not say."""

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.features import TrainingSet
from latentune.labelling.spaces import ROUNDING

#: Of the items, and of the examples.
MOST_COMPARED = 1000


def class_shares(sizes: dict[str, float], training: TrainingSet) -> Tensor:
    """A guess (K,) that adds up to 1, by distances in which each featuriser counts for its part of the `sizes`."""
    of_items, of_examples = _some_of(len(training.is_unlabelled)), _some_of(len(training.labels))
    items, examples = [], []
    for name, size in sizes.items():
        standardised = training.samples[name].standardised
        items.append(size**0.5 * standardised(training.items.points[name])[of_items])
        examples.append(size**0.5 * standardised(training.examples.points[name])[of_examples])
    members = torch.nn.functional.one_hot(training.labels)[of_examples].float()
    return shares_by_distances(torch.cat(items, 1), torch.cat(examples, 1), members)


def shares_by_distances(items: Tensor, examples: Tensor, members: Tensor) -> Tensor:
    """(K,), among `items` (N, D), from `examples` (n, D) and their one-hot classes, the `members` (n, K).

    It is the product of two signs of a large class. Many items are nearest to one of its examples. And many lie
    nearer to its examples than those do to one another, which also shows a class whose other clusters have no label.
    """
    distances = torch.cdist(items, examples).square()
    # A tie is split. Else the first class would take all the items that nothing tells apart.
    is_nearest = distances <= distances.amin(1, keepdim=True) + ROUNDING
    nearest = (is_nearest / is_nearest.sum(1, keepdim=True)).sum(0) @ members

    counts = members.sum(0)
    to_classmates = (torch.cdist(examples, examples).square() @ members * members).sum(1)
    reach = to_classmates / (members @ counts - 1).clamp(min=1)
    within = (distances <= reach + ROUNDING).sum(0).float() @ members / counts.clamp(min=1)
    has_classmates = counts > 1
    usual = within[has_classmates].mean().nan_to_num()
    return torch.nn.functional.normalize(nearest * (1 + torch.where(has_classmates, within, usual)), p=1, dim=0)


def _some_of(count: int) -> np.ndarray:
    return np.random.default_rng(0).permutation(count)[:MOST_COMPARED]
