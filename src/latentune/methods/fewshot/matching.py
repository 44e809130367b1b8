"""Matching Networks (Vinyals et al., 2016): attention by cosine over every example (S, d), summed within a class."""

from latentune.distributions import Gaussian
from latentune.methods.fewshot.episodic import Episodic, Variant
from latentune.networks.config import HeadConfig
from latentune.networks.head import Head


class MatchingHead(Head):
    kind = "matching"

    def summarise(self, sets: Gaussian) -> Gaussian:
        return sets


class MatchingNetwork(Episodic):
    head_type = MatchingHead

    @classmethod
    def head_config(cls, variant: Variant) -> HeadConfig:
        return HeadConfig(kind="matching", similarity="mcs")
