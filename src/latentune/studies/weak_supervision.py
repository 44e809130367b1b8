"""The claims of Locatello et al. (2020) on a factor grid, and our start from a trained model.

The toy studies pair a known mixture of continuous factors: can they be recovered, and what if all of them drift?
"""

from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.stats import spearmanr

from latentune.data import Dataset
from latentune.io.loading import load_data
from latentune.options import Changed
from latentune.preprocessing.inputs import Inputs
from latentune.studies.factor_figures import measured_on_some, unsupervised_model, unsupervised_models
from latentune.studies.workspace import Result, Workspace, each, provenance
from latentune.vae.model import Model
from latentune.vae.pairs.inactive import silence_inactive_axes
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.training.settings import seeded
from latentune.verbs.train import disentangle, pretrain

DOWNSTREAM = {
    "accuracy_10": "10 rows",
    "accuracy_100": "100 rows",
    "accuracy_1000": "1,000 rows",
    "accuracy_10000": "10,000 rows",
    "unshifted_accuracy": "No shift",
    "shifted_accuracy": "Shift",
    "unfairness": "Unfairness",
    "reasoning_accuracy": "Reasoning",
}
FACTORS, COLUMNS, PAIRS = 4, 32, 10_000
NOISE = 0.05
DRIFTS = (0.0, 0.15, 0.25)
SETTING = (
    f"{FACTORS} uniform factors, mixed into {COLUMNS} noisy columns by a random two-layer network; {PAIRS:,} pairs, "
    "in which one factor is drawn again. The score is each factor's largest absolute rank correlation with an axis "
    "of its own, averaged: 1 means that every factor was recovered, up to order and a monotone change of scale."
)


class Runs:
    def __init__(self, workspace: Workspace, data: Dataset) -> None:
        self.workspace, self.budget, self.data = workspace, workspace.budget, data
        self.steps = self.budget.factor_training["steps"]
        self._used: list[Model] = []

    def paired(self, seeds: int, base: Model | None = None, **settings: Any) -> list[Model]:
        """With the unsupervised objectives' network and budget, unless `settings` says otherwise."""
        settings = self.budget.factor_training | {"changed": 1} | settings | ({"arch": None} if base else {})
        origin = (self.data.name, len(self.data), base and base.fingerprint())
        train = partial(disentangle, base, self.data)
        models = each(lambda seed: self.workspace.model("pairs", train, origin, seed=seed, **settings), range(seeds))
        self._used += models
        return models

    def unsupervised(self) -> dict[str, list[Model]]:
        """The plain VAE, and the objective and strength with the best MIG: a choice that needs labels."""
        models: dict[str, list[Model]] = {}
        for runs in each(partial(unsupervised_models, self.workspace, self.data), range(self.budget.factor_seeds)):
            for row, model in runs:
                models.setdefault(f"{row['Model']} {row['Strength']}".strip(), []).append(self._silenced(model))
        best = max(models, key=lambda name: self.median(models[name], "mig"))
        return {"VAE": models["vae"], f"Best unsupervised: {best}": models[best]}

    def _silenced(self, model: Model) -> Model:
        """A copy with its inactive axes made constant, as `disentangle` does, since that raises MIG."""
        model = deepcopy(model)
        with seeded(0):
            silence_inactive_axes(model.vae, Inputs(self.data, model.preprocessing, model.device))
        return model

    def papers_loss(self, **settings: Any) -> dict[str, Any]:
        """The settings for the paper's loss, at the strength with the best MIG on the first seed."""
        settings |= {"objective": "ada-gvae"}
        choices: list[dict[str, Any]] = [settings | {"strength": strength} for strength in self.budget.pair_strengths]
        scores = each(lambda choice: self.median(self.paired(1, **choice), "mig"), choices)
        return choices[int(np.argmax(scores))]

    def compared(self) -> dict[str, list[Model]]:
        seeds = self.budget.factor_seeds
        paper = self.papers_loss()
        losses = {
            f"Ada-GVAE, the paper's loss, β = {paper['strength']}": paper,
            f"Ada-ML-VAE, the paper's loss, β = {paper['strength']}": paper | {"objective": "ada-ml-vae"},
            "default": {},
        }
        paired = each(lambda name: (name, self.paired(seeds, **losses[name])), losses)
        return self.unsupervised() | dict(paired)

    def measured(self, models: list[Model], rows: int | None, **settings: Any) -> list[dict[str, Any]]:
        return each(lambda model: measured_on_some(self.workspace, model, self.data, rows, **settings), models)

    def median(self, models: list[Model], key: str) -> float:
        rows = self.budget.dci_rows if key.startswith("dci") else self.budget.factor_rows
        return float(np.median([run[key] for run in self.measured(models, rows, task="factors", metrics=key)]))

    def method(self, seeds: int) -> str:
        return (
            f"Medians over seeds, on {self.data.name.rpartition('/')[2]}; 10 latents. The paper's loss is at "
            f"its best strength. {provenance(self._used, seeds)}"
        )


