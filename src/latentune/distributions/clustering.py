"""Soft k-means, in whatever geometry the caller has."""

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
    """Over the classes of (n, K). The floor is there since processors are very slow at the tiniest floats."""
    return (logits - logits.amax(1, keepdim=True)).clamp(min=-40).softmax(1)
