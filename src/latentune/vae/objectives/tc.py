"""β-TCVAE (Chen et al., 2018): a penalty on the total correlation, estimated on the minibatch."""

import math

from torch import Tensor

from latentune.distributions import Gaussian
from latentune.vae.objectives.beta import Encoded, PlainVAE
from latentune.vae.training.method import Parts
from latentune.vae.training.ranks import pooled


def total_correlation(posterior: Gaussian, z: Tensor) -> Tensor:
    """The mean of log q(z) - Σ log q(z_j) over `z` (n, d), where q is the mixture of `posterior` (n, d)."""
    densities = posterior.log_density(z[:, None])
    log_count = math.log(len(z))
    joint = densities.sum(-1).logsumexp(1) - log_count
    return (joint - (densities.logsumexp(1) - log_count).sum(-1)).mean()


class BetaTCVAE(PlainVAE):
    strengths = (1, 2, 4, 6, 8, 10)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        tc = total_correlation(encoded.posterior.map(pooled), pooled(encoded.z))
        return encoded.kl + (self.strength - 1) * tc, {"tc": tc}
