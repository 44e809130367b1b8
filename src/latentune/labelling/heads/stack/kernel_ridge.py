"""Kernel ridge regression of the codes' indicators, with a kernel for each featuriser that explains them."""

from typing import Self

import torch
from torch import Tensor

from latentune.features import INPUTS, LEARNED
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads.ensemble.head import LEAST_SHARE, PRIOR_SHARES
from latentune.labelling.heads.ensemble.kernel_shares import MOST_EXAMPLES, likeliest_weights
from latentune.labelling.spaces import ROUNDING, Points, Sample
from latentune.machine import LOWEST_EXPONENT
from latentune.store.contents import Part

#: More centres follow many labels more closely, at a cost that grows with their square.
MOST_CENTRES = 768
RIDGE = 0.12
#: Of the linear kernel and the Gaussian one on the values, and of the Gaussian one in the local metric.
MIXTURE = (0.3, 0.55, 0.15)
#: Beside a row's own inputs, the VAE's features mostly repeat them.
LEARNED_BESIDE_INPUTS = 0.1
#: The featurisers' prior shares count for so many examples.
PRIOR_EXAMPLES = 10


class Kernel(Part):
    """Between items and m centres, in one featuriser's space. It is about its `share` for an item with itself."""

    centres: Tensor  # (m, D)
    local_centres: Tensor  # (m, l)
    variance: float  # of the items, over all D values
    local_variance: float
    share: float = 1.0
    mixture: tuple[float, float, float] = MIXTURE

    @classmethod
    def of(cls, centres: Points, sample: Sample, share: float = 1.0) -> Self:
        variances = (sample.variances, sample.points.local.var(0, correction=0))
        variance, local_variance = (float(each.sum()) + ROUNDING for each in variances)
        return cls(centres.values, centres.local, variance, local_variance, share)

    def __call__(self, points: Points) -> Tensor:
        """(n, m)."""
        products = points.values @ self.centres.T
        distances = points.values.square().sum(1, keepdim=True) + self.centres.square().sum(1) - 2 * products
        wide = (-distances / (2 * self.variance)).clamp(LOWEST_EXPONENT, 0).exp()
        local = (2 * (points.local @ self.local_centres.T - 1) / self.local_variance).clamp(LOWEST_EXPONENT, 0).exp()
        linear, on_wide, on_local = self.mixture
        return self.share * (linear * products / self.variance + on_wide * wide + on_local * local)


class KernelRidge(Part):
    """Predicts how far each of K codes is from its usual frequency."""

    kernels: dict[str, Kernel]
    weight: Tensor  # (m, K)

    @classmethod
    def fit(cls, training: TrainingSet, residuals: Tensor, shares: dict[str, float]) -> Self:
        """To the examples' `residuals` (n, K). Past `MOST_CENTRES`, by Nyström's approximation."""
        centres = evenly(len(residuals), MOST_CENTRES)
        points = training.examples.points
        kernels = {name: Kernel.of(points[name][centres], training.samples[name], shares[name]) for name in shares}
        between = _summed(kernels, training.examples).double()
        identity = torch.eye(len(centres))
        if len(centres) == len(residuals):
            return cls(kernels, torch.linalg.solve(between + RIDGE * identity, residuals.double()).float())
        normal = between.T @ between + RIDGE * (between[centres] + identity / 1000)
        return cls(kernels, torch.linalg.solve(normal, between.T @ residuals.double()).float())

    def __call__(self, features: Features) -> Tensor:
        """(n, K)."""
        return _summed(self.kernels, features) @ self.weight


def _summed(kernels: dict[str, Kernel], features: Features) -> Tensor:
    first, *others = (kernel(features.points[name]) for name, kernel in kernels.items())
    return sum(others, first)


def shares_of(training: TrainingSet, residuals: Tensor) -> dict[str, float]:
    """Of the featurisers, by the marginal likelihood of the `residuals` (n, K). Those with little are left out."""
    prior = PRIOR_SHARES | ({LEARNED: LEARNED_BESIDE_INPUTS} if INPUTS in training.samples else {})
    shares = torch.tensor([prior.get(name, 1.0) for name in training.samples]).double()
    shares /= shares.sum()
    some = evenly(len(residuals), MOST_EXAMPLES)
    if residuals[some].diff(dim=0).any():
        points = {name: each[some] for name, each in training.examples.points.items()}
        kernels = torch.stack([Kernel.of(points[name], each)(points[name]) for name, each in training.samples.items()])
        found = likeliest_weights(kernels.double(), residuals[some], shares)[:-1]
        shares = shares.lerp(torch.nn.functional.normalize(found, p=1, dim=0), len(some) / (len(some) + PRIOR_EXAMPLES))
    shares *= shares >= LEAST_SHARE * shares.max()
    pairs = zip(training.samples, (shares / shares.sum()).tolist(), strict=True)
    return {name: share for name, share in pairs if share}


def evenly(count: int, most: int) -> Tensor:
    """Up to `most` positions, spread over `count`."""
    return torch.linspace(0, count - 1, min(count, most)).round().long()
