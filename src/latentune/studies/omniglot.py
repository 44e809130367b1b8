"""The studies of chapters 3 and 4 of the thesis, and the Omniglot runs that they share.

They are tables 3.1, 3.2, 3.3 and 4.1, and how fine-tuning trades generative quality for accuracy: figure 4-1, and the
sweep of C that thesis 4.2 describes.
"""

import math
from functools import cache, partial
from typing import Any, NamedTuple, get_args

import numpy as np
from matplotlib.figure import Figure

from latentune.io.loading import load_data
from latentune.options import Similarity
from latentune.studies.workspace import Result, Workspace, each, percentage, provenance
from latentune.ui.report.figures import draw_image_rows
from latentune.vae.model import Model
from latentune.verbs.measure import evaluate
from latentune.verbs.train import finetune, pretrain
from latentune.verbs.use import generate

SIZE = 28
FEW_LABELS = 0.1
#: The thesis has none of our additions.
THESIS_FORM = {"self_train": False, "hard_episodes": False, "views": 1}
LRN = {"method": "lrn"}
ORIGINAL_LRN = {"method": "lrn", "loss": "margin", "monte_carlo": 32}
PROTONET = {"method": "protonet"}
MATCHING = {"method": "matching"}
RELATION = {"method": "relation"}
STATISTICIAN = {"method": "statistician"}
METAGAN = {"method": "metagan"}
FIGURE_C = 50
SHOWN_A_SPLIT = 6


class Omniglot:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.budget = workspace, workspace.budget
        self.split = cache(lambda split: load_data(f"omniglot:{split}"))
        self._used: list[Model] = []

    def pretrained(self) -> Model:
        """One VAE for every study. It sees the validation images, but no label and no test image."""
        return self.workspace.model(
            "vae",
            lambda **s: pretrain(self.split("trainval"), size=SIZE, **s),
            "omniglot",
            steps=self.budget.pretraining_steps,
        )

    def tuned(self, split: str, labels: float, seed: int = 0, **settings: Any) -> Model:
        """Fine-tuned on `split` with a fraction of its `labels`. The baselines start from scratch."""
        base = self.pretrained() if settings["method"] in ("gcn", "lrn") else None
        model = self.workspace.model(
            settings["method"],
            lambda **s: finetune(base, self.split(split).keep_labels(labels, seed), size=None if base else SIZE, **s),
            (split, labels, base and base.fingerprint()),
            augment="characters",
            seed=seed,
            **settings,
        )
        self._used.append(model)
        return model

    def measure(self, model: Model, split: str, **settings: Any) -> dict[str, Any]:
        if settings.get("task") != "generative":
            settings["episodes"] = self.budget.episodes
        return self.workspace.measured(model, lambda **s: evaluate(model, self.split(split), **s), split, **settings)

    def best_C(self, **settings: Any) -> float:
        """Short trials on the training classes, judged on the validation classes at 20 ways."""

        def accuracy(C: float) -> float:
            trial = self.tuned("train", FEW_LABELS, C=C, steps=self.budget.trial_steps, **settings)
            return self.measure(trial, "val", ways=20)["accuracy"]

        return self.budget.trial_Cs[int(np.argmax(each(accuracy, self.budget.trial_Cs)))]

    def method(self, steps: int, seeds: int = 1) -> str:
        return (
            f"{self.budget.pretraining_steps:,} steps of pretraining and {steps:,} of fine-tuning, at 28 pixels with "
            f"`--augment characters`. Percent, with 95% intervals; {self.budget.episodes:,} episodes. "
            f"{provenance(self._used, seeds)}"
        )


class Row(NamedTuple):
    name: str
    settings: dict[str, Any]
    published: tuple[float, ...] = ()  # at 1 shot and at 5


class Table(NamedTuple):
    title: str
    labels: float
    rows: list[Row]


