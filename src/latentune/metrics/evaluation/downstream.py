"""How useful codes are for later tasks (Locatello et al., 2020).

The predictor is a random forest. Like the paper's boosted trees it cuts along single axes, so it gains from
disentangled codes, and it fits far faster.
"""

from itertools import permutations
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier

from latentune.data.dataset import Dataset
from latentune.data.sampling import FactorGrid
from latentune.messages import LatentuneError, in_chunks
from latentune.metrics.arrays import as_rows, warn
from latentune.metrics.evaluation.reasoning import reasoning_accuracy
from latentune.metrics.table import split_rows
from latentune.vae.model import Model

TRAINING_ROWS = (10, 100, 1000, 10_000)
ROWS_FOR_A_SHIFT = 1000
ITEMS_INTERVENED_ON = 200
REASONING_STEPS = 2000


def downstream_scores(model: Model, data: Dataset, steps: int | None, seed: int) -> dict[str, Any]:
    if data.factors is None:
        raise LatentuneError(f"--task downstream needs ground-truth factors, and {data.name} has none.")
    codes, classes = as_rows(model.embed(data).mean, data.factors)
    grid, random = FactorGrid(classes), np.random.default_rng(seed)
    train, test = split_rows(len(codes), seed)
    scores: dict[str, Any] = {}
    for count in sorted({min(count, len(train)) for count in TRAINING_ROWS}):
        forests = [_forest(codes[train[:count]], factor[train[:count]]) for factor in grid.classes.T]
        each = [forest.score(codes[test], factor[test]) for forest, factor in zip(forests, grid.classes.T, strict=True)]
        scores |= {f"accuracy_{count}": float(np.mean(each)), f"accuracy_{count}_by_factor": each}
    if "accuracy_100" in scores:
        scores["sample_efficiency"] = scores["accuracy_100"] / max(scores[f"accuracy_{count}"], 1e-9)
    if len(grid.sizes) < 2:
        warn("The other downstream tasks need two or more factors, and are left out.")
        return scores
    scores |= covariate_shift(codes, grid.classes, random)
    if not grid.is_full:
        warn("Unfairness and abstract reasoning need every combination of the factors, and are left out.")
        return scores
    scores["unfairness"] = unfairness(forests, codes, grid, test[:ITEMS_INTERVENED_ON])
    return scores | reasoning_accuracy(torch.from_numpy(codes).float(), grid, steps or REASONING_STEPS, seed)


def _forest(codes: np.ndarray, target: np.ndarray) -> RandomForestClassifier:
    return RandomForestClassifier(20, max_features=None, random_state=0).fit(codes, target)


def covariate_shift(codes: np.ndarray, classes: np.ndarray, random: np.random.Generator) -> dict[str, float]:
    """Accuracy on one factor, learned with another pinned to one value: on its other values, and on that one."""
    tasks, shifted, unshifted = list(permutations(classes.T, 2)), [], []
    for task in in_chunks(len(tasks), 1, "Covariate shift"):
        target, pinned = tasks[task.start]
        is_pinned = pinned == random.choice(pinned)
        inside, outside = (random.permutation(np.flatnonzero(mask)) for mask in (is_pinned, ~is_pinned))
        train, test = np.split(inside[: 2 * ROWS_FOR_A_SHIFT], [min(ROWS_FOR_A_SHIFT, -(-len(inside) // 2))])
        forest, outside = _forest(codes[train], target[train]), outside[:ROWS_FOR_A_SHIFT]
        shifted.append(forest.score(codes[outside], target[outside]))
        if len(test):
            unshifted.append(forest.score(codes[test], target[test]))
    accuracies = {"shifted_accuracy": shifted, "unshifted_accuracy": unshifted}
    return {name: float(np.mean(each)) for name, each in accuracies.items() if each}


def unfairness(predictors: list[Any], codes: np.ndarray, grid: FactorGrid, rows: np.ndarray) -> float:
    """How far setting another factor of the items at `rows` moves each factor's predictions, in total variation."""
    distances = []
    for target, sensitive in permutations(range(len(grid.sizes)), 2):
        classes = np.repeat(grid.classes[rows][None], grid.sizes[sensitive], 0)
        classes[..., sensitive] = np.arange(len(classes))[:, None]
        predicted = predictors[target].predict(codes[grid.rows(classes).ravel()]).reshape(len(classes), -1)
        shares = np.stack([np.bincount(each, minlength=grid.sizes[target]) for each in predicted]) / len(rows)
        distances.append(np.abs(shares - shares.mean(0)).sum(1).mean() / 2)
    return float(np.mean(distances))
