"""Multiple kernel learning: how much of the labels each of several featurisers explains.

Each class's indicator is modelled as a Gaussian process, whose kernel is a weighted sum of the featurisers' linear
kernels and of noise. The weights maximise the marginal likelihood. That compares every two examples, and so tells
far more from a few labels than their held-out accuracy does.
"""

import numpy as np
import torch
from torch import Tensor

from latentune.labelling.features import TrainingSet
from latentune.labelling.spaces import ROUNDING

ROUNDS = 12
#: The share of the variance that starts as noise, and the least that does not round to a singular kernel.
NOISE, LEAST_NOISE = 0.2, 1e-3
#: The prior counts for so many examples, beside those that are not the first of their class.
PRIOR_EXAMPLES = 2
#: The cost grows with the cube of the examples. A class needs a few of them to show anything.
MOST_EXAMPLES, FEWEST_A_CLASS = 200, 3


def shares_of(prior: dict[str, float], training: TrainingSet) -> dict[str, float]:
    """For the featurisers that have a `prior` weight, shares that add up to 1."""
    used = _some_of_each_class(training.labels.numpy())
    labels = training.labels[used]
    usual = torch.tensor(list(prior.values())).double() / sum(prior.values())
    repeats = len(labels) - len(labels.unique())
    if repeats and len(labels.unique()) > 1:
        points = [training.samples[name].standardised(training.examples.points[name])[used].double() for name in prior]
        kernels = torch.stack([each @ each.T for each in points])
        found = likeliest_weights(kernels, torch.nn.functional.one_hot(labels), usual)[:-1]
        usual = usual.lerp(torch.nn.functional.normalize(found, p=1, dim=0), repeats / (repeats + PRIOR_EXAMPLES))
    return dict(zip(prior, usual.tolist(), strict=True))


def likeliest_weights(kernels: Tensor, targets: Tensor, start: Tensor, rounds: int = ROUNDS) -> Tensor:
    """Of the `kernels` (V, n, n) and then of the noise in the `targets` (n, K): (V + 1,).

    They are found by MacKay's fixed-point updates from `start` (V,).
    """
    identity = torch.eye(len(targets)).to(kernels)
    targets = targets.to(kernels)
    targets = targets - targets.mean(0)
    targets = targets / targets.square().sum(1).mean().sqrt()
    kernels = torch.cat([kernels, identity[None]])
    weights = torch.cat([(1 - NOISE) * start, start.new_tensor([NOISE])])
    for _ in range(rounds):
        covariance = torch.tensordot(weights, kernels, 1) + LEAST_NOISE * identity + 1  # the 1 is for a bias
        precision = torch.cholesky_inverse(torch.linalg.cholesky(covariance))
        coefficients = precision @ targets
        explained, expected = (torch.tensordot(kernels, each) for each in (coefficients @ coefficients.T, precision))
        weights = weights * explained / (expected + ROUNDING)
    return weights


def _some_of_each_class(labels: np.ndarray) -> np.ndarray:
    """Positions of the `labels`. If they are too many, the classes with the most go first."""
    counts = np.bincount(labels)
    each = max(MOST_EXAMPLES // len(counts), FEWEST_A_CLASS)
    members = [np.flatnonzero(labels == label)[:each] for label in np.argsort(-counts, kind="stable")[:MOST_EXAMPLES]]
    return np.concatenate(members)[:MOST_EXAMPLES]
