"""How a decoder's output explains an item. `forward(output, target)` is -log p(x|z) in nats: (n,)."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from latentune.data import Shape
from latentune.machine import LOWEST_EXPONENT
from latentune.preprocessing.columns.base import Law
from latentune.preprocessing.columns.count import Counts
from latentune.preprocessing.tables import TablePreprocessing
from latentune.vae.config import ModelConfig

# Without a floor, a constant column or channel would earn an unbounded likelihood.
SMALLEST_DEVIATION = 0.02


class _CrossEntropy(torch.autograd.Function):
    """Binary cross-entropy of logits and targets (n, D): (n,). PyTorch's own spends most of its time in log1p."""

    @staticmethod
    def forward(context: Any, logits: Tensor, target: Tensor) -> Tensor:
        context.save_for_backward(logits, target)
        return logits.relu().addcmul_(logits, target, value=-1).sub_(logits.abs().sigmoid_().log_()).sum(1)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        logits, target = context.saved_tensors
        return logits.clamp(min=LOWEST_EXPONENT).sigmoid_().sub_(target).mul_(gradient[:, None]), None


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
        """The loss of each of an item's numbers, before they are summed."""
        deviation = softplus(self.spread) + SMALLEST_DEVIATION
        error = (self.expected(output) - target) / deviation
        return 0.5 * error.square() + (deviation.log() + 0.5 * math.log(2 * math.pi))

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        return self.each(output, target).flatten(1).sum(1)

    def expected(self, output: Tensor) -> Tensor:
        return output.float() + self.bias


class NegativeBinomial(nn.Module):
    """For the G + 1 inputs that `Counts` makes of G columns, each with a learned dispersion.

    An output is the logarithm of a count's mean at the usual total. The row's own total scales that mean, and is
    itself modelled by a Gaussian.
    """

    centre: Tensor
    scale: Tensor

    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.register_buffer("centre", torch.tensor(counts.centre), persistent=False)
        self.register_buffer("scale", torch.tensor(counts.scale), persistent=False)
        self.bias = nn.Parameter(torch.zeros(len(counts.names)))
        self.log_shape = nn.Parameter(torch.zeros(len(counts.names)))
        self.depth = Normal((1,))

    def start_from(self, items: Tensor) -> None:
        self.bias.data = self._scaled_counts(items).nanmean(0).nan_to_num().add(0.01).log()
        self.depth.start_from(items[:, -1:])

    def _scaled_counts(self, inputs: Tensor) -> Tensor:
        return (inputs[:, :-1] * self.scale + self.centre).expm1().clamp(min=0)

    def _log_means(self, output: Tensor) -> Tensor:
        return (output[:, :-1] + self.bias).clamp(-20, 20)

    def each(self, output: Tensor, target: Tensor) -> Tensor:
        """The loss of each count, and then of the total: (n, G + 1)."""
        log_depth = target[:, -1:]
        counts = self._scaled_counts(target) * log_depth.exp()
        logits = self._log_means(output) + log_depth - self.log_shape
        law = torch.distributions.NegativeBinomial(self.log_shape.exp(), logits=logits, validate_args=False)
        return torch.cat([-law.log_prob(counts), self.depth.each(output[:, -1:], log_depth)], 1)

    def expected(self, output: Tensor) -> Tensor:
        inputs = (softplus(self._log_means(output)) - self.centre) / self.scale
        return torch.cat([inputs, self.depth.expected(output[:, -1:])], 1)


class Mixed(nn.Module):
    """For a table: Gaussian, Bernoulli and categorical inputs, then any counts. A missing cell (NaN) costs nothing."""

    def __init__(self, numeric: int, binary: int, categories: Sequence[int], counts: Counts | None = None) -> None:
        super().__init__()
        self.normal = Normal((numeric,))
        self.counts = NegativeBinomial(counts) if counts else None
        self.widths = [numeric, binary, *categories, counts.width if counts else 0]

    def start_from(self, items: Tensor) -> None:
        numeric, *_, counts = items.split(self.widths, 1)
        self.normal.start_from(numeric)
        if self.counts:
            self.counts.start_from(counts)

    def forward(self, output: Tensor, target: Tensor) -> Tensor:
        outputs, targets = output.float().split(self.widths, 1), target.nan_to_num().split(self.widths, 1)
        costs = [
            self.normal.each(outputs[0], targets[0]),
            binary_cross_entropy_with_logits(outputs[1], (targets[1] + 1) / 2, reduction="none"),
            *(-logits.log_softmax(1) * one_hot for logits, one_hot in zip(outputs[2:-1], targets[2:-1], strict=True)),
            *([self.counts.each(outputs[-1], targets[-1])] if self.counts else []),
        ]
        return torch.cat(costs, 1).masked_fill(target.isnan(), 0).sum(1)

    def expected(self, output: Tensor) -> Tensor:
        numeric, binary, *categorical, counts = output.float().split(self.widths, 1)
        parts = [self.normal.expected(numeric), binary.sigmoid(), *(logits.softmax(1) for logits in categorical)]
        return torch.cat([*parts, self.counts.expected(counts) if self.counts else counts], 1)


def _per_channel(shape: Shape) -> Shape:
    return shape[0], *[1] * (len(shape) - 1)


def _channels_first(items: Tensor) -> Tensor:
    return items.transpose(0, 1).flatten(1)


def likelihood_for(config: ModelConfig) -> Bernoulli | Normal | Mixed:
    if isinstance(config.preprocessing, TablePreprocessing):
        features = config.preprocessing.in_network_order

        def widths(law: Law) -> list[int]:
            return [feature.width for feature in features if feature.likelihood == law]

        counts = next((feature for feature in features if isinstance(feature, Counts)), None)
        return Mixed(sum(widths("normal")), sum(widths("bernoulli")), widths("categorical"), counts)
    return (Bernoulli if config.likelihood == "bernoulli" else Normal)(config.preprocessing.input_shape)
