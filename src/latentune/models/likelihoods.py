"""How a decoder's output explains an item. `forward(output, target)` is -log p(x|z) in nats: (n,)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from latentune.data.items import Shape
from latentune.data.preprocessing.tables import TablePreprocessing
from latentune.models.config import ModelConfig

# Without a floor, a constant column or channel would earn an unbounded likelihood.
SMALLEST_DEVIATION = 0.02


class _CrossEntropy(torch.autograd.Function):
    """Of logits (n, D) and targets (n, D): (n,). PyTorch's own spends most of its time in a slow log1p."""

    @staticmethod
    def forward(context: Any, logits: Tensor, target: Tensor) -> Tensor:
        context.save_for_backward(logits, target)
        return logits.relu().addcmul_(logits, target, value=-1).sub_(logits.abs().sigmoid_().log_()).sum(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logits, target = context.saved_tensors
        # The floor keeps out the tiniest floats, on which processors are very slow.
        return logits.clamp(min=-40).sigmoid_().sub_(target).mul_(gradient[:, None]), None


class Bernoulli(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.bias = nn.Parameter(torch.zeros(_per_channel(shape)))

    def start_from(self, items: Tensor) -> None:
        """Begin at the mean of `items` (n, *shape), so that no steps go on learning the background."""
        self.bias.data = _channels_first(items).mean(1).logit(0.01).view_as(self.bias)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        return _CrossEntropy.apply((output.float() + self.bias).flatten(1), target.flatten(1))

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
        mean = values.nanmean(1, keepdim=True).nan_to_num()
        deviation = (values - mean).square().nanmean(1).nan_to_num(1).sqrt()
        self.bias.data = mean.view_as(self.bias)
        # Half the data's deviation: at the whole of it, the decoder has too little reason to read z.
        self.spread.data = (deviation / 2).clamp(min=0.01).expm1().log().view_as(self.spread)

    def each(self, output: Tensor, target: Tensor) -> Tensor:
        """Before the sum over an item's numbers."""
        deviation = softplus(self.spread) + SMALLEST_DEVIATION
        error = (self.expected(output) - target) / deviation
        return 0.5 * error.square() + (deviation.log() + 0.5 * math.log(2 * math.pi))

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        return self.each(output, target).flatten(1).sum(1)

    def expected(self, output: Tensor) -> Tensor:
        return output.float() + self.bias


class Mixed(nn.Module):
    """For a table: Gaussian, Bernoulli and categorical columns, in that order. A missing cell (NaN) costs nothing."""

    def __init__(self, numeric: int, binary: int, categories: Sequence[int]) -> None:
        super().__init__()
        self.normal = Normal((numeric,))
        self.widths = [numeric, binary, *categories]

    def start_from(self, items: Tensor) -> None:
        self.normal.start_from(items[:, : self.widths[0]])

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        outputs, targets = output.float().split(self.widths, 1), target.nan_to_num().split(self.widths, 1)
        costs = [
            self.normal.each(outputs[0], targets[0]),
            binary_cross_entropy_with_logits(outputs[1], (targets[1] + 1) / 2, reduction="none"),
            *(-logits.log_softmax(1) * one_hot for logits, one_hot in zip(outputs[2:], targets[2:], strict=True)),
        ]
        return torch.cat(costs, 1).masked_fill(target.isnan(), 0).sum(1)

    def expected(self, output: Tensor) -> Tensor:
        numeric, binary, *categorical = output.float().split(self.widths, 1)
        return torch.cat([self.normal.expected(numeric), binary.sigmoid(), *(c.softmax(1) for c in categorical)], 1)


def _per_channel(shape: Shape) -> Shape:
    return shape[0], *[1] * (len(shape) - 1)


def _channels_first(items: Tensor) -> Tensor:
    return items.transpose(0, 1).flatten(1)


def likelihood_for(config: ModelConfig) -> Bernoulli | Normal | Mixed:
    if isinstance(config.preprocessing, TablePreprocessing):
        features = config.preprocessing.in_network_order
        numeric, binary = (sum(feature.kind == kind for feature in features) for kind in (0, 1))
        return Mixed(numeric, binary, [feature.width for feature in features[numeric + binary :]])
    return (Bernoulli if config.likelihood == "bernoulli" else Normal)(config.preprocessing.input_shape)
