"""All that the quick half of labelling learns from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from torch import Tensor

from latentune.labelling.accuracy import CHOSEN_WORTH
from latentune.labelling.spaces import Placed, Sample


@dataclass(frozen=True, eq=False)
class Lesson:
    """n `examples` with `labels` (n,) that cover every class, among a sample of N items in each space."""

    samples: dict[str, Sample]
    examples: Placed
    labels: Tensor
    every_fold: list[np.ndarray]  # positions of examples
    replicates: np.ndarray  # (n,), one number for those that are not independent
    is_taught: np.ndarray  # (n,): the model was trained on it, so hiding its label would prove nothing
    is_chosen: np.ndarray  # (n,): it was not drawn at random
    is_unlabelled: np.ndarray  # (N,): the items of the sample that the estimate is for

    @cached_property
    def folds(self) -> list[np.ndarray]:
        """Without the examples that were taught."""
        untaught = (fold[~self.is_taught[fold]] for fold in self.every_fold)
        return [fold for fold in untaught if len(fold)]

    @property
    def held_out(self) -> np.ndarray:
        return np.concatenate([np.empty(0, int), *self.folds])

    @property
    def worth(self) -> np.ndarray:
        """(h,): what each held-out label tells of the accuracy, where a random one tells 1."""
        return np.where(self.is_chosen[self.held_out], CHOSEN_WORTH, 1)
