"""Data augmentation: random changes that keep an item's class, made to a whole batch at once on its device."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from latentune.data.items import Shape
from latentune.distributions import full_precision
from latentune.messages import LatentuneError
from latentune.options import Augment

BEND_POINTS = 4
ERASED_SIDE = 1 / 3


@dataclass(frozen=True)
class Augmentation:
    """Each strength is the largest change either way."""

    rotation: float = 0.0  # radians
    scale: float = 0.0
    shear: float = 0.0
    shift: float = 0.0  # of the image's side
    bend: float = 0.0  # the deviation of a smooth displacement, in half sides
    crop: float = 0.0  # the share of a side that may be cut away
    window: int | None = None  # gives a part of at most this side, at the image's own resolution
    mirror: bool = False
    flip: bool = False  # upside down
    light: float = 0.0  # of brightness and contrast
    colour: float = 0.0  # of each channel's gain
    erase: float = 0.0  # the share of images in which a patch is blanked
    sharp: bool = True  # bicubic sampling; bilinear is quicker, but trains the model on slightly blurred images
    noise: float = 0.0  # for rows of numbers, as a share of the columns' mean deviation
    swap: float = 0.0  # for rows, the share of cells that are taken from other rows
    turns: int = 1  # how many quarter turns of a class count as classes of their own
    mirror_episodes: bool = False  # mirror a whole episode at once, so that mirror images stay different classes

    def __call__(self, batch: Tensor, turns: Tensor | None = None, share: Tensor | float = 1.0) -> Tensor:
        """Augments images (n, C, H, W) or rows (n, D). `turns` (n,) gives each image that many quarter turns.

        Warps and light get this `share` of their strengths. Turns, mirrors, erasing and noise are unchanged.
        """
        if self == Augmentation():
            return batch
        if batch.ndim == 2:
            return self._corrupt(batch)
        batch = self._relight(self._warp(batch, turns, share), share)
        return _erased(batch, self.erase) if self.erase else batch

    def mirror_all(self, images: Tensor) -> Tensor:
        """With `mirror_episodes`, mirrors all of the `images` or none."""
        if not self.mirror_episodes:
            return images
        return torch.where(torch.rand((), device=images.device) < 0.5, images.flip(-1), images)

    def middle(self, batch: Tensor) -> Tensor:
        """Crops images to the window at their centre, if there is a window, and changes nothing else."""
        if self.window is None or batch.ndim == 2:
            return batch
        top, left = (max(side - self.window, 0) // 2 for side in batch.shape[-2:])
        return batch[..., top : top + self.window, left : left + self.window]

    def _corrupt(self, rows: Tensor) -> Tensor:
        if self.swap:
            donors = torch.randint(len(rows), rows.shape, device=rows.device)
            rows = torch.where(torch.rand_like(rows) < self.swap, rows.gather(0, donors), rows)
        return rows + self.noise * rows.nan_to_num().std(0, correction=0).mean() * torch.randn_like(rows)

    def _relight(self, images: Tensor, share: Tensor | float) -> Tensor:
        if self.light:
            contrast, brightness = 1 + share * self.light * _uniform(images, 2)[..., None, None, None]
            grey = images.mean((1, 2, 3), keepdim=True)
            images = ((images - grey) * contrast + grey * brightness).clamp(0, 1)
        if self.colour and images.shape[1] > 1:
            gains = 1 + share * self.colour * _uniform(images, images.shape[1]).T[..., None, None]
            images = (images * gains).clamp(0, 1)
        return images

    def _warp(self, images: Tensor, turns: Tensor | None, share: Tensor | float) -> Tensor:
        draws = _uniform(images, 7)
        (angle, zoom_x, zoom_y, shear), (shift_x, shift_y, side) = share * draws[:4], draws[4:]
        angle = angle * self.rotation
        if turns is not None:
            angle = angle + turns.to(angle) * (torch.pi / 2)
        zoom_x, zoom_y, shear = 1 + zoom_x * self.scale, 1 + zoom_y * self.scale, shear * self.shear
        if self.mirror:
            zoom_x = zoom_x.copysign(side)
        if self.flip:
            zoom_y = zoom_y.copysign(_uniform(images, 1)[0])
        cos, sin = angle.cos(), angle.sin()
        height, width = images.shape[-2:]
        rows, columns = self.middle(images).shape[-2:]
        kept = (1 - share * self.crop) ** torch.rand_like(angle) if self.crop else torch.ones_like(angle)
        # A part may lie anywhere in its image, and is then shifted as a whole image would be.
        reach_x = 2 * self.shift * share + (1 - kept * columns / width)
        reach_y = 2 * self.shift * share + (1 - kept * rows / height)
        zoom_x, zoom_y, shear = kept * zoom_x, kept * zoom_y, kept * shear
        # The grid runs from -1 to 1 both ways, so a true rotation of an oblong image needs its aspect.
        across = [cos * zoom_x, (cos * shear - sin * zoom_y) * (height / width), reach_x * shift_x]
        down = [sin * zoom_x * (width / height), sin * shear + cos * zoom_y, reach_y * shift_y]
        x = _pixel_centres(columns, width, images.device)
        y = _pixel_centres(rows, height, images.device)
        planes = [a[:, None, None] * x + (b[:, None] * y + c[:, None])[..., None] for a, b, c in (across, down)]
        grid = torch.stack(planes, 1)
        if self.bend:
            pushes = share * self.bend * torch.randn(len(images), 2, BEND_POINTS, BEND_POINTS, device=images.device)
            pushes *= (kept * columns / width)[:, None, None, None]
            grid += _smooth_field(pushes, rows, columns)
        if images.is_mps:
            return sampled_within(images, grid.movedim(1, -1))
        mode = "bicubic" if self.sharp else "bilinear"
        return grid_sample(images, grid.movedim(1, -1), mode, padding_mode="border", align_corners=False)


def sampled_within(images: Tensor, grid: Tensor) -> Tensor:
    """Bilinear `grid_sample` with border padding, which MPS lacks, by keeping to the outermost pixels' centres."""
    reaches = (1 - 1 / side for side in (images.shape[-1], images.shape[-2]))
    within = [places.clamp(-reach, reach) for places, reach in zip(grid.unbind(-1), reaches, strict=True)]
    return grid_sample(images, torch.stack(within, -1), align_corners=False)


