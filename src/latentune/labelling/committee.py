"""Fitted classifiers that answer together. This is all that a later item needs, and all that is saved."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Any

import torch
from torch import Tensor

from latentune.labelling.classifiers import CLASSIFIERS, Classifier
from latentune.labelling.novelty import Novelty
from latentune.labelling.recipes import Member
from latentune.labelling.spaces import Placed, Space

#: Shared among the classes and added to a member's probabilities, so that no member has a veto.
DOUBT = 0.04


@dataclass(frozen=True, eq=False)
class Committee:
    """The logits are a weighted sum of M members' log probabilities, plus a bias for the K classes' shares."""

    spaces: dict[str, Space]
    members: dict[Member, Classifier]
    weights: Tensor  # (M,)
    bias: Tensor  # (K,)
    out_of_fold: Tensor  # (h, K): the probabilities of h held-out examples, each with its label hidden
    novelty: Novelty

    def place(self, descriptions: dict[str, Tensor]) -> Placed:
        """From n items' values (n, D) in each space."""
        return {name: space.place(descriptions[name]) for name, space in self.spaces.items()}

    def predict_proba(self, items: Placed) -> Tensor:
        """(n, K)."""
        return pooled(opinions(self.members, items) @ self.weights + self.bias, items)

    def tensors(self) -> dict[str, Tensor]:
        parts: dict[str, Any] = self.spaces | {str(member): classifier for member, classifier in self.members.items()}
        parts |= {"novelty": self.novelty}
        inner = {f"{name}.{field}": tensor for name, part in parts.items() for field, tensor in vars(part).items()}
        return inner | {"weights": self.weights, "bias": self.bias, "out_of_fold": self.out_of_fold}

    @staticmethod
    def from_tensors(members: Iterable[Member], tensors: dict[str, Tensor]) -> Committee:
        def part(kind: type, name: object) -> Any:
            return kind(*(tensors[f"{name}.{field.name}"] for field in fields(kind)))

        classifiers = {member: part(CLASSIFIERS[member.classifier], member) for member in members}
        spaces = {member.space: part(Space, member.space) for member in classifiers}
        novelty = part(Novelty, "novelty")
        return Committee(spaces, classifiers, tensors["weights"], tensors["bias"], tensors["out_of_fold"], novelty)


def pooled(logits: Tensor, items: Placed) -> Tensor:
    """The probabilities (n, K) of `items` with those `logits`. A row with no values gets no preference."""
    is_blank = next(iter(items.values())).is_blank
    return torch.where(is_blank[:, None], 0.0, logits).softmax(1)


def opinions(members: dict[Member, Classifier], items: Placed) -> Tensor:
    """Each member's log probabilities: (n, K, M)."""
    each = torch.stack([classifier.predict_proba(items[member.space]) for member, classifier in members.items()], 2)
    return (each + DOUBT / each.shape[1]).log()
