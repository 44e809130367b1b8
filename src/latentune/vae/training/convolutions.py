"""Speeds up chains of small convolutions on a CPU by changing their memory layout. Only the rounding changes.

The kernels work along an image's rows, and a small image's are too short to fill them. So part of the batch becomes
a third, innermost side: (n, C, H, W) is held as (groups, C, H, W, n / groups), channels-last, and each layer becomes a
3-D one that does nothing along that side. Unless that is known to be safe and faster, a chain is just channels-last.
All this leans on PyTorch's internals, so each chain is first compared with PyTorch's own result and gradients.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

import torch
from torch import Tensor, nn

from latentune.machine import has_bf16_vectors

#: Kernel, stride and padding. oneDNN's 3-D weight gradient is wrong for some others, and for maps near a kernel's size.
USUAL_SHAPES = {(4, 2, 1), (4, 2, 2), (3, 1, 1), *((side, side, 0) for side in range(1, 5))}
SMALLEST_MAP = 8
#: Shorter rows waste the kernels' time, and far longer ones the cache.
SHORTEST_ROW = 24
#: With so few output channels, a transposed convolution leaves most of each vector register unused.
FEW_CHANNELS = 4
POINTWISE = (nn.Identity, nn.ReLU, nn.LeakyReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh)
#: Relative to a tensor's norm. Rounding to bf16 gives about 0.01.
TOLERANCE, TOLERANCE_IN_FP32 = 0.05, 0.001
#: A fault shows in every draw. A small gradient that cancels to nearly nothing, and so rounds badly, shows in few.
DRAWS = 3
#: Whether a chain gave PyTorch's result, by its layers, the shape that was tried, and the precision.
_agreed: dict[tuple[str, torch.Size, torch.dtype], bool] = {}


@contextmanager
def fast_convolutions(module: nn.Module) -> Iterator[None]:
    """Within the block, speeds up each `Sequential` of `module` that has only activations between its convolutions."""
    chains = [(chain, span) for chain in module.modules() if (span := _span(chain))]
    for chain, span in chains:
        layers = list(chain)  # type: ignore[call-overload]
        before, inner, after = (
            nn.Sequential(*part) for part in (layers[: span.start], layers[span], layers[span.stop :])
        )
        chain.forward = partial(_forward, before, inner, after, repr(inner))
    try:
        yield
    finally:
        for chain, _ in chains:
            del chain.forward


def _span(chain: Any) -> slice | None:
    if not isinstance(chain, nn.Sequential) or getattr(chain.forward, "__func__", None) is not nn.Sequential.forward:
        return None
    places = [place for place, layer in enumerate(chain) if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)]
    span = slice(places[0], places[-1] + 1) if len(places) > 1 else None
    return span if span and all(map(_is_usual, list(chain)[span])) else None


def has_hooks(layer: nn.Module) -> bool:
    return any((layer._forward_hooks, layer._forward_pre_hooks, layer._backward_hooks, layer._backward_pre_hooks))


def _is_usual(layer: Any) -> bool:
    if has_hooks(layer):
        return False
    if type(layer) not in (nn.Conv2d, nn.ConvTranspose2d):
        return type(layer) in POINTWISE
    sides = set(zip(layer.kernel_size, layer.stride, layer.padding, strict=False))
    dense = (layer.groups, layer.dilation, layer.output_padding, layer.padding_mode) == (1, (1, 1), (0, 0), "zeros")
    return "forward" not in vars(layer) and dense and len(sides) == 1 and sides <= USUAL_SHAPES and layer.weight.is_cpu


def _forward(before: nn.Sequential, span: nn.Sequential, after: nn.Sequential, name: str, x: Tensor) -> Tensor:
    x = before(x)
    if x.ndim != 4 or not len(x):
        return after(span(x))
    shape = x[: 2 * SHORTEST_ROW].shape  # a larger batch is cut into groups of about that size
    if (key := (name, shape, _narrowed(x[:1]).dtype)) not in _agreed:
        _agreed[key] = any(_agrees(span, shape, seed) for seed in range(DRAWS))
    return after(_quickly(span, x) if _agreed[key] else span(x))


@torch.enable_grad()
def _agrees(span: nn.Sequential, shape: torch.Size, seed: int) -> bool:
    """With random weights and images, and without the activations, at whose kinks rounding would count as a fault."""
    chain = nn.Sequential(*(deepcopy(layer) for layer in span if not isinstance(layer, POINTWISE))).requires_grad_()
    random = torch.Generator().manual_seed(seed)
    for parameter in chain.parameters():
        nn.init.normal_(parameter, std=parameter[0].numel() ** -0.5, generator=random)
    x = torch.randn(shape, generator=random).requires_grad_()
    with torch.autocast("cpu", enabled=False):
        plain = chain(x)
        weights = torch.rand(plain.shape, generator=random)
        expected = plain, *torch.autograd.grad(plain, [x, *chain.parameters()], weights)
    try:
        quick = _quickly(chain, x)
        found = quick, *torch.autograd.grad(quick, [x, *chain.parameters()], weights)
        tolerance = TOLERANCE if torch.is_autocast_enabled("cpu") else TOLERANCE_IN_FP32
        return all((one - other).norm() <= tolerance * other.norm() for one, other in zip(found, expected, strict=True))
    except (RuntimeError, TypeError, AttributeError):
        return False


def _quickly(span: nn.Sequential, x: Tensor) -> Tensor:
    x = _narrowed(x)
    if _batch_last_pays(x) and _smallest_map(span, min(x.shape[2:])) >= SMALLEST_MAP:
        groups = max(count for count in range(1, max(len(x) // SHORTEST_ROW, 1) + 1) if len(x) % count == 0)
        x = x.unflatten(0, (groups, -1)).movedim(1, -1)
    x = _channels_last(x)
    for layer in span:
        x = layer(x) if isinstance(layer, POINTWISE) else _convolution(layer, x)
    return _AsUsual.apply(x)


def _batch_last_pays(x: Tensor) -> bool:
    """Only in bf16: in fp32 that layout gains little with AVX-512, and is slower with AVX2."""
    return x.dtype == torch.bfloat16 and has_bf16_vectors()


def _smallest_map(span: Any, side: int) -> int:
    """The least, over the layers, of the larger of a layer's input and output."""
    larger = []
    for layer in (layer for layer in span if not isinstance(layer, POINTWISE)):
        stride, overhang = layer.stride[0], 2 * layer.padding[0] - layer.kernel_size[0]
        before, side = side, (side - 1) * stride - overhang if layer.transposed else (side + overhang) // stride + 1
        larger.append(max(before, side))
    return min(larger)


