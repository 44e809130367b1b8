"""Semi-supervised soft k-means, with the caller's own measure of similarity."""

from collections.abc import Callable

import torch
from torch import Tensor


def soft_k_means(given: Tensor, guessed: Tensor, logits_of: Callable[[Tensor], Tensor], rounds: int) -> Tensor:
    """How far L labelled items and then U others belong to each class, after `rounds`: (L + U, K).

    The `given` memberships (L, K) stay, and the `guessed` ones (U, K) move. `logits_of` places the classes by all
    the memberships, and scores the U items against them.
    """
    memberships = torch.cat([given, guessed])
    for _ in range(rounds):
        memberships = torch.cat([given, floored_softmax(logits_of(memberships))])
    return memberships


def floored_softmax(logits: Tensor) -> Tensor:
    """Softmax over the classes of (n, K), with a floor, since processors are very slow at subnormal floats."""
    return (logits - logits.amax(1, keepdim=True)).clamp(min=-40).softmax(1)
