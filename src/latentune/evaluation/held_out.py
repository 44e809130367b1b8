"""What held-out labels say about a labelling, and when not to believe them."""

from typing import Any

import numpy as np

Z = 1.96
NO_ESTIMATE: dict[str, Any] = {
    "held_out": 0,
    **dict.fromkeys(("estimated_accuracy", "accuracy_interval", "baseline_accuracy", "centroid_accuracy")),
}


def wilson_interval(share: float, count: int) -> list[float]:
    centre, doubt = share + Z**2 / (2 * count), Z * (share * (1 - share) / count + (Z / (2 * count)) ** 2) ** 0.5
    return [float(np.clip((centre + side * doubt) / (1 + Z**2 / count), 0, 1)) for side in (-1, 1)]


def estimate(
    truth: np.ndarray, guesses: np.ndarray, by_centroid: np.ndarray, independent: int, classes: int
) -> dict[str, Any]:
    """From n held-out labels and two sets of guesses, each (n,). Replicates make `independent` less than n."""
    if not len(truth):
        return NO_ESTIMATE | {"caveats": []}
    accuracy, baseline = float(np.mean(guesses == truth)), float(np.bincount(truth).max() / len(truth))
    interval, covered, caveats = wilson_interval(accuracy, independent), len(np.unique(truth)), []
    if covered < classes:
        caveats.append(f"The estimate covers only {covered} of the {classes} classes: the rest have no label to spare.")
    if interval[0] <= baseline:
        caveats.append("The labelling may be no better than guessing. Label more examples, or check the data.")
    return {
        "held_out": len(truth),
        "estimated_accuracy": accuracy,
        "accuracy_interval": interval,
        "baseline_accuracy": baseline,
        "centroid_accuracy": float(np.mean(by_centroid == truth)),
        "caveats": caveats,
    }
