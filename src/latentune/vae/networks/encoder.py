"""From items to posteriors."""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from latentune.distributions import Gaussian
from latentune.vae.networks.factors import FactorEncoder

SMALLEST_VARIANCE = 1e-6
FLIPS = ((), (-1,), (-2,), (-1, -2))


def bounded_variance(logit: Tensor) -> Tensor:
    """A variance of at most 1, which keeps every Bayes factor finite."""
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
        #: If pairs have shown factors, this gives the first axes in place of the network.
        self.factors: FactorEncoder | None = None

    def forward(self, items: Tensor) -> Gaussian:
        posterior = self._of_network(items)
        if self.factors is not None:
            found = self.factors(self.centred(items))
            posterior = Gaussian.cat([found, posterior[:, found.shape[1] :]], -1)
        return Gaussian(posterior.mean * self.gain, posterior.variance)

    def _of_network(self, items: Tensor) -> Gaussian:
        mean, logit = self.network(self.centred(items)).chunk(2, -1)
        return Gaussian(mean.float(), bounded_variance(logit))

    @property
    def last_layer(self) -> nn.Linear:
        """The layer that gives the means and variances. An imported network is not known to have one."""
        return [layer for layer in self.network.modules() if isinstance(layer, nn.Linear)][-1]

    def features(self, items: Tensor) -> Tensor:
        """What that last layer reads: (n, F)."""
        assert isinstance(self.network, nn.Sequential)
        return self.network[:-1](self.centred(items)).float()

    def centred(self, items: Tensor) -> Tensor:
        # A table's missing cell is read as a number's mean, or as none of the categories.
        return items.nan_to_num() if items.ndim == 2 else items - self.background

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        """Puts the encoder in evaluation mode for the block, even in the middle of training."""
        was_training = self.training
        self.eval()
        try:
            yield
        finally:
            self.train(was_training)

    def in_views(self, items: Tensor, views: int) -> Gaussian:
        """Test-time augmentation: the posteriors of each image as it is and flipped, side by side: (n, views × d).

        The encoder errs differently on each, so together they compare better. No two classes are merged, since
        a view is only ever compared with the same view of another image.
        """
        return Gaussian.cat([self(items.flip(axes) if axes else items) for axes in FLIPS[:views]], -1)

    @torch.no_grad()
    def reset_variances(self, variance: float) -> None:
        """Gives every posterior one variance, from which training can move it either way."""
        self.last_layer.weight.chunk(2)[1].zero_()
        self.last_layer.bias.chunk(2)[1].fill_(math.log(variance / (1 - variance)))
