"""Analysis of variance, a column at a time. `values` are (n, D), and `labels` (n,) cover every class."""

import torch
from torch import Tensor

#: A column tells K classes apart when at most this share of its variance, over √K, lies within them.
DISCRIMINATIVE = 0.5
TINY = 1e-6


def discriminative(values: Tensor, labels: Tensor, within_share: float = DISCRIMINATIVE) -> Tensor:
    """Which values tell the classes apart on their own: (D,)."""
    classes = int(labels.max()) + 1
    if len(values) - classes < 2:
        return torch.zeros(values.shape[1], dtype=torch.bool)
    within = sums_of_squares(values, labels)[1] / (len(values) - classes)
    whole = values.var(0)
    return (within < within_share / classes**0.5 * whole) & (whole > TINY)


def sums_of_squares(values: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Between the classes and within them, each (D,)."""
    sizes = labels.bincount().to(values)
    means = values.new_zeros(len(sizes), values.shape[1]).index_add_(0, labels, values) / sizes[:, None]
    return sizes @ (means - values.mean(0)).square(), (values - means[labels]).square().sum(0)
