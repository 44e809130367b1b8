"""Figures 5-2, 5-3 and 5-4 of the thesis: CorrVAE beside the unsupervised objectives."""

import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from latentune.data.dataset import Dataset
from latentune.methods.objectives import OBJECTIVES
from latentune.metrics import MetricWarning
from latentune.models.model import Model
from latentune.options import Rotation
from latentune.studies.results import Result, provenance
from latentune.studies.workspace import Workspace
from latentune.workflows.decorrelating import decorrelate
from latentune.workflows.evaluating import evaluate
from latentune.workflows.pretraining import pretrain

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
CORRVAES: dict[str, Rotation] = {
    "CorrVAE": "none",
    "CorrVAE, posterior": "posterior",
    "CorrVAE, 100 labels": "labels",
}


def factor_figure(name: str, workspace: Workspace, data: Dataset) -> Result:
    (title, columns), budget = FIGURES[name], workspace.budget
    runs, models = [], []
    for seed in range(budget.factor_seeds):
        for described, model in _models(workspace, data, seed):
            runs.append(described | _measure(name, workspace, model, data))
            models.append(model)
    frame = pd.DataFrame(runs)
    medians = frame.groupby(["Model", "Strength"], sort=False)[columns].median().reset_index()
    training = ", ".join(f"{key} {value}" for key, value in budget.factor_training.items())
    method = (
        f"Medians over seeds, on {data.name.rpartition('/')[2]} ({len(data):,} images); 10 latents, batch 64, "
        f"{training}. Scored on {min(budget.factor_rows, len(data)):,} images, and DCI on {budget.dci_rows:,}. "
        f"The thesis gives these as plots only. {provenance(models, budget.factor_seeds)}"
    )
    return Result(title, medians.to_dict("records"), method, _plot(frame, columns, title))


def unsupervised_models(workspace: Workspace, data: Dataset, seed: int) -> Iterator[tuple[dict[str, Any], Model]]:
    """Each with its row's name, and its place from 0 to 1 among the objective's strengths. The plain VAE is first."""
    settings = workspace.budget.factor_training | {"latents": 10, "seed": seed}
    pretraining, origin = partial(pretrain, data), (data.name, len(data))
    yield {"Model": "vae", "Strength": ""}, workspace.model("vae", pretraining, origin, **settings)
    for objective, method in OBJECTIVES.items():
        for rank in workspace.budget.strengths if method.strengths else ():
            strength = method.strengths[rank]
            model = workspace.model(objective, pretraining, origin, objective=objective, strength=strength, **settings)
            yield {"Model": objective, "Strength": f"{strength:g}", "place": rank / 5}, model


def _models(workspace: Workspace, data: Dataset, seed: int) -> Iterator[tuple[dict[str, Any], Model]]:
    models = unsupervised_models(workspace, data, seed)
    yield (plain := next(models))
    for name, rotate in CORRVAES.items():
        whitened = workspace.model(
            "corrvae",
            lambda **s: decorrelate(plain[1], data, rotate=s["rotate"], seed=seed),
            plain[1].fingerprint(),
            rotate=rotate,
        )
        yield {"Model": name, "Strength": ""}, whitened
    yield from models


def measured_on_some(workspace: Workspace, model: Model, data: Dataset, rows: int | None, **settings: Any) -> Any:
    """`evaluate` on `rows` random items, or on all."""
    part = data.subset(np.random.default_rng(0).permutation(len(data))[:rows])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MetricWarning)  # the result states its sample sizes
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
        axes = figure.add_subplot(
            down, across, panel, title=column, xlabel="regularisation strength", xlim=(-0.05, 1.05)
        )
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
