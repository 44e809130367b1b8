"""Figures 5-2, 5-3 and 5-4 of the thesis: CorrVAE beside the unsupervised objectives."""

import warnings
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from latentune.data import Dataset
from latentune.metrics import MetricWarning
from latentune.options import Rotation
from latentune.studies.workspace import Result, Workspace, each, provenance
from latentune.vae.model import Model
from latentune.vae.objectives import OBJECTIVES
from latentune.verbs.measure import evaluate
from latentune.verbs.train import decorrelate, pretrain

#: A model, with the cells that name it in a table.
Run = tuple[dict[str, Any], Model]

FIGURES = {
    "figure-5-2": ("Figure 5-2: generative quality", ["reconstruction", "kl", "elbo"]),
    "figure-5-3": (
        "Figure 5-3: dependence between latents",
        ["gaussian_tc", "gaussian_tc (samples)", "mi_score", "mi_score (samples)"],
    ),
    "figure-5-4": (
        "Figure 5-4: recovery of the factors",
        ["mig", "sap", "explicitness", "modularity", "factor_vae", "informativeness", "dci_disentanglement"],
    ),
}
CORRVAES: dict[str, Rotation] = {"CorrVAE": "none", "CorrVAE, posterior": "posterior", "CorrVAE, 100 labels": "labels"}


def factor_figure(name: str, workspace: Workspace, data: Dataset) -> Result:
    (title, columns), budget = FIGURES[name], workspace.budget
    described = [run for runs in each(partial(_models, workspace, data), range(budget.factor_seeds)) for run in runs]
    models = [model for _, model in described]
    frame = pd.DataFrame(each(lambda run: run[0] | _measure(name, workspace, run[1], data), described))
    medians = frame.groupby(["Model", "Strength"], sort=False)[columns].median().reset_index()
    training = ", ".join(f"{key} {value}" for key, value in budget.factor_training.items())
    method = (
        f"Medians over seeds, on {data.name.rpartition('/')[2]} ({len(data):,} images); 10 latents, batch 64, "
        f"{training}. Scored on {min(budget.factor_rows, len(data)):,} images, and DCI on {budget.dci_rows:,}. "
        f"The thesis gives these as plots only. {provenance(models, budget.factor_seeds)}"
    )
    return Result(title, medians.to_dict("records"), method, _plot(frame, columns, title))


def unsupervised_model(workspace: Workspace, data: Dataset, seed: int, objective: str = "vae", rank: int = 0) -> Run:
    """A model trained at the strength with that `rank` among the objective's six."""
    settings = workspace.budget.factor_training | {"latents": 10, "seed": seed}
    row: dict[str, Any] = {"Model": objective, "Strength": ""}
    if strengths := OBJECTIVES[objective].strengths:
        settings |= {"objective": objective, "strength": strengths[rank]}
        row |= {"Strength": f"{strengths[rank]:g}", "place": rank / 5}
    return row, workspace.model(objective, partial(pretrain, data), (data.name, len(data)), **settings)


def unsupervised_models(workspace: Workspace, data: Dataset, seed: int) -> list[Run]:
    """A model for each objective and each of the budget's strengths. The plain VAE is first."""
    ranks = workspace.budget.strengths
    choices = [(name, rank) for name, method in OBJECTIVES.items() for rank in (ranks if method.strengths else [0])]
    return each(lambda choice: unsupervised_model(workspace, data, seed, *choice), choices)


def _models(workspace: Workspace, data: Dataset, seed: int) -> list[Run]:
    plain, *others = unsupervised_models(workspace, data, seed)

    def whitened(name: str) -> Run:
        def make(rotate: Rotation, **_: Any) -> Model:
            return decorrelate(plain[1], data, rotate=rotate, seed=seed)

        model = workspace.model("corrvae", make, plain[1].fingerprint(), rotate=CORRVAES[name])
        return {"Model": name, "Strength": ""}, model

    return [plain, *each(whitened, CORRVAES), *others]


def measured_on_some(workspace: Workspace, model: Model, data: Dataset, rows: int | None, **settings: Any) -> Any:
    """`evaluate` on `rows` random items, or on all."""
    part = data.subset(np.random.default_rng(0).permutation(len(data))[:rows])
    with warnings.catch_warnings(action="ignore", category=MetricWarning):  # the result states its sample sizes
        return workspace.measured(model, partial(evaluate, model, part), (data.name, rows), **settings)


def _measure(name: str, workspace: Workspace, model: Model, data: Dataset) -> dict[str, float]:
    def measured(rows: int = workspace.budget.factor_rows, **settings: Any) -> dict[str, float]:
        return measured_on_some(workspace, model, data, rows, **settings)

    if name == "figure-5-2":
        return measured(task="generative")
    if name == "figure-5-3":
        on = partial(measured, task="factors", metrics="gaussian_tc,mi_score")
        return on() | {f"{key} (samples)": value for key, value in on(representation="sample").items()}
    quick = measured(task="factors", metrics="mig,sap,explicitness,modularity,factor_vae")
    return quick | measured(workspace.budget.dci_rows, task="factors", metrics="dci_disentanglement")


def _plot(frame: pd.DataFrame, columns: list[str], title: str) -> Figure:
    across = min(len(columns), 4)
    down = -(-len(columns) // across)
    figure = Figure(figsize=(3 * across + 2, 3 * down + 0.4), layout="constrained")
    figure.suptitle(title)
    for panel, column in enumerate(columns, 1):
        axes = figure.add_subplot(down, across, panel)
        axes.set(title=column, xlabel="regularisation strength", xlim=(-0.05, 1.05))
        for index, (model, runs) in enumerate(frame.groupby("Model", sort=False)):
            style: dict[str, Any] = {"color": f"C{index}", "label": model if panel == 1 else None}
            if runs["place"].isna().all():
                axes.axhline(runs[column].median(), linestyle=("-", "--", "-.", ":")[index % 4], **style)
                continue
            quartiles = runs.groupby("place")[column].quantile([0.25, 0.5, 0.75]).unstack()
            axes.plot(quartiles[0.5], marker="o", **style)
            axes.fill_between(quartiles.index, quartiles[0.25], quartiles[0.75], color=style["color"], alpha=0.2)
    figure.legend(loc="outside right center")
    return figure
