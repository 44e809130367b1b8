"""The claims of Locatello et al. (2020) on a factor grid, and our start from a trained model."""

from copy import deepcopy
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from latentune.data.dataset import Dataset
from latentune.options import Changed
from latentune.preprocessing.inputs import Inputs
from latentune.studies.factor_figures import measured_on_some, unsupervised_model, unsupervised_models
from latentune.studies.toy import estimates_of_k
from latentune.studies.workspace import Result, Workspace, each, provenance
from latentune.vae.model import Model
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.pairs.refitting import silence_inactive_axes
from latentune.vae.training.settings import seeded
from latentune.verbs.train import disentangle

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
        settings |= {"sparsity": 0}
        choices: list[dict[str, Any]] = [settings | {"strength": strength} for strength in self.budget.pair_strengths]
        scores = each(lambda choice: self.median(self.paired(1, **choice), "mig"), choices)
        return choices[int(np.argmax(scores))]

    def compared(self) -> dict[str, list[Model]]:
        seeds = self.budget.factor_seeds
        paper = self.papers_loss()
        losses = {
            f"Ada-GVAE, the paper's loss, β = {paper['strength']}": paper,
            f"Ada-ML-VAE, the paper's loss, β = {paper['strength']}": paper | {"aggregate": "mlvae"},
            "Ada-GVAE, default": {},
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
            f"Medians over seeds, on {self.data.name.rpartition('/')[2]}; 10 latents, 64 images a step. The paper's "
            f"loss is `--sparsity 0`, at its best strength. {provenance(self._used, seeds)}"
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
        "a trained VAE, `--keep-axes`": {"base": base, "keep_axes": True},
    }

    def row(name: str) -> dict[str, Any]:
        def cell(steps: int) -> tuple[str, float]:
            return f"{steps:,} steps", runs.median(runs.paired(seeds, steps=steps, **starts[name]), "mig")

        return {"Start": name, **dict(each(cell, runs.budget.warm_steps))}

    rows = each(row, starts)
    method = f"MIG at k = 1. Each length is a run of its own. The VAE had {runs.steps:,} steps. {runs.method(seeds)}"
    return Result("Starting from a trained VAE", rows, method)
