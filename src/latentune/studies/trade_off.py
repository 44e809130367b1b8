"""How fine-tuning trades generative quality for accuracy: figure 4-1, and the sweep of C that thesis 4.2 describes."""

from typing import Any, get_args

import numpy as np
from matplotlib.figure import Figure

from latentune.options import Similarity
from latentune.studies.omniglot import FEW_LABELS, THESIS_FORM, Omniglot
from latentune.studies.workspace import Result, Workspace, each, percentage
from latentune.ui.report.figures import draw_image_rows
from latentune.vae.model import Model
from latentune.verbs.use import generate

FIGURE_C = 50
SHOWN_A_SPLIT = 6


def _trial(omniglot: Omniglot, **settings: Any) -> Model:
    steps = omniglot.budget.trial_steps
    return omniglot.tuned("train", FEW_LABELS, method="gcn", steps=steps, **THESIS_FORM, **settings)


def _scores(omniglot: Omniglot, model: Model) -> dict[str, Any]:
    return {
        "5-way 1-shot": percentage([omniglot.measure(model, "val")]),
        "-ELBO": -omniglot.measure(model, "val", task="generative")["elbo"],
    }


def _method(omniglot: Omniglot) -> str:
    return f"10% of the labels; scored on the validation characters. {omniglot.method(omniglot.budget.trial_steps)}"


def reconstructions(workspace: Workspace) -> Result:
    omniglot = Omniglot(workspace)
    base = omniglot.pretrained()
    trials: dict[str, Any] = {name: {"similarity": name} for name in get_args(Similarity)}
    trials["logbc, --private"] = {"similarity": "logbc", "private": True}
    tuned = each(lambda name: (name, _trial(omniglot, C=FIGURE_C, **trials[name])), trials)
    models = {"pretrained VAE": base} | dict(tuned)
    figure = Figure(figsize=(9, 5.4), layout="constrained")
    for axes, split in zip(figure.subplots(1, 2), ("train", "test"), strict=True):
        data = omniglot.split(split)
        data = data.subset(np.linspace(0, len(data) - 1, SHOWN_A_SPLIT).astype(int))
        images = {"original": base.as_seen(data)} | {n: generate(m, data) for n, m in models.items()}
        draw_image_rows(axes, images.items(), f"{split.capitalize()} characters")
    rows = [{"Model": name} | _scores(omniglot, model) for name, model in models.items()]
    return Result(f"Figure 4-1: reconstructions after fine-tuning at C = {FIGURE_C}", rows, _method(omniglot), figure)


def sweep(workspace: Workspace) -> Result:
    omniglot = Omniglot(workspace)
    rows: list[dict[str, Any]] = each(
        lambda C: {"C": f"{C:g}"} | _scores(omniglot, _trial(omniglot, similarity="logbc", C=C)),
        workspace.budget.swept_Cs,
    )
    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.subplots()
    points = [(row["-ELBO"], row["5-way 1-shot"]["percent"]) for row in rows]
    axes.plot(*zip(*points, strict=True), marker="o")
    for row, point in zip(rows, points, strict=True):
        axes.annotate(f"C = {row['C']}", point, xytext=(4, -12), textcoords="offset points")
    axes.set(xlabel="-ELBO (nats; lower is better)", ylabel="5-way 1-shot accuracy (%)", xmargin=0.12, ymargin=0.1)
    return Result("Accuracy against ELBO as C grows (GCN, logBC)", rows, _method(omniglot), figure)
