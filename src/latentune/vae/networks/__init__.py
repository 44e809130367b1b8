"""What is trained: encoders, decoders, likelihoods and the comparison head."""

from latentune.vae.networks.architectures import NORMALISED
from latentune.vae.networks.encoder import Encoder, bounded_variance
from latentune.vae.networks.head import ComparisonHead
from latentune.vae.networks.imported import Modules
from latentune.vae.networks.vae import VAE

__all__ = ["NORMALISED", "VAE", "ComparisonHead", "Encoder", "Modules", "bounded_variance"]
