"""Given labels that look wrong, from the probabilities that they get while they are hidden."""

import numpy as np

#: The share of labels that are taken to be wrong beforehand. Higher, and more of the hard ones are suspected too.
WRONG = 0.05
#: A label is suspect from this score on. Lower catches more slips, and more right labels. With few, scores run low.
SUSPECT = 0.25
#: An audit lists a label from this score on. Where classes overlap, many wrong labels score hardly more.
LISTED = 0.01


def suspicion(probabilities: np.ndarray, classes: int) -> np.ndarray:
    """The chance (n,) that labels with these `probabilities` (n,) are wrong, if a slip is as likely to any class.

    The margin to the likeliest class would rank worse: it is as wide for a right label where classes overlap.
    """
    wrong = WRONG * (1 - probabilities) / (classes - 1)
    return wrong / (wrong + (1 - WRONG) * probabilities)
