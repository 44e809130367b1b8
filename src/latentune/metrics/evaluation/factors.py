"""Scoring a model, or posteriors that it gave, against known factors: by disentanglement metrics, and downstream.

The downstream tasks show how useful codes are later (Locatello et al., 2020). Their predictor is a random forest. Like
the paper's boosted trees it cuts along single axes, so it gains from disentangled codes, and it fits far faster.

Abstract reasoning (van Steenkiste et al., 2019): complete a 3×3 panel whose rows keep some factors constant.
"""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import torch
from sklearn.ensemble import RandomForestClassifier
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from latentune.data import Dataset
from latentune.data.sampling import FactorGrid
from latentune.messages import LatentuneError, in_chunks
from latentune.metrics.arrays import as_rows, warn
from latentune.metrics.table import compute, parse_metrics, split_rows
from latentune.options import Representation, check_at_least, check_choice
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model
from latentune.vae.training.loop import train
from latentune.vae.training.method import Method, Parts
from latentune.vae.training.settings import Training

TRAINING_ROWS = (10, 100, 1000, 10_000)
ROWS_FOR_A_SHIFT = 1000
ITEMS_INTERVENED_ON = 200
REASONING_STEPS = 2000
CANDIDATES = 6
PUZZLES_A_STEP = 32
PUZZLES_TESTED = 2000
WIDTH = 64


def factor_scores(
    model: Model, data: Dataset, metrics: Sequence[str] | str | None, representation: Representation, seed: int
) -> dict[str, float]:
    """Encodes only the items that are scored."""
    names = parse_metrics(metrics)
    check_at_least(0, seed=seed)
    full = representation == "sample" and model.latent_map is not None
    parts = [model.embed(data.subset(rows), covariance=full) for rows in split_rows(len(data), seed)]
    return _scores([(part, slice(None)) for part in parts], names, representation, seed)


def embedding_scores(
    embedding: Embedding, metrics: Sequence[str] | str | None, representation: Representation, seed: int
) -> dict[str, float]:
    parts = [(embedding, rows) for rows in split_rows(len(embedding), seed)]
    return _scores(parts, parse_metrics(metrics), representation, seed)


def _scores(
    parts: Sequence[tuple[Embedding, np.ndarray | slice]],
    names: list[str] | None,
    representation: Representation,
    seed: int,
) -> dict[str, float]:
    check_choice("representation", representation, Representation)
    random, arrays = np.random.default_rng(seed), []
    for embedding, rows in parts:
        arrays.append(embedding.mean[rows] if representation == "mean" else embedding.sample(rows, random))
        if embedding.factors is None:
            break
        arrays.append(embedding.factors[rows])
    embedding, rows = parts[0]
    if embedding.group is None or embedding.state is None:
        return compute(arrays, names, {"codes": arrays[0]})
    return compute(arrays, names, {"codes": arrays[0][:, embedding.group < 0], "states": embedding.state[rows]})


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


def draw_puzzles(sizes: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Factors (count, 8 + 6, K): the cells that are shown, then the candidates, of which the first is right."""
    cells = random.integers(sizes, size=(count, 3, 3, len(sizes)))
    rank = random.random((count, len(sizes))).argsort(1)
    ruled = rank < random.integers(1, min(3, len(sizes)) + 1, (count, 1))
    cells = np.where(ruled[:, None, None], cells[:, :, :1], cells).reshape(count, 9, -1)
    shape = (count, CANDIDATES - 1, len(sizes))
    # A wrong candidate breaks one rule, so no other cue gives it away.
    broken = rank[:, None] == random.integers(ruled.sum(1)[:, None, None], size=(*shape[:2], 1))
    wrong = np.where(ruled[:, None], cells[:, 8:], random.integers(sizes, size=shape))
    wrong = (wrong + broken * random.integers(1, sizes, shape)) % sizes
    return np.concatenate([cells, wrong], 1)


class Reasoner(Method):
    """A relation network: sums a learned function over pairs of cells in a row, and scores each candidate."""

    learning_rate = 5e-3

    def __init__(self, codes: Tensor, grid: FactorGrid) -> None:
        super().__init__()
        self.codes, self.grid = (codes - codes.mean(0)) / codes.std(0).max().clamp(min=1e-9), grid
        self.relate = nn.Sequential(nn.Linear(2 * codes.shape[1], WIDTH), nn.ReLU(), nn.Linear(WIDTH, WIDTH), nn.ReLU())
        self.score = nn.Sequential(nn.Linear(2 * WIDTH, 2 * WIDTH), nn.ReLU(), nn.Linear(2 * WIDTH, 1))

    def draw(self, plan: None, progress: Tensor) -> Tensor:
        return self.puzzles(PUZZLES_A_STEP)

    def puzzles(self, count: int) -> Tensor:
        random = np.random.default_rng(int(torch.randint(2**31, ())))
        return self.codes[self.grid.rows(draw_puzzles(self.grid.sizes, count, random))]

    def _related(self, a: Tensor, b: Tensor) -> Tensor:
        return self.relate(torch.cat([(a - b).abs(), (a + b) / 2], -1))

    def forward(self, batch: Tensor) -> tuple[Tensor, Parts]:
        """`batch` is (n, 14, d)."""
        rules = self._related(batch[:, [0, 0, 1, 3, 3, 4, 6]], batch[:, [1, 2, 2, 4, 5, 5, 7]]).mean(1, keepdim=True)
        fits = self._related(batch[:, 8:, None], batch[:, None, 6:8]).mean(2)
        logits = self.score(torch.cat([rules.expand_as(fits), fits], -1))[..., 0]
        right = (logits[:, 0] > logits[:, 1:].amax(1)).float().mean()
        return cross_entropy(logits, logits.new_zeros(len(logits), dtype=torch.long)), {"accuracy": right}


def reasoning_accuracy(codes: Tensor, grid: FactorGrid, steps: int, seed: int) -> dict[str, Any]:
    """Every puzzle is new, so accuracy during training is accuracy on unseen puzzles. Chance is 1/6."""
    reasoner = Reasoner(codes, grid)
    run = Training(steps=steps, seed=seed, precision="fp32")
    curves = train(reasoner, run, torch.device("cpu"), "Abstract reasoning").curves
    with torch.no_grad():
        final = reasoner(reasoner.puzzles(PUZZLES_TESTED))[1]["accuracy"].item()
    parts = np.array_split(np.array([curves["step"], curves["accuracy"]]).T, min(8, len(curves["step"])))
    by_step = {str(int(part[-1, 0])): round(float(part[:, 1].mean()), 4) for part in parts}
    return {"reasoning_accuracy": final, "reasoning_accuracy_by_step": by_step}
