"""Matching Networks (Vinyals et al., 2016): attention by cosine over every example (S, d), summed within a class."""

from latentune.distributions import Gaussian
from latentune.vae.fewshot.episodic import Episodic
from latentune.vae.networks import ComparisonHead


class MatchingHead(ComparisonHead):
    kind = "matching"

    def summarise(self, sets: Gaussian) -> Gaussian:
        return sets


class MatchingNetwork(Episodic):
    head_type = MatchingHead
    similarity = "mcs"
