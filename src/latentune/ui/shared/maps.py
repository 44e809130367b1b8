"""Where items lie on a map, and the colours of their classes."""

import colorsys
from collections.abc import Sequence

import numpy as np
from matplotlib.colors import TABLEAU_COLORS, to_hex

FEWEST_FOR_TSNE = 10
NO_LABEL = "#b4b8c0"


def colours_of(names: Sequence[str]) -> dict[str, str]:
    """Past the usual ten, hues step by the golden angle, so that neighbours differ."""
    usual = [colour for name, colour in TABLEAU_COLORS.items() if name != "tab:gray"] + ["#26304a"]
    stepped = (to_hex(colorsys.hls_to_rgb(i * 0.382 % 1, 0.36 + 0.13 * (i % 3), 0.7)) for i in range(len(names)))
    return dict(zip(names, map(str, usual) if len(names) <= len(usual) else stepped, strict=False)) | {"": NO_LABEL}


def laid_out(means: np.ndarray, seed: int) -> np.ndarray:
    """From `means` (m, d) to where t-SNE puts them, from 0 to 1: (m, 2)."""
    from sklearn.manifold import TSNE  # scikit-learn takes a second to import

    means = np.pad(means - means.mean(0, dtype=float), [(0, 0), (0, 1)])
    # t-SNE fails on items that are all alike.
    means += np.random.default_rng(seed).normal(0, 1e-4 * means.std() + 1e-9, means.shape)
    if len(means) < FEWEST_FOR_TSNE:
        points = means @ np.linalg.svd(means)[2][:2].T
    else:
        perplexity = min(30, len(means) / 4)
        # The wider angle is a quarter quicker, and keeps neighbours as well.
        points = TSNE(perplexity=perplexity, max_iter=500, angle=0.8, random_state=seed % 2**32).fit_transform(means)
    return 0.5 + (points - (points.min(0) + points.max(0)) / 2) / (np.ptp(points, axis=0).max() or 1)
