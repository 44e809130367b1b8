"""Which colours and textures an image has, wherever they lie and however it is turned.

Each place has a descriptor, and the centres of the descriptors' k-means clusters are the *visual words*.
"""

from abc import abstractmethod
from collections.abc import Iterable
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import one_hot

from latentune.data import Dataset
from latentune.data.images.filters import LARGEST_SIDE, derivatives, shrunk
from latentune.distributions.classes import FEWEST_AVERAGED, floored_softmax
from latentune.features import Featuriser, ItemFeaturiser
from latentune.preprocessing.images import ImagePreprocessing
from latentune.preprocessing.inputs import stream
from latentune.vae.fitting import ITEMS_SURVEYED
from latentune.vae.model import Model

PLACES_SURVEYED, CLUSTERING_ROUNDS = 8192, 8
#: In pixels.
SCALES = (0.7, 1.5, 3.0)
#: Derivatives that are fainter than this are not raised to full contrast.
FAINT = 0.05
#: Beside texture.
COLOUR_WEIGHT = 2.0
#: Fine textures have so many times the detail that the others can, and read at most so many times the model's side.
FINE_DETAIL, MOST_ENLARGED = 2, 4
TINY = 1e-5


class VisualWords(Featuriser):
    """A Fisher vector (Perronnin and Dance, 2007): how common each word is, and how its places differ from it."""

    words: Tensor  # (W, d)
    variance: float  # the mean squared distance from a place to its word
    windows: tuple[float, float] = (0.6, 0.28)  # Gaussian, in half sides: most of an image, and its middle
    rare: float = 0.002  # a word that covers less of an image says little by how its places differ

    most_words: ClassVar[int]

    @staticmethod
    @abstractmethod
    def descriptors(images: Tensor) -> Tensor:
        """(n, C, H, W) to (n, d, h, w)."""

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        if model.preprocessing.kind != "image":
            return None
        found = cls._vocabulary(model.stream(_surveyed(data), "Looking"))
        return cls(*found) if found else None

    @classmethod
    def _vocabulary(cls, chunks: Iterable[Tensor]) -> tuple[Tensor, float] | None:
        """The words and their variance, from images in `chunks` (n, C, H, W). None if too few of those differ."""
        descriptors = torch.cat([cls.descriptors(images).cpu() for images in chunks])
        distinct = descriptors.flatten(2).mT.unique(dim=0)
        return _clusters(distinct, cls.most_words) if len(distinct) >= FEWEST_AVERAGED else None

    def transform(self, inputs: Tensor, model: Model) -> Tensor:
        descriptors, words = self.descriptors(inputs), self.words.to(inputs)
        y, x = (torch.linspace(-1, 1, side).to(inputs) for side in descriptors.shape[-2:])
        radii = (y[:, None] ** 2 + x**2).flatten()
        windows = torch.stack([(-radii / (2 * width**2)).softmax(0) for width in self.windows])
        places = descriptors.flatten(2)
        memberships = floored_softmax((2 * words @ places - words.square().sum(1, keepdim=True)) / self.variance)
        shares = memberships @ windows.T
        wide = shares[..., :1]
        differences = memberships @ (places * windows[0]).mT - wide * words
        return torch.cat([shares.sqrt(), differences / ((wide + self.rare) * self.variance).sqrt()], 2).flatten(1)


class Colours(VisualWords):
    most_words = 32

    @staticmethod
    def descriptors(images: Tensor) -> Tensor:
        """Brightness, and each channel's tint, which changes little in the shade."""
        images = shrunk(images)
        grey = images.mean(1, keepdim=True)
        return torch.cat([grey, 2 * (images - grey) / (grey + 0.3)], 1)


class Textures(VisualWords):
    most_words = 16

    @staticmethod
    def descriptors(images: Tensor, detail: int = 1) -> Tensor:
        """At each scale, the gradient's length and the second derivatives along and across it. No turn changes them."""
        grey, invariants = images.mean(1), []
        for scale in SCALES:
            x, y, xx, yy, xy = derivatives(grey, scale, detail)
            squared = x**2 + y**2 + TINY
            along = (x**2 * xx + 2 * x * y * xy + y**2 * yy) / squared
            mixed = (x * y * (xx - yy) - (x**2 - y**2) * xy) / squared
            invariants += [squared.sqrt(), 1.5 * along, 2 * (xx + yy - along), 2 * mixed.abs()]
        stacked = torch.stack(invariants, 1)
        return stacked / (stacked.square().sum(1, keepdim=True).sqrt() + FAINT)


class ColouredTextures(VisualWords):
    most_words = 20

    @staticmethod
    def descriptors(images: Tensor) -> Tensor:
        return torch.cat([Textures.descriptors(images), COLOUR_WEIGHT * Colours.descriptors(images)], 1)


class FineTextures(Textures, ItemFeaturiser):
    """Of images that have more detail than the model sees, so it reads them for itself."""

    @staticmethod
    def descriptors(images: Tensor, detail: int = FINE_DETAIL) -> Tensor:
        return Textures.descriptors(images, detail)

    @classmethod
    def fit(cls, data: Dataset, model: Model) -> Self | None:
        if model.preprocessing.kind != "image":
            return None
        seen = max(model.preprocessing.input_shape[1:])
        side = min(max(data.items.shape[:2]), FINE_DETAIL * LARGEST_SIDE, MOST_ENLARGED * seen)
        if side <= seen:
            return None
        preprocessing = ImagePreprocessing.fit(data, side)
        found = cls._vocabulary(stream(_surveyed(data), preprocessing, model.device, "Looking"))
        return cls(preprocessing, *found) if found else None


def _surveyed(data: Dataset) -> Dataset:
    return data.subset(np.unique(np.linspace(0, len(data) - 1, ITEMS_SURVEYED).astype(int)))


def _clusters(descriptors: Tensor, most: int) -> tuple[Tensor, float]:
    """The k-means centres (≤ most, d) of distinct images' `descriptors` (n, P, d), and the variance around them."""
    generator = torch.Generator().manual_seed(0)
    # Unusual places are drawn more often, or a plain ground would take most of the words.
    rarity = (descriptors - descriptors.flatten(0, 1).median(0).values).norm(dim=2) + TINY
    drawn = torch.multinomial(rarity, PLACES_SURVEYED // len(descriptors), replacement=True, generator=generator)
    points = descriptors.take_along_dim(drawn[..., None], 1).flatten(0, 1)
    centres = points[torch.randperm(len(points), generator=generator)[:most]]
    for _ in range(CLUSTERING_ROUNDS):
        distances = torch.cdist(points, centres)
        images = one_hot(distances.argmin(1).view_as(drawn), len(centres)).any(1).sum(0)
        # The words are saved, so a cluster of a few images joins others.
        is_kept = (images >= FEWEST_AVERAGED).index_fill(0, images.argmax(), True)
        members = one_hot(distances[:, is_kept].argmin(1)).float()
        centres = members.T @ points / members.sum(0)[:, None]
    return centres, float((points - members @ centres).square().sum(1).mean()) + 10 * TINY