def against_unsupervised(workspace: Workspace, data: Dataset) -> Result:
    runs = Runs(workspace, data)
    rows = [
        {"Model": name} | {key: runs.median(models, key) for key in ("mig", "dci_disentanglement", "factor_vae", "sap")}
        for name, models in runs.compared().items()
    ]
    method = f"k = 1; {runs.steps:,} steps. {runs.method(runs.budget.factor_seeds)}"
    return Result("Pairs against the best unsupervised objective", rows, method)


def lengths(workspace: Workspace, data: Dataset) -> Result:
    runs, seeds = Runs(workspace, data), workspace.budget.pair_seeds

    def row(steps: int, is_default: bool) -> dict[str, Any]:
        settings = {"steps": steps} if is_default else runs.papers_loss(steps=steps)
        scores = [runs.median([model], "mig") for model in runs.paired(seeds, **settings)]
        return {
            "Steps": steps,
            "Loss": "default" if is_default else f"the paper's, β = {settings['strength']}",
            "MIG": float(np.median(scores)),
            "By seed": ", ".join(f"{score:.3f}" for score in scores),
        }

    rows = each(lambda choice: row(*choice), product(workspace.budget.pair_steps, (True, False)))
    return Result("Our loss against the paper's, on short runs and long", rows, f"k = 1. {runs.method(seeds)}")


def changed_factors(workspace: Workspace, data: Dataset) -> Result:
    runs = Runs(workspace, data)

    def row(k: Changed) -> dict[str, Any]:
        estimated = runs.paired(runs.budget.factor_seeds, changed=k)
        known = runs.paired(runs.budget.factor_seeds, changed=k, known_k=True)
        first, second = np.asarray(data.factors)[Pairing(changed=k).of(data, 0).positions.T]
        truth = {"Really changed": float((first != second).sum(1).mean())}
        scores = {"MIG, k estimated": runs.median(estimated, "mig"), "MIG, k known": runs.median(known, "mig")}
        return {"k": k} | scores | truth | estimates_of_k(estimated)

    ks: list[Changed] = [*range(1, min(5, len(data.factor_names))), "random"]
    rows = each(row, ks)
    method = f"The default loss; {runs.steps:,} steps. {runs.method(runs.budget.factor_seeds)}"
    return Result("How many factors change, and whether the model is told", rows, method)


def downstream(workspace: Workspace, data: Dataset) -> Result:
    runs, rows, budget = Runs(workspace, data), [], workspace.budget
    for name, models in runs.compared().items():
        scores = runs.measured(models, None, task="downstream", steps=budget.reasoning_steps)
        found = {title: key for key, title in DOWNSTREAM.items() if key in scores[0]}
        rows.append({"Model": name} | {t: float(np.median([one[key] for one in scores])) for t, key in found.items()})
    method = (
        "Accuracy in predicting the factors, but for unfairness, where lower is better, and reasoning, where chance "
        f"is 0.167 and the network trains for {budget.reasoning_steps:,} steps. k = 1; {runs.steps:,} steps. "
    )
    return Result("Downstream tasks", rows, method + runs.method(budget.factor_seeds))


def warm_start(workspace: Workspace, data: Dataset) -> Result:
    runs = Runs(workspace, data)
    base, seeds = unsupervised_model(workspace, data, 0)[1], runs.budget.pair_seeds
    starts: dict[str, dict[str, Any]] = {
        "from scratch": {},
        "a trained VAE": {"base": base},
        "a trained VAE, with the paper's loss": {"base": base, "objective": "ada-gvae"},
    }

    def row(name: str) -> dict[str, Any]:
        def cell(steps: int) -> tuple[str, float]:
            return f"{steps:,} steps", runs.median(runs.paired(seeds, steps=steps, **starts[name]), "mig")

        return {"Start": name, **dict(each(cell, runs.budget.warm_steps))}

    rows = each(row, starts)
    method = f"MIG at k = 1. Each length is a run of its own. The VAE had {runs.steps:,} steps. {runs.method(seeds)}"
    return Result("Starting from a trained VAE", rows, method)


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
        "Ada-GVAE, the paper's loss": {"paired": True, "objective": "ada-gvae"},
        "Ada-ML-VAE, the paper's loss": {"paired": True, "objective": "ada-ml-vae"},
        "default": {"paired": True},
    }
    rows = each(lambda name: {"Model": name, "Recovery": _recoveries(workspace, used, 0.0, **runs[name])}, runs)
    return Result("Identifiability on a toy mixture", rows, _method(workspace, used))


def drift(workspace: Workspace) -> Result:
    used: list[Model] = []
    losses: dict[str, dict[str, Any]] = {
        "the paper's, hard sharing": {"objective": "ada-gvae"},
        "the paper's, soft sharing": {"objective": "ada-gvae", "sharing": "soft"},
        "default": {},
    }

    def row(loss: str) -> dict[str, Any]:
        scores = each(partial(_recoveries, workspace, used, paired=True, **losses[loss]), DRIFTS)
        return {"Loss": loss} | {f"Drift {d:g}": s for d, s in zip(DRIFTS, scores, strict=True)}

    rows = each(row, losses)
    meaning = "Drift is the deviation of every other factor's change, as a share of its range."
    return Result("Pairs in which every factor drifts", rows, f"{meaning} {_method(workspace, used)}")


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
