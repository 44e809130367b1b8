"""Matplotlib figures. They never touch pyplot, so they need no display and leave no global state."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from latentune.files import PathLike, atomically
from latentune.report.pictures import grid


def save_figure(figure: Figure, path: PathLike) -> None:
    with atomically(path) as staged:
        figure.savefig(staged, dpi=110)


def draw_latent_map(axes: Axes, means: np.ndarray, labels: np.ndarray, title: str) -> None:
    """`means` (N, d) laid out by t-SNE, coloured and named by `labels` (N,)."""
    from sklearn.manifold import TSNE

    points = TSNE(max_iter=400, random_state=0).fit_transform(means)
    for label in np.unique(labels):
        own = points[labels == label]
        axes.scatter(own[:, 0], own[:, 1], s=6, linewidths=0)
        x, y = np.median(own, axis=0)
        axes.text(x, y, label, fontsize=15, fontweight="bold", ha="center", va="center", parse_math=False)
    axes.set(title=title, xticks=[], yticks=[])


def draw_image_rows(axes: Axes, rows: Mapping[str, np.ndarray], title: str) -> None:
    """Each value is (n, H, W, C), shown as one row beside its name."""
    picture = grid(np.stack(list(rows.values())))
    axes.imshow(picture)
    axes.set(title=title, xticks=[], frame_on=False)
    axes.set_yticks((np.arange(len(rows)) + 0.5) * len(picture) / len(rows), list(rows))
    axes.tick_params(length=0)
