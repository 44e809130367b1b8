"""DIP-VAE (Kumar et al., 2018): a penalty that draws a covariance of the batch towards the identity."""

from torch import Tensor

from latentune.distributions.gaussian import full_precision
from latentune.vae.objectives.beta import Encoded, PlainVAE
from latentune.vae.training.method import Parts
from latentune.vae.training.ranks import pooled


class DIPVAEI(PlainVAE):
    """On the covariance of the means."""

    strengths = (1, 2, 5, 10, 20, 50)
    diagonal_weight = 10

    def covariance(self, encoded: Encoded) -> Tensor:
        means = pooled(encoded.posterior.mean)
        centred = means - means.mean(0)
        with full_precision(centred):
            return centred.T @ centred / len(centred)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        covariance = self.covariance(encoded)
        diagonal = covariance.diagonal()
        dip = (covariance - diagonal.diag()).square().sum() + self.diagonal_weight * (diagonal - 1).square().sum()
        return encoded.kl + self.strength * dip, {"dip": dip}


class DIPVAEII(DIPVAEI):
    """On the covariance of the aggregate posterior."""

    diagonal_weight = 1

    def covariance(self, encoded: Encoded) -> Tensor:
        return super().covariance(encoded) + pooled(encoded.posterior.variance).mean(0).diag()
