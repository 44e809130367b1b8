"""A few more labels hardly change a cross-validation, so an update fits only the final head again."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
import torch

from latentune.data import Dataset
from latentune.labelling.features import TrainingSet
from latentune.labelling.heads import CrossValidated

#: Fewer held-out labels are quick to cross-validate, and each of them counts for much.
FEWEST_TO_KEEP = 40
#: As a share of the labels that were cross-validated.
MOST_ADDED = 0.1


@dataclass(frozen=True, eq=False)
class LastValidation:
    """The last whole cross-validation, of these `examples`, of which those at the positions `held_out` (h,) were."""

    validated: CrossValidated
    examples: Dataset
    held_out: np.ndarray

    def extended(self, training: TrainingSet, examples: Dataset) -> CrossValidated | None:
        """For these `examples`, or None unless they only add a few to its own.

        An added one is judged by the head of that time, which was fitted without it.
        """
        if not self.validated.refit or len(self.held_out) < FEWEST_TO_KEEP:
            return None
        places = self._places_among(examples)
        if places is None:
            return None
        added = np.delete(np.arange(len(examples)), places)
        has_replicates = np.isin(training.replicates[added], training.replicates[places]).any()
        order = pd.Index(np.append(places[self.held_out], added)).get_indexer(training.held_out)
        if len(added) > MOST_ADDED * len(places) or has_replicates or (order < 0).any():
            return None
        refitted = self.validated.refit(training)
        of_added = [self.validated.head.logits(training.examples[added])] if len(added) else []
        return refitted._replace(of_held_out=torch.cat([refitted.of_held_out, *of_added])[order])

    def _places_among(self, examples: Dataset) -> np.ndarray | None:
        """Of its own examples, if they are all there with the same labels, and there is no new class."""
        known = {key: place for place, key in enumerate(_keys(examples))}
        places = np.array([known.get(key, -1) for key in _keys(self.examples)])
        if examples.classes != self.examples.classes or (places < 0).any():
            return None
        return places if (examples.labels[places] == self.examples.labels).all() else None


def _keys(examples: Dataset) -> list[tuple[str, int]]:
    """An id may come again in each batch. Earlier batches stand last and never change, so they are counted first."""
    repeats: defaultdict[str, Iterator[int]] = defaultdict(count)
    return [(each, next(repeats[each])) for each in examples.ids[::-1].tolist()][::-1]
