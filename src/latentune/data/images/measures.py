"""Simple measures of an image, such as its size or colour. Augmentation changes them, and they may define a class."""

import torch
from torch import Tensor

TINY = 1e-6


def measure(images: Tensor) -> dict[str, Tensor]:
    """(n, C, H, W) to a few numbers (n, m) for each quality. The figure is what differs from the median colour."""
    height, width = images.shape[-2:]
    ground = images.flatten(2).topk(height * width // 2 + 1).values[..., -1:, None]  # ONNX has no median
    contrast = (images - ground).square().mean(1)
    # Without its faint part, so that noise all over the ground does not outweigh a small figure.
    figure = (contrast - contrast.amax((1, 2), keepdim=True) / 4).relu() + TINY**2
    figure = figure / figure.sum((1, 2), keepdim=True)

    def over_figure(values: Tensor) -> Tensor:
        return (values * figure).sum((-1, -2))

    colours = torch.stack([images.mean((2, 3)), over_figure(images.transpose(0, 1)).T], 1)
    brightness = colours.mean(2)
    tints = (colours - brightness[..., None]) / (brightness[..., None] + 0.02)
    x = (torch.arange(width) / max(height, width)).to(images)
    y = (torch.arange(height) / max(height, width)).to(images)[:, None]
    centre = [over_figure(x), over_figure(y)]
    x, y = x - centre[0][:, None, None], y - centre[1][:, None, None]
    radius = over_figure(x**2 + y**2).sqrt() + 1e-3
    x, y = x / radius[:, None, None], y / radius[:, None, None]
    upright, slanted = _edge_directions(images)
    measures = {
        "brightness": [*brightness.unbind(1), contrast.mean((1, 2)).sqrt()],
        "colour": [*tints.flatten(1).unbind(1)] if images.shape[1] > 1 else [],
        "size": [radius.log(), -figure.square().sum((1, 2)).log()],
        "position": centre,
        "orientation": [over_figure(x**2 - y**2), over_figure(x * y), upright, slanted],
        "handedness": [slanted, *(over_figure(x**power * y ** (3 - power)) for power in range(4))],
    }
    return {quality: torch.stack(each, 1) for quality, each in measures.items() if each}


def _edge_directions(images: Tensor) -> tuple[Tensor, Tensor]:
    """The mean cosine and sine of twice the edges' angle, each (n,)."""
    falling = images[..., 1:, 1:] - images[..., :-1, :-1]
    rising = images[..., :-1, 1:] - images[..., 1:, :-1]
    energy = (falling**2 + rising**2).sum((1, 2, 3)) + TINY
    return (2 * falling * rising).sum((1, 2, 3)) / energy, (falling**2 - rising**2).sum((1, 2, 3)) / energy
