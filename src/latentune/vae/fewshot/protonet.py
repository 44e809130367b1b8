"""Prototypical Networks (Snell et al., 2017): a query is scored by its squared distance from a set's mean (d,)."""

from latentune.vae.config import HeadConfig
from latentune.vae.fewshot.episodic import Episodic, Variant


class PrototypicalNetwork(Episodic):
    @classmethod
    def head_config(cls, variant: Variant) -> HeadConfig:
        return HeadConfig(similarity="med")
