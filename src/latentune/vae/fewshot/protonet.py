"""Prototypical Networks (Snell et al., 2017): a query is scored by its squared distance from a set's mean (d,)."""

from latentune.vae.fewshot.episodic import Episodic


class PrototypicalNetwork(Episodic):
    similarity = "med"
