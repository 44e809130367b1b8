"""AnnealedVAE (Burgess et al., 2018): the KL is held at a capacity that rises over the first third."""

from torch import Tensor

from latentune.vae.objectives.beta import Encoded, PlainVAE
from latentune.vae.training.method import Parts

STIFFNESS = 1000


class AnnealedVAE(PlainVAE):
    strengths = (5, 10, 25, 50, 75, 100)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        capacity = self.strength * (3 * encoded.progress).clamp(max=1)
        return STIFFNESS * (encoded.kl - capacity).abs(), {}
