"""Plain measures of an image, which views change, and whether the labels show that one of them is the class."""

import numpy as np
import torch
from scipy.special import softmax
from torch import Tensor

#: A measure tells K classes apart when at most this share of its variance, over √K, lies within them.
TELLING = 0.5
MIXTURE_ROUNDS = 5
TINY = 1e-6


def measure(images: Tensor) -> dict[str, np.ndarray]:
    """(n, C, H, W) to a few numbers (n, m) for each quality. The figure is what differs from the median colour."""
    height, width = images.shape[-2:]
    ground = images.flatten(2).median(2).values[..., None, None]
    contrast = (images - ground).square().mean(1)
    # Without its faint part, so that noise all over the ground does not outweigh a small figure.
    figure = (contrast - contrast.amax((1, 2), keepdim=True) / 4).relu() + TINY**2
    figure /= figure.sum((1, 2), keepdim=True)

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
        "brightness": [*brightness.T, contrast.mean((1, 2)).sqrt()],
        "colour": [*tints.flatten(1).T] if images.shape[1] > 1 else [],
        "size": [radius.log(), -figure.square().sum((1, 2)).log()],
        "position": centre,
        "orientation": [over_figure(x**2 - y**2), over_figure(x * y), upright, slanted],
        "handedness": [slanted, *(over_figure(x**power * y ** (3 - power)) for power in range(4))],
    }
    return {quality: torch.stack(each, 1).numpy(force=True) for quality, each in measures.items() if each}


def _edge_directions(images: Tensor) -> tuple[Tensor, Tensor]:
    """The mean cosine and sine of twice the edges' angle, each (n,)."""
    falling = images[..., 1:, 1:] - images[..., :-1, :-1]
    rising = images[..., :-1, 1:] - images[..., 1:, :-1]
    energy = (falling**2 + rising**2).sum((1, 2, 3)) + TINY
    return (2 * falling * rising).sum((1, 2, 3)) / energy, (falling**2 - rising**2).sum((1, 2, 3)) / energy


def telling(measures: np.ndarray, labels: np.ndarray, within_share: float = TELLING) -> np.ndarray:
    """Which of `measures` (N, m) tell the classes apart on their own, by `labels` (N,), -1 for unknown: (m,)."""
    values, classes = measures[labels >= 0], labels[labels >= 0]
    means = np.stack([values[classes == each].mean(0) for each in range(classes.max() + 1)])
    freedom = len(values) - len(means)
    if freedom < 2:
        return np.zeros(measures.shape[1], bool)
    within = np.square(values - means[classes]).sum(0) / freedom
    total = values.var(0, ddof=1)
    return (within < within_share / len(means) ** 0.5 * total) & (total > TINY)


def probabilities_by(measures: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """(N, K), from a mixture of Gaussians in the telling measures alone. With none, every class is as likely."""
    x = measures[:, telling(measures, labels)].astype(float)
    given = (labels[:, None] == np.arange(labels.max() + 1)).astype(float)
    shares = given
    for _ in range(MIXTURE_ROUNDS):
        means = shares.T @ x / shares.sum(0)[:, None]
        squares = np.square(x[:, None] - means)
        within = np.tensordot(shares, squares, 2) / shares.sum() + x.var(0) / 100
        # Tempered, since the measures partly repeat one another.
        probabilities = softmax(-(squares / within).sum(2) / (2 * max(x.shape[1], 1) ** 0.5), 1)
        shares = np.where(labels[:, None] >= 0, given, probabilities)
    return probabilities
