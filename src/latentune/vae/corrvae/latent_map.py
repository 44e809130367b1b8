"""The affine change of latent coordinates that makes a VAE a CorrVAE, and the rotations that may follow whitening.

Each rotation is an orthogonal (d, d) matrix whose rows are the new axes. By Corollary 3 of the thesis, it keeps all
that whitening gave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from latentune.distributions import Gaussian

RIDGE = 0.1
RANDOM_STARTS = 3


@dataclass(frozen=True, eq=False)
class LatentMap:
    """z' = matrix (z - centre), with `matrix` (d, d) and `centre` (d,) in float64 on the CPU."""

    matrix: Tensor
    centre: Tensor

    def marginals(self, posterior: Gaussian) -> Gaussian:
        """The mean and the variance along each new axis: (n, d)."""
        mean = (posterior.mean.double() - self.centre) @ self.matrix.T
        return Gaussian(mean.float(), (posterior.variance.double() @ self.matrix.square().T).float())

    def covariance(self, posterior: Gaussian) -> Tensor:
        """(n, d, d)."""
        return ((self.matrix * posterior.variance.double()[:, None, :]) @ self.matrix.T).float()

    def kl_to_prior(self, posterior: Gaussian) -> Tensor:
        """Of the mapped posteriors with their full covariances: (n,)."""
        mapped = self.marginals(posterior).map(Tensor.double)
        log_determinant = posterior.variance.double().log().sum(-1) + 2 * self.matrix.slogdet().logabsdet
        return 0.5 * ((mapped.variance + mapped.mean.square() - 1).sum(-1) - log_determinant)

    def inverse(self, z: Tensor) -> Tensor:
        """Back to what the decoder reads: (n, d)."""
        return (torch.linalg.solve(self.matrix, z.double().T).T + self.centre).float()


def posterior_rotation(covariance_of_means: Tensor) -> Tensor:
    """Decorrelates the means too. The most informative axis comes first, and each one's largest entry is positive."""
    return _signed(torch.linalg.eigh(covariance_of_means).eigenvectors.T.flip(0))


def _signed(axes: Tensor) -> Tensor:
    return axes * axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign()


def label_rotation(means: Tensor, factors: Sequence[Tensor], covariance_of_means: Tensor) -> Tensor:
    """Makes axis k follow `factors[k]`, given for the items with whitened `means` (n, d).

    A factor is numbers (n, 1) or one-hot categories (n, c), and NaN where it is not known.
    """
    wanted = torch.stack([_direction(means, factor) for factor in factors])
    left, _, right = torch.linalg.svd(wanted)  # the orthogonal Procrustes problem
    aligned, rest = left @ right[: len(wanted)], right[len(wanted) :]
    if not len(rest):
        return aligned
    return torch.cat([aligned, posterior_rotation(rest @ covariance_of_means @ rest.T) @ rest])


def _direction(means: Tensor, factor: Tensor) -> Tensor:
    """The direction (d,) in which `factor` grows, by ridge regression.

    It is longer the better it predicts, so a factor that the model never learned cannot pull the others askew.
    """
    known = factor[:, 0].isfinite()
    x, y = means[known] - means[known].mean(0), factor[known] - factor[known].mean(0)
    weights = torch.linalg.solve(x.T @ x + RIDGE * len(x) * torch.eye(x.shape[1]), x.T @ y)
    # Categories have no order, so take the contrast among them that is predicted best, rising to the last.
    contrast = torch.linalg.eigh(y.T @ x @ weights).eigenvectors[:, -1]
    contrast = contrast if contrast[-1] >= 0 else -contrast
    direction, target = weights @ contrast, y @ contrast
    explained = 1 - (x @ direction - target).square().sum() / target.square().sum().clamp(min=1e-300)
    return normalize(direction, dim=0, eps=1e-300) * explained.square()


def pair_rotation(differences: Tensor, covariance_of_means: Tensor) -> Tensor:
    """Makes the `differences` (n, d) of whitened means within pairs sparse, by minimising their L1 norm.

    The axis along which pairs differ most comes first.
    """
    d, random = differences.shape[1], torch.Generator().manual_seed(0)
    differences = differences / differences.square().mean().sqrt().clamp(min=1e-300)
    starts = [torch.eye(d).double(), posterior_rotation(covariance_of_means)]
    starts += [torch.linalg.qr(torch.randn(d, d, generator=random).double()).Q for _ in range(RANDOM_STARTS)]
    axes = min((_sparsest_near(start, differences) for start in starts), key=lambda r: _l1(differences @ r.T).item())
    return _signed(axes[(differences @ axes.T).abs().mean(0).argsort(descending=True, stable=True)])


def _l1(values: Tensor) -> Tensor:
    """The L1 norm, smoothed at zero for the optimiser."""
    return (values.square() + 1e-3).sqrt().mean()


@torch.enable_grad()
def _sparsest_near(start: Tensor, differences: Tensor) -> Tensor:
    angles = torch.zeros_like(start, memory_format=torch.contiguous_format, requires_grad=True)
    optimiser = torch.optim.LBFGS([angles], max_iter=100, line_search_fn="strong_wolfe")

    def rotation() -> Tensor:
        return torch.linalg.matrix_exp(angles - angles.T) @ start

    def loss() -> Tensor:
        optimiser.zero_grad()
        value = _l1(differences @ rotation().T)
        value.backward()
        return value.detach()

    optimiser.step(loss)
    return rotation().detach()
