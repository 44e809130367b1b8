"""The variational autoencoder inside every model."""

from collections.abc import Sequence
from copy import deepcopy
from typing import cast

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian, kl_to_prior
from latentune.vae.config import Group, ModelConfig
from latentune.vae.networks.architectures import ARCHITECTURES, FACTOR_FEATURES, factor_trunk
from latentune.vae.networks.encoder import Encoder
from latentune.vae.networks.factors import BLOCK_SIZE, Coordinates, FactorEncoder, FactorLayer
from latentune.vae.networks.imported import Modules, imported_networks
from latentune.vae.networks.likelihoods import likelihood_for
from latentune.vae.networks.own import own_network

COMPARED_GAIN = 0.12


class VAE(nn.Module):
    """`encoder` gives the d latents that are compared. With a private part, the decoder reads d more."""

    def __init__(self, config: ModelConfig, modules: Modules | None = None) -> None:
        super().__init__()
        self.latents = config.latents
        self.architecture = config.architecture
        self.input_shape = config.preprocessing.input_shape
        if config.origin:
            self.encoder, self.decoder = imported_networks(config, modules)
        else:
            network, self.decoder = ARCHITECTURES[config.architecture](config.preprocessing.input_shape, config.latents)
            for half in (network, self.decoder):
                half.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
            self.encoder = Encoder(own_network(config, modules) if config.encoder else network)
        self.likelihood = likelihood_for(config)
        self.has_own_encoder = bool(config.encoder)
        if config.groups:
            trunk, width = self.new_trunk()
            network = nn.Sequential(trunk, nn.Linear(width, len(config.groups) * BLOCK_SIZE))
            self.add_factors(network, config.groups, [Coordinates.blank(group) for group in config.groups])
        self.private_encoder: Encoder | None = None
        if config.private:
            self.add_private_part()

    @property
    def device(self) -> torch.device:
        return self.encoder.gain.device

    def start_from(self, items: Tensor) -> None:
        if items.ndim > 2:
            self.encoder.background.fill_(items.median())
        self.likelihood.start_from(items)

    @property
    def _entry(self) -> str:
        """The name, within the decoder, of the layer that reads the latents."""
        return "entry" if self.architecture == "imported" else "0"

    def new_trunk(self) -> tuple[nn.Module, int]:
        """A network in whose features to look for factors, and their number. It starts as any earlier one ended."""
        if self.encoder.factors is not None:
            trunk, head = deepcopy(self.encoder.factors.network).requires_grad_()
            return trunk, cast(nn.Linear, head).in_features
        if self.has_own_encoder:
            return deepcopy(cast(nn.Sequential, self.encoder.network))[:-1], self.encoder.last_layer.in_features
        return factor_trunk(self.input_shape).to(self.device), FACTOR_FEATURES

    def add_factors(self, network: nn.Sequential, groups: Sequence[Group], coordinates: Sequence[Coordinates]) -> None:
        """Puts these `groups`, or none, in place of any that it has. `network` gives their blocks."""
        entry = self.decoder.get_submodule(self._entry)
        entry = entry.entry if isinstance(entry, FactorLayer) else entry
        self.encoder.factors = FactorEncoder(network, groups, coordinates).to(self.device) if groups else None
        layer = FactorLayer(entry, self.latents, groups, coordinates).to(self.device) if groups else entry
        self.decoder.register_module(self._entry, layer)

    def reset_latent_layers(self) -> None:
        """Those on both sides of the latents, so that the other axes do not go on holding what the groups now do."""
        self.encoder.last_layer.reset_parameters()
        next(layer for layer in self.decoder.modules() if isinstance(layer, nn.Linear)).reset_parameters()

    def add_private_part(self) -> None:
        """Thesis 3.7. A copy of the encoder now feeds the decoder, so that this one can be trained for comparing.

        The decoder reads the compared latents through `mixing`. That starts at zero, so nothing is lost.
        """
        self.private_encoder = deepcopy(self.encoder)
        self.mixing = nn.Linear(self.latents, self.latents, bias=False, device=self.device)
        nn.init.zeros_(self.mixing.weight)
        # The temperature makes up for smaller means when comparing, and the KL falls with their square.
        self.encoder.gain.fill_(COMPARED_GAIN)

    def drop_private_part(self) -> None:
        """Keeps only the encoder that feeds the decoder."""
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
