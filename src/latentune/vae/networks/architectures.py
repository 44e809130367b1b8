"""Encoders and decoders. An encoder ends in 2d numbers; a decoder starts from d."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, normalize

from latentune.data import Shape
from latentune.messages import LatentuneError

Networks = tuple[nn.Module, nn.Module]

CONV_WIDTHS = (32, 64, 96, 192)
SLIM_WIDTHS = (16, 48, 64, 128)
LARGEST_UNFOLDED_SIDE = 40
FACTOR_FEATURES = 320
MAP_CHANNELS = 16
#: Batch normalisation lets these take large steps.
NORMALISED = ("conv", "slim", "texture")


class Crop(nn.Module):
    """Cuts a decoder's output to size, since repeated doubling overshoots a side that is not a power of two."""

    def __init__(self, height: int, width: int) -> None:
        super().__init__()
        self.height, self.width = height, width

    def forward(self, images: Tensor) -> Tensor:
        return images[..., : self.height, : self.width]


class Unfold(nn.PixelShuffle):
    """(n, C × fold², H, W) to (n, C, H × fold, W × fold), twice as fast on a processor as PyTorch's own."""

    def forward(self, images: Tensor) -> Tensor:
        n, _, height, width = images.shape
        fold = self.upscale_factor
        blocks = images.unflatten(1, (-1, fold, fold))
        return blocks.permute(0, 1, 4, 2, 5, 3).reshape(n, -1, height * fold, width * fold)


class BatchNorm(nn.BatchNorm2d):
    def forward(self, images: Tensor) -> Tensor:
        # On MPS, its gradient for channels-last images fails or is wrong (pytorch/pytorch#175189).
        return super().forward(images.contiguous() if images.is_mps else images)


class Normalised(nn.Sequential):
    """Marks a chain in which batch normalisation follows each layer that has no bias, so that Muon can train it."""


def _shrunk(shape: Shape, by: int) -> tuple[int, int]:
    return -(-shape[1] // by), -(-shape[2] // by)


def _pooled(inputs: int, outputs: int, kernel: int, stride: int, pool: bool) -> list[nn.Module]:
    # Pooling before the normalisation leaves it a quarter of the work.
    return [
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False),
        nn.MaxPool2d(2, ceil_mode=True) if pool else nn.Identity(),
        BatchNorm(outputs),
        nn.ReLU(inplace=True),
    ]


def _doubling(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.ConvTranspose2d(inputs, outputs, 4, 2, 1), nn.ReLU(inplace=True)]


def _halving(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 4, 2, 1), nn.ReLU(inplace=True)]


def _dense(*widths: int) -> list[nn.Module]:
    return [m for a, b in pairwise(widths) for m in (nn.Linear(a, b), nn.ReLU(inplace=True))]


def _unfolding(inputs: int, shape: Shape, fold: int) -> list[nn.Module]:
    """Writes fold × fold pixels as channels: a convolution with one output channel wastes the processor."""
    return [nn.Conv2d(inputs, shape[0] * fold**2, 3, padding=1), Unfold(fold), Crop(*shape[1:])]


def conv(shape: Shape, latents: int, widths: tuple[int, ...] = CONV_WIDTHS) -> Networks:
    """For classification: max pooling makes it robust to small shifts. Large images start with a stride."""
    layers, shrink = _trunk(shape, widths, _stride(shape))
    features = widths[-1] * math.prod(_shrunk(shape, shrink))
    return Normalised(*layers, nn.Flatten(), nn.Linear(features, 2 * latents)), _conv_decoder(shape, latents)


def texture(shape: Shape, latents: int) -> Networks:
    """Keeps the finest detail, and averages over positions. So it can train on small windows of large images."""
    layers = _trunk(shape, SLIM_WIDTHS, stride=1)[0]
    encoder = Normalised(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(SLIM_WIDTHS[-1], 2 * latents))
    return encoder, _conv_decoder(shape, latents)


def _stride(shape: Shape) -> int:
    return math.ceil(max(shape[1:]) / LARGEST_UNFOLDED_SIDE)


def _trunk(shape: Shape, widths: tuple[int, ...], stride: int) -> tuple[list[nn.Module], int]:
    """The convolutions, and how many times they shrink a side."""
    side = max(shape[1:])
    layers: list[nn.Module] = []
    inputs, shrink = shape[0], stride
    for depth, width in enumerate(widths):
        pool = side / shrink > 2 and (depth > 0 or side > 12)
        kernel, step = (3, 1) if depth else (2 * stride + 3, stride)
        layers += _pooled(inputs, width, kernel, step, pool)
        inputs, shrink = width, shrink * (1 + pool)
    return layers, shrink


def _conv_decoder(shape: Shape, latents: int) -> nn.Module:
    stride = _stride(shape)
    seed = (48, *_shrunk(shape, 4 * stride))
    return nn.Sequential(
        *_dense(latents, 256, math.prod(seed)),
        nn.Unflatten(1, seed),
        *_doubling(48, 32),
        *_unfolding(32, shape, 2 * stride),
    )


