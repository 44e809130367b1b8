"""Statistics of classes: analysis of variance, a column at a time, and semi-supervised soft k-means.

`values` are (n, D), and `labels` (n,) cover every class.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from latentune.machine import LOWEST_EXPONENT

#: A column tells K classes apart when at most this share of its variance, over √K, lies within them.
DISCRIMINATIVE = 0.5
#: Nothing that is saved by default averages fewer distinct items.
FEWEST_AVERAGED = 10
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


def soft_k_means(given: Tensor, guessed: Tensor, logits_of: Callable[[Tensor], Tensor], rounds: int) -> Tensor:
    """How far L labelled items and then U others belong to each class, after `rounds`: (L + U, K).

    The `given` memberships (L, K) stay, and the `guessed` ones (U, K) move. `logits_of` places the classes by all
    the memberships, and scores the U items against them.
    """
    memberships = torch.cat([given, guessed])
    for _ in range(rounds):
        memberships = torch.cat([given, floored_softmax(logits_of(memberships))])
    return memberships


def softmax(logits: Tensor) -> Tensor:
    """Over the classes of (n, K). With under 16 of them, torch is several times slower along the last dimension.

    Along the first, it rounds the last few items differently. In float64, an item's place then changes no digit.
    """
    return logits.T.double().softmax(0).T.to(logits.dtype)


def floored_softmax(logits: Tensor) -> Tensor:
    """Softmax over the classes of (n, K), with a floor."""
    return (logits - logits.amax(1, keepdim=True)).clamp(min=LOWEST_EXPONENT).softmax(1)
