"""Random changes that keep an item's class, made to a whole batch at once on its device."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from latentune.data.items import Shape
from latentune.errors import LatentuneError
from latentune.options import Augment

BEND_POINTS = 4


@dataclass(frozen=True)
class Augmentation:
    """Each strength is the largest change either way."""

    rotation: float = 0.0  # radians
    scale: float = 0.0
    shear: float = 0.0
    shift: float = 0.0  # of the image's side
    bend: float = 0.0  # the deviation of a smooth displacement, in half sides
    mirror: bool = False
    light: float = 0.0  # of brightness and contrast
    noise: float = 0.0  # for rows of numbers, as a share of the columns' mean deviation
    turns: int = 1  # classes that quarter turns make of each class
    mirror_episodes: bool = False  # all of an episode at once, which shows new shapes and merges none

    def weakened(self, share: float) -> "Augmentation":
        """With that `share` of each strength. Turns, mirrors and noise stay."""
        graded = ("rotation", "scale", "shear", "shift", "bend", "light")
        return replace(self, **{name: share * getattr(self, name) for name in graded})

    def __call__(self, batch: Tensor, turns: Tensor | None = None) -> Tensor:
        """(n, C, H, W) or (n, D), and optionally the quarter turns (n,) of each image, to the same shape."""
        if self == Augmentation():
            return batch
        if batch.ndim == 2:
            return batch + self.noise * batch.nan_to_num().std(0, correction=0).mean() * torch.randn_like(batch)
        batch = self._warp(batch, turns)
        if self.light:
            contrast, brightness = 1 + self.light * _uniform(batch, 2)[..., None, None, None]
            grey = batch.mean((1, 2, 3), keepdim=True)
            batch = ((batch - grey) * contrast + grey * brightness).clamp(0, 1)
        return batch

    def _warp(self, images: Tensor, turns: Tensor | None) -> Tensor:
        angle, zoom_x, zoom_y, shear, shift_x, shift_y, side = _uniform(images, 7)
        angle = angle * self.rotation
        if turns is not None:
            angle = angle + turns.to(angle) * (torch.pi / 2)
        zoom_x, zoom_y, shear = 1 + zoom_x * self.scale, 1 + zoom_y * self.scale, shear * self.shear
        if self.mirror:
            zoom_x = zoom_x.copysign(side)
        cos, sin = angle.cos(), angle.sin()
        height, width = images.shape[-2:]
        # The grid runs from -1 to 1 both ways, so a true rotation of an oblong image needs its aspect.
        across = [cos * zoom_x, (cos * shear - sin * zoom_y) * (height / width), 2 * self.shift * shift_x]
        down = [sin * zoom_x * (width / height), sin * shear + cos * zoom_y, 2 * self.shift * shift_y]
        x, y = ((2 * torch.arange(n, device=images.device) + 1) / n - 1 for n in (width, height))
        planes = [a[:, None, None] * x + (b[:, None] * y + c[:, None])[..., None] for a, b, c in (across, down)]
        grid = torch.stack(planes, 1)
        if self.bend:
            pushes = self.bend * torch.randn(len(images), 2, BEND_POINTS, BEND_POINTS, device=images.device)
            grid += interpolate(pushes, (height, width), mode="bilinear", align_corners=True)
        # Bilinear sampling would blur every training image, and the model would then meet sharp ones.
        mode = "bilinear" if images.is_mps else "bicubic"
        return grid_sample(images, grid.movedim(1, -1), mode, padding_mode="border", align_corners=False)


def _uniform(batch: Tensor, count: int) -> Tensor:
    """(count, n) numbers from -1 to 1."""
    return torch.rand(count, len(batch), device=batch.device) * 2 - 1


AUGMENTATIONS: dict[str, Augmentation] = {
    "none": Augmentation(),
    "mild": Augmentation(rotation=0.15, scale=0.1, shear=0.1, shift=0.05, noise=0.3),
    "characters": Augmentation(
        rotation=0.3, scale=0.2, shear=0.25, shift=0.07, bend=0.05, turns=4, mirror_episodes=True
    ),
    "photos": Augmentation(rotation=0.2, scale=0.3, shift=0.12, mirror=True, light=0.3, noise=0.3),
}


def augmentation_for(name: Augment, input_shape: Shape) -> Augmentation:
    if len(input_shape) == 1 and name == "characters":
        raise LatentuneError("--augment characters is for images. For rows, or with a backbone, use mild or none.")
    return AUGMENTATIONS[name]
