"""Does the unlabelled data pay? Our default recipe between two Prototypical Networks that have none."""

from latentune.studies.omniglot import FEW_LABELS, Omniglot
from latentune.studies.results import Result, percentage
from latentune.studies.workspace import Workspace

ROWS = {
    "ProtoNet, 10% of the labels": (FEW_LABELS, "protonet"),
    "GCN, 10% of the labels and the rest unlabelled": (FEW_LABELS, "gcn"),
    "ProtoNet, all labels": (1.0, "protonet"),
}


def unlabelled(workspace: Workspace) -> Result:
    omniglot, budget, rows = Omniglot(workspace), workspace.budget, []
    for name, (labels, method) in ROWS.items():
        models = [
            omniglot.tuned("trainval", labels, seed, method=method, steps=budget.long_steps)
            for seed in range(budget.long_seeds)
        ]
        accuracy = {ways: percentage([omniglot.measure(m, "test", ways=ways) for m in models]) for ways in (5, 20)}
        each = ", ".join(f"{value:.2f}" for value in accuracy[20]["seeds"])
        rows.append(
            {
                "Model": name,
                "5-way 1-shot": accuracy[5],
                "20-way 1-shot": accuracy[20],
                "20-way, by seed": each,
            }
        )
    low, ours, high = (row["20-way 1-shot"]["percent"] for row in rows)  # type: ignore[index]
    closed = f"At 20 ways the GCN closes {(ours - low) / (high - low):.0%} of the gap. " if high > low else ""
    shared = "All share the encoder, the augmentation and the episode sampler; the seed also draws the labels. "
    return Result(
        "What the unlabelled data buys",
        rows,
        closed + shared + omniglot.method(budget.long_steps, budget.long_seeds),
    )
