"""A placeholder."""

from dataclasses import dataclass

from torch import Tensor

from latentune.labelling.features import Features
from latentune.labelling.heads.base import Head


@dataclass(frozen=True, eq=False)
class Student(Head):
    def logits(self, features: Features) -> Tensor:
        raise NotImplementedError