def folded(shape: Shape, latents: int) -> Networks:
    """For disentangling: `conv64` with its two costliest layers replaced by folding pixels into channels."""
    fold = -(-max(shape[1:]) // 16)
    grid = _shrunk(shape, 4 * fold)
    padding = (0, grid[1] * 4 * fold - shape[2], 0, grid[0] * 4 * fold - shape[1])
    features = 64 * math.prod(grid)
    encoder = nn.Sequential(
        nn.ZeroPad2d(padding) if any(padding) else nn.Identity(),
        nn.Conv2d(shape[0], 32, fold, fold),
        nn.ReLU(inplace=True),
        *_halving(32, 32),
        *_halving(32, 64),
        nn.Flatten(),
        *_dense(features, 256),
        nn.Linear(256, 2 * latents),
    )
    decoder = nn.Sequential(
        *_dense(latents, 256, features),
        nn.Unflatten(1, (64, *grid)),
        *_doubling(64, 32),
        *_doubling(32, 32),
        nn.Conv2d(32, shape[0] * fold**2, 1),
        Unfold(fold),
        Crop(*shape[1:]),
    )
    return encoder, decoder


def conv64(shape: Shape, latents: int) -> Networks:
    """The network of Locatello et al.'s study."""
    if shape[1:] != (64, 64):
        raise LatentuneError("--arch conv64 takes square images of 64 pixels. Add --size 64, or use folded.")
    encoder = nn.Sequential(
        *(*_halving(shape[0], 32), *_halving(32, 32), *_halving(32, 64), *_halving(64, 64)),
        nn.Flatten(),
        *_dense(1024, 256),
        nn.Linear(256, 2 * latents),
    )
    decoder = nn.Sequential(
        *_dense(latents, 256, 1024),
        nn.Unflatten(1, (64, 4, 4)),
        *(*_doubling(64, 64), *_doubling(64, 32), *_doubling(32, 32)),
        nn.ConvTranspose2d(32, shape[0], 4, 2, 1),
    )
    return encoder, decoder


def mlp(shape: Shape, latents: int) -> Networks:
    features = math.prod(shape)
    encoder = nn.Sequential(nn.Flatten(), *_dense(features, 256, 256), nn.Linear(256, 2 * latents))
    decoder = nn.Sequential(*_dense(latents, 256, 256), nn.Linear(256, features), nn.Unflatten(1, shape))
    return encoder, decoder


class Pyramid(nn.Module):
    """Maps (n, C, H, W) to features of two scales, averaged over positions, beside a coarse map of where things are."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.coarser = nn.Sequential(*_pooled(channels, 2 * channels, 3, 2, pool=False))
        self.places = nn.Conv2d(2 * channels, MAP_CHANNELS, 1, bias=False)

    def forward(self, fine: Tensor) -> Tensor:
        coarse = self.coarser(fine)
        parts = adaptive_avg_pool2d(fine, 1), adaptive_avg_pool2d(coarse, 1), self.places(coarse)
        return torch.cat([part.flatten(1) for part in parts], 1)


def _normalised_dense(*widths: int) -> list[nn.Module]:
    return [m for a, b in pairwise(widths) for m in (nn.Linear(a, b, bias=False), nn.BatchNorm1d(b), nn.ReLU(True))]


def factor_trunk(shape: Shape) -> nn.Sequential:
    """Items to FACTOR_FEATURES features. Those averaged over positions let it know a shape wherever that stands."""
    if len(shape) == 1:
        return Normalised(*_normalised_dense(shape[0], FACTOR_FEATURES, FACTOR_FEATURES))
    fold = -(-max(shape[1:]) // 16)
    features = 64 + 128 + MAP_CHANNELS * math.prod(_shrunk(shape, 4 * fold))
    return Normalised(
        *_pooled(shape[0], 32, 2 * fold - 1 if fold > 1 else 3, fold, pool=False),
        *_pooled(32, 64, 3, 2, pool=False),
        Pyramid(64),
        nn.BatchNorm1d(features, affine=False),
        *_normalised_dense(features, FACTOR_FEATURES, FACTOR_FEATURES),
    ).to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class Components(nn.Linear):
    """Features (n, F) to their first d principal components (n, d), at one length. It is solved for, and never trained.

    A few components, such as a photograph's colour, hold most of the variance, and a network that trains on the
    features themselves learns little else. So each is shrunk by the root of its deviation.
    """

    def __init__(self, features: int, components: int) -> None:
        super().__init__(features, components)
        self.requires_grad_(False)

    def fit(self, features: Tensor) -> None:
        centre = features.mean(0)
        _, sizes, axes = torch.linalg.svd(features - centre, full_matrices=False)
        count = min(self.out_features, int((sizes > 1e-4 * sizes[0]).sum()))
        self.weight.zero_()[:count] = axes[:count] / sizes[:count, None].sqrt()
        self.bias.copy_(-self.weight @ centre)

    def forward(self, features: Tensor) -> Tensor:
        return normalize(super().forward(features)) * self.out_features**0.5


def adapter(shape: Shape, latents: int) -> Networks:
    """A VAE over another model's features. Its means start as their principal components."""
    head = nn.Linear(latents, 2 * latents)
    nn.init.eye_(head.weight)
    nn.init.zeros_(head.bias)
    return nn.Sequential(Components(shape[0], latents), head), mlp(shape, latents)[1]


ARCHITECTURES: dict[str, Callable[[Shape, int], Networks]] = {
    "conv": conv,
    "slim": partial(conv, widths=SLIM_WIDTHS),
    "texture": texture,
    "folded": folded,
    "conv64": conv64,
    "mlp": mlp,
    "adapter": adapter,
}
