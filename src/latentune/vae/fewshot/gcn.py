"""The Generative Comparison Network (thesis 4.2).

A set's posteriors (S, d) become their barycentre, and a query is scored against that by one of five similarities.
The loss is the cross-entropy over the sets, weighed against the ELBO.
"""

from latentune.vae.fewshot.episodic import Episodic


class GCN(Episodic):
    flags = ("--similarity",)
    weighs_elbo = True