TABLES = {
    "table-3.1": Table(
        "Table 3.1: the LRN's losses, all labels",
        1.0,
        [
            Row("LRN, multiway (3.14)", LRN, (98.0, 99.3)),
            Row("LRN, original (3.6, Monte Carlo)", ORIGINAL_LRN, (93.6, 98.2)),
            Row("LRN, binary (3.11)", LRN | {"loss": "binary"}, (96.7, 99.0)),
            Row("LRN, no classification term", LRN | {"classification_term": False}, (97.5, 99.1)),
        ],
    ),
    "table-3.2": Table(
        "Table 3.2: all labels",
        1.0,
        [
            Row("LRN", LRN, (98.0, 99.3)),
            Row("LRN, original", ORIGINAL_LRN, (93.6, 98.2)),
            Row("Matching Networks", MATCHING, (98.1, 98.9)),
            Row("Neural Statistician", STATISTICIAN, (98.1, 99.5)),
            Row("Prototypical Networks", PROTONET, (98.8, 99.7)),
            Row("Relation Networks", RELATION, (99.6, 99.8)),
            Row("MetaGAN", METAGAN, (99.7, 99.9)),
        ],
    ),
    "table-3.3": Table(
        "Table 3.3: 10% of the labels",
        FEW_LABELS,
        [
            Row("LRN", LRN, (96.8,)),
            Row("LRN, original", ORIGINAL_LRN, (92.4,)),
            Row("MetaGAN", METAGAN, (97.1,)),
            Row("Relation Networks", RELATION, (93.8,)),
            Row("Prototypical Networks", PROTONET, (93.7,)),
        ],
    ),
    "table-4.1": Table(
        "Table 4.1: the GCN's similarities, 10% of the labels",
        FEW_LABELS,
        [
            Row("GCN, BC", {"method": "gcn", "similarity": "bc"}, (96.3, 98.8)),
            Row("GCN, logBC", {"method": "gcn", "similarity": "logbc"}, (96.3, 98.7)),
            Row("GCN, mED", {"method": "gcn", "similarity": "med"}, (93.8, 96.5)),
            Row("GCN, mCS", {"method": "gcn", "similarity": "mcs"}, (80.5, 89.5)),
            Row("GCN, LVBF", {"method": "gcn", "similarity": "lvbf"}, (95.9, 98.5)),
            Row("LRN", LRN, (96.7, 99.0)),
            Row("LRN, original", ORIGINAL_LRN, (92.4, 97.2)),
            Row("MetaGAN", METAGAN, (97.1,)),
            Row("Relation Networks", RELATION, (93.8,)),
            Row("Prototypical Networks", PROTONET, (93.7,)),
        ],
    ),
}


def fewshot_table(name: str, workspace: Workspace) -> Result:
    table, omniglot = TABLES[name], Omniglot(workspace)
    rows = each(lambda row: _row(row, table.labels, omniglot), table.rows)
    method = omniglot.method(workspace.budget.steps, workspace.budget.seeds)
    form = "in the thesis's form (`--no-self-train --random-episodes --views 1`)"
    return Result(table.title, rows, f"5-way accuracy on the test characters, {form}. {method}")


def all_labels(workspace: Workspace) -> Result:
    """With our additions to the thesis: hard episodes, and flips."""
    omniglot, budget = Omniglot(workspace), workspace.budget
    runs: dict[str, dict[str, Any]] = {
        "GCN": {"method": "gcn", "C": math.inf, "steps": budget.best_steps},
        "Neural Statistician": STATISTICIAN | {"steps": 2 * budget.steps},
    }

    def row(name: str) -> dict[str, Any]:
        models = each(partial(omniglot.tuned, "trainval", 1.0, **runs[name]), range(budget.seeds))
        measured = {
            f"{ways}-way": percentage(each(partial(omniglot.measure, split="test", ways=ways), models))
            for ways in (5, 20)
        }
        return {"Model": name, "Steps": runs[name]["steps"]} | measured

    rows = each(row, runs)
    method = omniglot.method(budget.best_steps, budget.seeds)
    return Result("All labels, with the defaults", rows, f"1-shot accuracy on the test characters. {method}")


def _row(row: Row, labels: float, omniglot: Omniglot) -> dict[str, Any]:
    quoted = {"Thesis (quoted)": " / ".join(map(str, row.published))}
    settings, budget = row.settings | THESIS_FORM, omniglot.budget
    if settings["method"] == "gcn":
        settings["C"] = omniglot.best_C(**settings)
    elif settings["method"] == "lrn":
        settings["C"] = math.inf if labels == 1 else 250  # the thesis's own choices
    models = each(partial(omniglot.tuned, "trainval", labels, steps=budget.steps, **settings), range(budget.seeds))
    measured = {f"{k}-shot": percentage(each(partial(omniglot.measure, split="test", shots=k), models)) for k in (1, 5)}
    return {"Model": row.name, "C": f"{settings['C']:g}" if "C" in settings else None} | measured | quoted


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
