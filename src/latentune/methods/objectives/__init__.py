"""The unsupervised objectives of Locatello et al.'s study. Each is reconstruction plus a regulariser."""

from latentune.methods.objectives.annealed import AnnealedVAE
from latentune.methods.objectives.beta import BetaVAE, PlainVAE
from latentune.methods.objectives.dip import DIPVAEI, DIPVAEII
from latentune.methods.objectives.factor import FactorVAE
from latentune.methods.objectives.tc import BetaTCVAE

OBJECTIVES: dict[str, type[PlainVAE]] = {
    "vae": PlainVAE,
    "beta": BetaVAE,
    "annealed": AnnealedVAE,
    "factor": FactorVAE,
    "tc": BetaTCVAE,
    "dip-i": DIPVAEI,
    "dip-ii": DIPVAEII,
}
