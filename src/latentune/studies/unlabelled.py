"""Does the unlabelled data pay? Our default recipe between two Prototypical Networks that have none."""

from functools import partial
from typing import Any

from latentune.studies.omniglot import FEW_LABELS, Omniglot
from latentune.studies.results import Result, percentage
from latentune.studies.workspace import Workspace, each

ROWS = {
    "ProtoNet, 10% of the labels": (FEW_LABELS, "protonet"),
    "GCN, 10% of the labels and the rest unlabelled": (FEW_LABELS, "gcn"),
    "ProtoNet, all labels": (1.0, "protonet"),
}


def unlabelled(workspace: Workspace) -> Result:
    omniglot, budget = Omniglot(workspace), workspace.budget

    def row(name: str) -> dict[str, Any]:
        labels, method = ROWS[name]
        tuned = partial(omniglot.tuned, "trainval", labels, method=method, steps=budget.long_steps)
        models = each(tuned, range(budget.long_seeds))
        five, twenty = (percentage(each(partial(omniglot.measure, split="test", ways=n), models)) for n in (5, 20))
        by_seed = ", ".join(f"{value:.2f}" for value in twenty["seeds"])
        return {"Model": name, "5-way 1-shot": five, "20-way 1-shot": twenty, "20-way, by seed": by_seed}

    rows = each(row, ROWS)
    low, ours, high = (row["20-way 1-shot"]["percent"] for row in rows)
    closed = f"At 20 ways the GCN closes {(ours - low) / (high - low):.0%} of the gap. " if high > low else ""
    shared = "All share the encoder, the augmentation and the episode sampler; the seed also draws the labels. "
    return Result(
        "What the unlabelled data buys",
        rows,
        closed + shared + omniglot.method(budget.long_steps, budget.long_seeds),
    )
