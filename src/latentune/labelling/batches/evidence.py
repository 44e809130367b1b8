"""After drift, earlier labels still train the head, but only later ones can show how well it does."""

from dataclasses import replace

import numpy as np

from latentune.labelling.features import TrainingSet
from latentune.labelling.inference.estimate import FEWEST_HELD_OUT
from latentune.labelling.names import MOST_UNCOVERED
from latentune.labelling.summary import NO_ESTIMATE
from latentune.labelling.targets.target import Summary, Validation

AFTER_DRIFT: Summary = NO_ESTIMATE | {
    "caveats": [
        "The labels from before the drift cannot show how well these items are labelled. So there is no estimate, and "
        f"the labeller may claim more than it knows. An estimate needs {FEWEST_HELD_OUT} labels of "
        "later items, of all their common kinds."
    ]
}


def holding_out_the_typical(training: TrainingSet, untypical: np.ndarray) -> TrainingSet:
    """Unless those are too few to calibrate the head. The `untypical` examples are then better than nothing."""
    typical = replace(training, untypical=tuple(untypical.tolist()))
    return typical if len(typical.held_out) >= FEWEST_HELD_OUT else training


def speak_for_the_items(validation: Validation, untypical: np.ndarray) -> bool:
    """Whether the held-out labels do. Those of a later batch are often all of its new class."""
    training, memberships = validation.training, validation.target.memberships
    if not len(untypical):
        return True
    if not training.untypical:
        return False
    guesses = memberships(training.typical(validation.of_items, validation.of_held_out)).argmax(1)
    return np.isin(guesses, memberships(validation.of_held_out).argmax(1), invert=True).mean() <= MOST_UNCOVERED
