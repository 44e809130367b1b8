"""Tables 3.1, 3.2, 3.3 and 4.1 of the thesis."""

import math
from functools import partial
from typing import Any, NamedTuple

from latentune.studies.omniglot import FEW_LABELS, THESIS_FORM, Omniglot
from latentune.studies.workspace import Result, Workspace, each, percentage

LRN = {"method": "lrn"}
ORIGINAL_LRN = {"method": "lrn", "loss": "margin", "monte_carlo": 32}
PROTONET = {"method": "protonet"}
MATCHING = {"method": "matching"}
RELATION = {"method": "relation"}
STATISTICIAN = {"method": "statistician"}
METAGAN = {"method": "metagan"}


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
