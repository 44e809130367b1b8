"""The unsupervised objectives of Locatello et al.'s study. Each is reconstruction plus a regulariser."""

from latentune.vae.objectives.annealed import AnnealedVAE
from latentune.vae.objectives.beta import BetaVAE, PlainVAE
from latentune.vae.objectives.dip import DIPVAEI, DIPVAEII
from latentune.vae.objectives.factor import FactorVAE
from latentune.vae.objectives.tc import BetaTCVAE

OBJECTIVES: dict[str, type[PlainVAE]] = {
    "vae": PlainVAE,
    "beta": BetaVAE,
    "annealed": AnnealedVAE,
    "factor": FactorVAE,
    "tc": BetaTCVAE,
    "dip-i": DIPVAEI,
    "dip-ii": DIPVAEII,
}
