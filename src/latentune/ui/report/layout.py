"""Where items lie on a map."""

import numpy as np

FEWEST_FOR_TSNE = 10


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
