"""A VAE's convolutions as the equivalent operations that a processor's kernels are good at."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, conv_transpose2d

from latentune.models.networks import unfold_pixels
from latentune.models.vae import VAE

#: With so few channels, a convolution leaves most of each vector register idle.
FEW_CHANNELS = 4


@contextmanager
def fast_convolutions(vae: VAE, items: Tensor) -> Iterator[None]:
    """Within the block only the rounding changes. `items` (n, *input_shape) are to try that on."""
    with _rewritten(vae if items.is_cpu and items.ndim == 4 and _bears_rewriting(vae, items) else nn.Identity()):
        yield


@contextmanager
def _rewritten(network: nn.Module) -> Iterator[None]:
    forwards: dict[type, Any] = {nn.Conv2d: _convolution, nn.ConvTranspose2d: _transposed}
    layers = [layer for layer in network.modules() if type(layer) in forwards and _is_plain(layer)]
    for layer in layers:
        layer.forward = partial(forwards[type(layer)], layer)
    try:
        yield
    finally:
        for layer in layers:
            del layer.forward


def _bears_rewriting(vae: VAE, items: Tensor) -> bool:
    """An imported network may not: its `view`, for one, fails on channels-last tensors."""
    copy = deepcopy(vae).train()
    with torch.random.fork_rng(devices=[]), _rewritten(copy), suppress(RuntimeError, TypeError):
        copy.reconstruction_loss(copy.encode(items).mean, items).sum().backward()
        return True
    return False


def _ready(tensor: Tensor) -> Tensor:
    """(n, C, H, W) in autocast's precision, and channels-last even if C is 1, where PyTorch cannot tell."""
    kind = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else tensor.dtype
    tensor = tensor.to(kind, memory_format=torch.channels_last).contiguous(memory_format=torch.channels_last)
    return tensor if tensor.shape[1] > 1 else tensor.squeeze(1).unsqueeze(3).permute(0, 3, 1, 2)


def _is_plain(layer: Any) -> bool:
    dense = layer.groups == 1 and layer.dilation == (1, 1) and layer.output_padding == (0, 0)
    return (
        dense and "forward" not in vars(layer) and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    )


def _convolution(layer: nn.Conv2d, images: Tensor) -> Tensor:
    return conv2d(_ready(images), _ready(layer.weight), layer.bias, layer.stride, layer.padding)


def _transposed(layer: nn.ConvTranspose2d, images: Tensor) -> Tensor:
    images, kernel = _ready(images), _ready(layer.weight)
    bias = kernel.new_zeros(layer.out_channels) if layer.bias is None else layer.bias.to(kernel.dtype)
    return _Transposed.apply(images, kernel, bias, layer.stride, layer.padding)


class _Transposed(torch.autograd.Function):
    """Its gradients are those of the plain convolution, with input and output swapped, whose kernels are faster."""

    @staticmethod
    def forward(context: Any, images: Tensor, kernel: Tensor, bias: Tensor, stride: Any, padding: Any) -> Tensor:
        context.save_for_backward(images, kernel)
        context.geometry = stride, padding
        if kernel.shape[1] <= FEW_CHANNELS and (*kernel.shape[2:], *stride, *padding) == (4, 4, 2, 2, 1, 1):
            return _folded(images, kernel, bias)
        return conv_transpose2d(images, kernel, bias, stride, padding)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (images, kernel), gradient = context.saved_tensors, _ready(gradient)
        settings = *context.geometry, (1, 1), False, (0, 0), 1, (False, True, False)
        of_kernel = torch.ops.aten.convolution_backward(images, gradient, kernel, None, *settings)[1]
        return conv2d(gradient, kernel, None, *context.geometry), of_kernel, gradient.sum((0, 2, 3)), None, None


def _folded(images: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """A 4×4 transposed convolution of stride 2: one product gives all 16 taps, which are then shifted and added."""
    (n, inputs, height, width), outputs = images.shape, len(bias)
    rows = kernel.reshape(inputs, -1).T.repeat(n, 1, 1)
    taps = rows.bmm(images.flatten(2)).view(n, outputs, 2, 2, 2, 2, height, width)
    pixels = bias.view(-1, 1, 1, 1, 1).expand(n, outputs, 2, 2, height + 1, width + 1).contiguous()
    for down, across in product((0, 1), repeat=2):
        pixels[..., down : down + height, across : across + width] += taps[:, :, down, :, across]
    return unfold_pixels(pixels.flatten(1, 3), 2)[..., 1:-1, 1:-1].clone()