def _narrowed(tensor: Tensor) -> Tensor:
    return tensor.to(torch.get_autocast_dtype("cpu")) if torch.is_autocast_enabled("cpu") else tensor


def _channels_last(tensor: Tensor) -> Tensor:
    """Forces channels-last strides even where a side is 1, for which PyTorch would assume the contiguous layout."""
    last = tensor.movedim(1, -1)
    return last.contiguous().view(-1).view(last.shape).movedim(-1, 1)


class _AsUsual(torch.autograd.Function):
    """Back to a contiguous (n, C, H, W). Its gradient is laid out as its input was, since mixed layouts are slow."""

    @staticmethod
    def forward(context: Any, x: Tensor) -> Tensor:
        context.groups = len(x) if x.ndim == 5 else None
        usual = (x.movedim(-1, 1) if context.groups else x).clone(memory_format=torch.contiguous_format)
        return usual.flatten(0, -4).detach()

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        groups = context.groups
        return _channels_last(gradient.unflatten(0, (groups, -1)).movedim(1, -1) if groups else gradient)


def _convolution(layer: Any, x: Tensor) -> Tensor:
    third_side = (1,) * (x.ndim - 4)
    kernel = _channels_last(_narrowed(layer.weight).view(*layer.weight.shape, *third_side))
    bias = kernel.new_zeros(layer.out_channels) if layer.bias is None else _narrowed(layer.bias)
    stride, padding = layer.stride + third_side, layer.padding + (0,) * len(third_side)
    if layer.transposed:
        return _Transposed.apply(x, kernel, bias, stride, padding)
    return torch.convolution(x, kernel, bias, *_settings(stride, padding, False))


def _settings(stride: tuple[int, ...], padding: tuple[int, ...], transposed: bool) -> Any:
    return stride, padding, (1,) * len(stride), transposed, (0,) * len(stride), 1


class _Transposed(torch.autograd.Function):
    """Its gradients are those of the plain convolution, with input and output swapped, whose kernels are faster."""

    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, bias: Tensor, stride: Any, padding: Any) -> Tensor:
        context.save_for_backward(x, kernel)
        context.plain = _settings(stride, padding, False)
        if len(bias) <= FEW_CHANNELS and (kernel.shape[2], stride[0], padding[0]) == (4, 2, 1):
            return _folded(x, kernel, bias)
        return torch.convolution(x, kernel, bias, *_settings(stride, padding, True))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (x, kernel), gradient = context.saved_tensors, _channels_last(gradient)
        of_kernel = torch.ops.aten.convolution_backward(x, gradient, kernel, None, *context.plain, (False, True, False))
        of_bias = gradient.sum([0, *range(2, gradient.ndim)])
        return torch.convolution(gradient, kernel, None, *context.plain), of_kernel[1], of_bias, None, None


def _folded(x: Tensor, kernel: Tensor, bias: Tensor) -> Tensor:
    """A 4×4 transposed convolution of stride 2: one product gives all 16 taps, which are then shifted and added."""
    n, inputs, height, width, *row = x.shape
    taps = kernel.reshape(inputs, -1).T @ x.movedim(1, -1).reshape(-1, inputs).T
    taps = taps.view(len(bias), 2, 2, 2, 2, n, height, width, -1)
    pixels = bias.view(-1, 1, 1, 1, 1, 1, 1).expand(-1, 2, 2, n, height + 1, width + 1, taps.shape[-1]).contiguous()
    for down, across in product((0, 1), repeat=2):
        pixels[..., down : down + height, across : across + width, :] += taps[:, down, :, across]
    whole = pixels.permute(3, 0, 4, 1, 5, 2, 6).reshape(n, len(bias), 2 * height + 2, 2 * width + 2, *row)
    return whole[:, :, 1:-1, 1:-1].detach()
