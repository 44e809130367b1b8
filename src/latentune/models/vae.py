"""The variational autoencoder inside every model."""

import math
from copy import deepcopy

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian, kl_to_prior
from latentune.models.config import ModelConfig
from latentune.models.likelihoods import likelihood_for
from latentune.models.networks import ARCHITECTURES

SMALLEST_VARIANCE = 1e-6
COMPARED_GAIN = 0.12
FLIPS = ((), (-1,), (-2,), (-1, -2))


def bounded_variance(logit: Tensor) -> Tensor:
    """At most 1, which keeps every Bayes factor finite."""
    return SMALLEST_VARIANCE + (1 - SMALLEST_VARIANCE) * logit.float().sigmoid()


class Encoder(nn.Module):
    """Items (n, *input_shape) to posteriors (n, d), through any network that ends in 2d numbers."""

    background: Tensor
    gain: Tensor

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network
        # With this taken off, a convolution's zero padding looks like empty background, white or black.
        self.register_buffer("background", torch.zeros(()))
        self.register_buffer("gain", torch.ones(()))

    def forward(self, items: Tensor) -> Gaussian:
        # A table's missing cell is read as its column's mean, or as no category.
        items = items.nan_to_num() if items.ndim == 2 else items - self.background
        mean, logit = self.network(items).chunk(2, -1)
        return Gaussian(mean.float() * self.gain, bounded_variance(logit))

    def in_views(self, items: Tensor, views: int) -> Gaussian:
        """The posteriors of each image as it is and flipped, side by side: (n, views × d).

        The encoder errs differently on each, so together they compare better. No two classes are merged, since
        a view is only ever compared with the same view of another image.
        """
        return Gaussian.cat([self(items.flip(axes) if axes else items) for axes in FLIPS[:views]], -1)

    @torch.no_grad()
    def reset_variances(self, variance: float) -> None:
        """Gives every posterior one variance, from which training can move it either way."""
        last = [layer for layer in self.network.modules() if isinstance(layer, nn.Linear)][-1]
        last.weight.chunk(2)[1].zero_()
        last.bias.chunk(2)[1].fill_(math.log(variance / (1 - variance)))


class VAE(nn.Module):
    """`encoder` gives the d latents that are compared. With a private part, the decoder reads d more."""

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        shape, self.latents = config.preprocessing.input_shape, config.latents
        network, self.decoder = ARCHITECTURES[config.architecture](shape, config.latents)
        self.encoder = Encoder(network)
        self.likelihood = likelihood_for(config)
        self.private_encoder: Encoder | None = None
        if config.private:
            self.add_private_part()
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def start_from(self, items: Tensor) -> None:
        if items.ndim > 2:
            self.encoder.background.fill_(items.median())
        self.likelihood.start_from(items)

    def add_private_part(self) -> None:
        """Thesis 3.7. A copy of the encoder goes on serving the decoder, which frees this one to compare.

        The decoder reads the compared latents through `mixing`. That starts at zero, so nothing is lost.
        """
        self.private_encoder = deepcopy(self.encoder)
        self.mixing = nn.Linear(self.latents, self.latents, bias=False, device=self.encoder.gain.device)
        nn.init.zeros_(self.mixing.weight)
        # A temperature makes comparing blind to the means' scale, but the KL pays for its square.
        self.encoder.gain.fill_(COMPARED_GAIN)

    def drop_private_part(self) -> None:
        """Keeps the encoder that serves the decoder."""
        if self.private_encoder is not None:
            self.encoder, self.private_encoder = self.private_encoder, None
            del self.mixing

    def encode(self, items: Tensor) -> Gaussian:
        """All that the decoder reads: (n, d), or (n, 2d) with the private part last."""
        return self.with_private_part(self.encoder(items), items)

    def with_private_part(self, compared: Gaussian, items: Tensor) -> Gaussian:
        if self.private_encoder is None:
            return compared
        return Gaussian.cat([compared, self.private_encoder(items)], -1)

    def decode(self, z: Tensor) -> Tensor:
        """(n, d or 2d) to the likelihood's parameters (n, *input_shape)."""
        if self.private_encoder is not None:
            z = z[:, self.latents :] + self.mixing(z[:, : self.latents])
        return self.decoder(z)

    def reconstruction_loss(self, z: Tensor, items: Tensor) -> Tensor:
        """-log p(x|z): (n,)."""
        return self.likelihood(self.decode(z), items)

    def elbo_terms(self, posterior: Gaussian, items: Tensor) -> dict[str, Tensor]:
        """The two parts of -ELBO, as means over the batch."""
        return {
            "reconstruction": self.reconstruction_loss(posterior.sample(), items).mean(),
            "kl": kl_to_prior(posterior).sum(-1).mean(),
        }
