"""Given labels that look wrong, from the probabilities that their items get when those labels are hidden."""

import numpy as np

#: From this score on, a label is more likely wrong than right.
SUSPECT = 0.9


def suspicion(own: np.ndarray, rival: np.ndarray) -> np.ndarray:
    """From 0 to 1 (n,), by the probabilities (n,) of each label and of the likeliest other class."""
    return (1 + rival - own) / 2
