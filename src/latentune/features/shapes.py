"""The shape in an image, by two fixed descriptors: one of it as it stands, and one that no turn changes."""

from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import avg_pool2d, grid_sample, normalize

from latentune.data import Dataset
from latentune.data.images.filters import derivatives, gaussian
from latentune.features import Featuriser
from latentune.vae.model import Model

TINY = 1e-8


class Edges(Featuriser):
    """A histogram of oriented gradients (Dalal and Triggs, 2005) in each cell of a grid."""

    cells: int = 6
    directions: int = 8
    scale: float = 0.7

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        return cls() if model.preprocessing.kind == "image" else None

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        x, y, *_ = (each[:, None] for each in derivatives(inputs.mean(1), self.scale))
        angles = _angles(self.directions).to(inputs)[:, None, None]
        lengths = (x**2 + y**2 + TINY).sqrt()
        cosines = (x * angles.cos() + y * angles.sin()) / lengths
        votes = lengths * cosines.relu().square().square()
        down, across = (gaussian(side, self.cells, side / self.cells / 2).to(inputs) for side in votes.shape[-2:])
        return normalize((down @ votes @ across.T + TINY).sqrt().flatten(1))


class Outline(Featuriser):
    """Fourier descriptors: the amplitude of each frequency around rings that share the figure's centre and size.

    The figure is what differs from the colour of the image's border.
    """

    rings: int = 8
    frequencies: int = 16
    floor: float = 0.003  # a root would magnify the noise in smaller amplitudes

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        return cls() if model.preprocessing.kind == "image" else None

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        border = torch.cat([inputs[..., 0, :], inputs[..., -1, :], inputs[..., 0], inputs[..., -1]], -1)
        contrast = (inputs - border.mean(-1)[..., None, None]).square().mean(1) + TINY
        angles = _angles(4 * self.frequencies).to(inputs)
        polar = grid_sample(contrast[:, None].sqrt(), _circles(contrast, 2 * self.rings, angles), align_corners=False)
        polar = normalize(avg_pool2d(polar, (2, 1)).flatten(1)).unflatten(1, (self.rings, -1))
        phases = angles[:, None] * torch.arange(self.frequencies).to(inputs)
        powers = ((polar @ phases.cos()).square() + (polar @ phases.sin()).square()) * self.rings / len(angles)
        return (powers + self.floor**2).pow(0.25).flatten(1)


def _angles(count: int) -> Tensor:
    return torch.arange(count) * 2 * torch.pi / count


def _circles(mass: Tensor, count: int, angles: Tensor) -> Tensor:
    """A grid (n, count, A, 2) around the centre of each `mass` (n, H, W), out to twice its radius of gyration."""
    height, width = mass.shape[-2:]
    mass = mass / mass.sum((1, 2), keepdim=True)

    def mean(values: Tensor) -> Tensor:
        return (mass * values).sum((1, 2), keepdim=True)

    x, y = torch.arange(width).to(mass) + 0.5, torch.arange(height).to(mass)[:, None] + 0.5
    centre_x, centre_y = mean(x), mean(y)
    radius = mean((x - centre_x) ** 2 + (y - centre_y) ** 2).sqrt()
    radii = 2 * radius * (torch.arange(count).to(mass)[:, None] + 0.5) / count
    places = [(centre_x + radii * angles.cos()) / width, (centre_y + radii * angles.sin()) / height]
    return 2 * torch.stack(places, -1) - 1
