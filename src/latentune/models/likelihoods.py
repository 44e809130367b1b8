"""How a decoder's output explains an item. `forward(output, target)` is -log p(x|z) in nats: (n,)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from latentune.data.items import Shape

# Without a floor, a constant column or channel would earn an unbounded likelihood.
SMALLEST_DEVIATION = 0.02


class Bernoulli(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(_per_channel(shape)))

    def start_from(self, items: Tensor) -> None:
        """Begin at the mean of `items` (n, *shape), so that no steps go on learning the background."""
        self.bias.data = _channels_first(items).mean(1).logit(0.01).view_as(self.bias)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        logits = output.float() + self.bias
        return binary_cross_entropy_with_logits(logits, target, reduction="none").flatten(1).sum(1)

    def expected(self, output: Tensor) -> Tensor:
        return (output.float() + self.bias).sigmoid()


class Normal(nn.Module):
    """With a learned deviation for each channel or column."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(_per_channel(shape)))
        self.spread = nn.Parameter(torch.zeros(_per_channel(shape)))

    def start_from(self, items: Tensor) -> None:
        values = _channels_first(items)
        self.bias.data = values.mean(1).view_as(self.bias)
        # Half the data's deviation: at the whole of it, the decoder has too little reason to read z.
        self.spread.data = (values.std(1, correction=0) / 2).clamp(min=0.01).expm1().log().view_as(self.spread)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        deviation = softplus(self.spread) + SMALLEST_DEVIATION
        error = (self.expected(output) - target) / deviation
        return (0.5 * error.square() + deviation.log() + 0.5 * math.log(2 * math.pi)).flatten(1).sum(1)

    def expected(self, output: Tensor) -> Tensor:
        return output.float() + self.bias


def _per_channel(shape: Shape) -> Shape:
    return shape[0], *[1] * (len(shape) - 1)


def _channels_first(items: Tensor) -> Tensor:
    return items.transpose(0, 1).flatten(1)


LIKELIHOODS: dict[str, type[Bernoulli | Normal]] = {"bernoulli": Bernoulli, "gaussian": Normal}
