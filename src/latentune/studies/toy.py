"""Pairs from a known mixture of continuous factors: can they be recovered, and what if all of them drift?"""

from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

from latentune.data.dataset import Dataset
from latentune.io.loading import load_data
from latentune.studies.workspace import Result, Workspace, each, provenance
from latentune.vae.model import Model
from latentune.verbs.train import disentangle, pretrain

FACTORS, COLUMNS, PAIRS = 4, 32, 10_000
NOISE = 0.05
DRIFTS = (0.0, 0.15, 0.25)
SETTING = (
    f"{FACTORS} uniform factors, mixed into {COLUMNS} noisy columns by a random two-layer network; {PAIRS:,} pairs, "
    "in which one factor is drawn again. The score is each factor's largest absolute rank correlation with an axis "
    "of its own, averaged: 1 means that every factor was recovered, up to order and a monotone change of scale."
)


def mixture(seed: int, drift: float = 0.0, pairs: int = PAIRS, changed: int = 1) -> tuple[Dataset, np.ndarray]:
    """Rows with their factors, and pairs of ids (P, 2).

    Within a pair, `changed` factors are drawn again, and the others move by `drift` of their range.
    """
    random = np.random.default_rng(seed)
    first = random.uniform(-1, 1, (pairs, FACTORS))
    second = first + 2 * drift * random.standard_normal(first.shape)
    is_redrawn = random.random(first.shape).argsort(1) < changed
    second = np.where(is_redrawn, random.uniform(-1, 1, first.shape), second)
    factors = np.vstack([first, second])
    hidden = np.tanh(factors @ random.normal(0, 0.8, (FACTORS, COLUMNS)) + random.normal(0, 0.5, COLUMNS))
    rows = hidden @ random.normal(0, COLUMNS**-0.5, (COLUMNS, COLUMNS)) + random.normal(0, NOISE, hidden.shape)
    data = replace(load_data(rows), name="mixture", factors=factors, factor_names=tuple("abcd"))
    return data, np.arange(2 * pairs).reshape(2, -1).T


def recovery(model: Model, data: Dataset) -> float:
    codes = model.embed(data).mean
    varying = codes[:, np.ptp(codes, axis=0) > 0]
    likeness = np.abs(spearmanr(data.factors, varying).statistic)[:FACTORS, FACTORS:]
    return float(likeness[linear_sum_assignment(likeness, maximize=True)].sum() / FACTORS)


def _recoveries(workspace: Workspace, used: list[Model], drift: float, paired: bool, **settings: Any) -> str:
    def run(seed: int) -> float:
        data, pairs = mixture(seed, drift)
        train = partial(disentangle, None, data, pairs=pairs) if paired else partial(pretrain, data)
        own = settings | {"latents": 10, "steps": workspace.budget.toy_steps, "seed": seed}
        used.append(workspace.model("toy", train, (drift, paired), **own))
        return recovery(used[-1], data)

    scores = each(run, range(workspace.budget.pair_seeds))
    return f"{np.median(scores):.3f} ({min(scores):.3f} to {max(scores):.3f})"


def _method(workspace: Workspace, used: list[Model]) -> str:
    budget = workspace.budget
    return f"{SETTING} Median (range); {budget.toy_steps:,} steps. {provenance(used, budget.pair_seeds)}"


def identifiability(workspace: Workspace) -> Result:
    used: list[Model] = []
    runs: dict[str, dict[str, Any]] = {
        "VAE, no pairs": {"paired": False},
        "β-VAE (β = 4), no pairs": {"paired": False, "objective": "beta", "strength": 4},
        "Ada-GVAE, the paper's loss": {"paired": True, "sparsity": 0},
        "Ada-ML-VAE, the paper's loss": {"paired": True, "sparsity": 0, "aggregate": "mlvae"},
        "Ada-GVAE, default": {"paired": True},
    }
    rows = each(lambda name: {"Model": name, "Recovery": _recoveries(workspace, used, 0.0, **runs[name])}, runs)
    return Result("Identifiability on a toy mixture", rows, _method(workspace, used))


def drift(workspace: Workspace) -> Result:
    used: list[Model] = []
    losses: dict[str, dict[str, Any]] = {"the paper's": {"sparsity": 0}, "default": {}}

    def row(loss: str, rule: str) -> dict[str, Any]:
        scores = each(partial(_recoveries, workspace, used, paired=True, sharing=rule, **losses[loss]), DRIFTS)
        return {"Sharing": rule, "Loss": loss} | {f"Drift {d:g}": s for d, s in zip(DRIFTS, scores, strict=True)}

    rows = each(lambda choice: row(*choice), product(losses, ("hard", "soft")))
    meaning = "Drift is the deviation of every other factor's change, as a share of its range."
    return Result("Hard and soft sharing on drifting pairs", rows, f"{meaning} {_method(workspace, used)}")


def estimates_of_k(models: list[Model]) -> dict[str, float]:
    """Medians over the `models`, each on its held-out pairs."""
    keys = {"Our estimate": "estimated_k", "The paper's threshold": "threshold_k"}
    results = [model.config.history[-1].results for model in models]
    return {title: float(np.median([each[key] for each in results])) for title, key in keys.items()}


def estimated_k(workspace: Workspace) -> Result:
    budget, used = workspace.budget, list[Model]()

    def trained(k: int, seed: int) -> Model:
        data, pairs = mixture(seed, changed=k)
        train = partial(disentangle, None, data, pairs=pairs)
        used.append(workspace.model("toy", train, ("changed", k), latents=10, steps=budget.toy_steps, seed=seed))
        return used[-1]

    rows = each(lambda k: {"k": k} | estimates_of_k(each(partial(trained, k), range(budget.pair_seeds))), (1, 2, 3))
    method = f"k of the toy mixture's {FACTORS} factors are drawn again. Medians; {budget.toy_steps:,} steps."
    return Result("Estimating k", rows, f"{method} {provenance(used, budget.pair_seeds)}")
