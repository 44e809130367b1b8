"""Gaussians, their similarities and the Bayes factor, as pure tensor functions."""

from latentune.distributions.bayes_factor import BERNOULLI, GAUSSIAN, POISSON, ExponentialFamily, log_bayes_factor
from latentune.distributions.gaussian import Gaussian, barycentre, kl_divergence, kl_to_prior
from latentune.distributions.gaussian import full_precision as full_precision
from latentune.distributions.similarity import pairwise, sampled_log_bayes_factor, similarity

__all__ = [
    "BERNOULLI",
    "GAUSSIAN",
    "POISSON",
    "ExponentialFamily",
    "Gaussian",
    "barycentre",
    "kl_divergence",
    "kl_to_prior",
    "log_bayes_factor",
    "pairwise",
    "sampled_log_bayes_factor",
    "similarity",
]
