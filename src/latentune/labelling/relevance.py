"""How relevant single columns are, by a few labels. `values` are (n, D), and `labels` (n,) cover every class."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from latentune.distributions.classes import TINY, sums_of_squares
from latentune.labelling.spaces import Points, Sample

#: A column's spread within classes starts from that of the whole data, as if so many labels had shown it.
PRIOR_LABELS = 4
#: A column leaks the target when, alone, it gets this balanced accuracy.
LEAKING = 0.95
MOST_LEAKS = 2
FEWEST_JUDGED, MOST_COMPARED = 3, 1000


@dataclass(eq=False)
class Evidence:
    """In one space: n `examples` whose `labels` (n,) cover every class, and the `sample` of N items around them.

    `pseudo_labels` (N, K) are other classifiers' probabilities for the sample.
    """

    examples: Points
    labels: Tensor
    sample: Sample
    pseudo_labels: Tensor | None = None

    @cached_property
    def one_hot(self) -> Tensor:
        """(n, K)."""
        return torch.nn.functional.one_hot(self.labels).float()

    @cached_property
    def column_weights(self) -> Tensor:
        """(C,)."""
        return column_weights(self.examples.values, self.labels, self.sample.columns, self.sample.variances)

    @cached_property
    def scales(self) -> Tensor:
        """(D,), which stretch the values that tell the classes apart and shrink the rest."""
        return self.column_weights[self.sample.columns].sqrt()


def column_weights(values: Tensor, labels: Tensor, columns: Tensor, variances: Tensor) -> Tensor:
    """For each of C columns a cautious F statistic (C,), scaled so that weighting keeps the total variance.

    `columns` (D,) numbers the column of each value, and `variances` (D,) are those of the whole data.
    """
    between, within, whole = (columns.bincount(each) for each in (*sums_of_squares(values, labels), variances))
    whole = whole + TINY
    classes = int(labels.max()) + 1
    ratios = (between + whole) / (within + PRIOR_LABELS * whole) / classes
    return (ratios * whole.sum() / (ratios @ whole)).float()


def leaking_columns(values: Tensor, labels: Tensor, columns: Tensor, weights: Tensor) -> list[int]:
    """Target leakage: the one or two columns by which alone nearly every example's nearest other is of its class.

    Where more columns do that, the classes are just far apart. Only those with the highest `weights` (C,) are tried.
    """
    values, labels = values[:MOST_COMPARED], labels[:MOST_COMPARED]
    counts = labels.bincount()
    is_judged = counts >= FEWEST_JUDGED
    # Being nearest is often mutual, so only about half of the examples are independent trials.
    by_chance = ((counts - 1) / len(labels))[is_judged].pow(counts[is_judged] / 2).prod()
    if is_judged.sum() < 2 or by_chance * len(weights) > 0.05 or len(weights) <= MOST_LEAKS:
        return []
    found = []
    for column in weights.topk(MOST_LEAKS + 1).indices.tolist():
        own = values[:, columns == column]
        nearest = torch.cdist(own, own, p=1).fill_diagonal_(torch.inf).argmin(1)
        recalls = labels.bincount((labels[nearest] == labels).float()) / counts
        if recalls[is_judged].mean() >= LEAKING:
            found.append(column)
    return found if len(found) <= MOST_LEAKS else []