def bent(images: Tensor, pushes: Tensor) -> Tensor:
    """Images (n, C, H, W), moved by a coarse field of `pushes` (n, 2, h, w) in half sides."""
    y, x = (_pixel_centres(side, side, images.device) for side in images.shape[-2:])
    field = _smooth_field(pushes, *images.shape[-2:])
    return sampled_within(images, (torch.stack(torch.meshgrid(x, y, indexing="xy")) + field).movedim(1, -1))


def _smooth_field(pushes: Tensor, rows: int, columns: int) -> Tensor:
    """(n, 2, h, w) to (n, 2, rows, columns), bilinearly. Two small products are quicker than `interpolate`."""
    down, across = (
        interpolate(torch.eye(few, device=pushes.device)[None], many, mode="linear", align_corners=True)[0]
        for few, many in zip(pushes.shape[-2:], (rows, columns), strict=True)
    )
    with full_precision(pushes):
        return down.T @ pushes @ across


def _pixel_centres(count: int, side: int, device: torch.device) -> Tensor:
    """The coordinates of the middle `count` pixels of a `side`, on a scale from -1 to 1."""
    return (2 * torch.arange(count, device=device) + 1) / side - count / side


def _erased(images: Tensor, share: float) -> Tensor:
    """Random erasing: in that `share` of the images, fills a patch with the image's mean colour."""
    centre_y, centre_x, lot = _uniform(images, 3)[..., None]
    y, x = (_pixel_centres(side, side, images.device) for side in images.shape[-2:])
    rows = ((y - centre_y).abs() < ERASED_SIDE) & (lot.abs() < share)
    columns = (x - centre_x).abs() < ERASED_SIDE
    return torch.where(rows[:, None, :, None] & columns[:, None, None], images.mean((2, 3), keepdim=True), images)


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
    "textures": Augmentation(rotation=0.2, scale=0.2, crop=0.2, mirror=True, flip=True, light=0.3, noise=0.3),
}


def augmentation_for(name: Augment, input_shape: Shape) -> Augmentation:
    if len(input_shape) == 1 and name not in ("none", "mild"):
        raise LatentuneError(f"--augment {name} is for images. For rows, or with a backbone, use mild or none.")
    return AUGMENTATIONS[name]
