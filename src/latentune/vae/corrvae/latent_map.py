"""The affine change of latent coordinates that makes a VAE a CorrVAE."""

from dataclasses import dataclass

import torch
from torch import Tensor

from latentune.distributions import Gaussian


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
