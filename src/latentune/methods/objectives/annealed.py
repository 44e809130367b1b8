"""AnnealedVAE (Burgess et al., 2018): the KL is held at a capacity that rises over the first third."""

from torch import Tensor

from latentune.methods.objectives.beta import Encoded, PlainVAE
from latentune.training.method import Parts

STIFFNESS = 1000


class AnnealedVAE(PlainVAE):
    strengths = (5, 10, 25, 50, 75, 100)

    def regulariser(self, encoded: Encoded) -> tuple[Tensor, Parts]:
        capacity = self.strength * min(1.0, 3 * encoded.progress)
        return STIFFNESS * (encoded.kl - capacity).abs(), {}
