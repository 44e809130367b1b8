"""A later batch in plain words."""

from typing import Any

from latentune.labelling.targets import Target
from latentune.messages import counted, some_of

NAMED = 5


def batch_in_words(batch: dict[str, Any] | None, target: type[Target]) -> list[str]:
    """Of a summary's `batch`."""
    if not batch:
        return []
    lines = [f"This is batch {batch['number']:,}, and {batch['earlier_examples']:,} of the examples are from before."]
    if batch["repeated"]:
        lines.append(f"It holds {counted(batch['repeated'], 'earlier example')} again, and each counts once.")
    if batch["relabelled"]:
        lines[-1] += f" Your newer label replaces that of {batch['relabelled']:,}."
    if batch["inherited"]:
        lines[-1] += f" With no label here, {batch['inherited']:,} keep their earlier one."
    if batch["added_classes"]:
        lines.append(f"New in the labels: {some_of(batch['added_classes'])}.")
    if batch["drift"]:
        lines.append(f"These items have drifted from the earlier ones: {batch['drift']}.")
    elif batch["compared"]:
        lines.append("As a whole these items show no drift, so the earlier labels count for them too.")
    if moved := list(batch["shares"].items())[:NAMED]:
        shown = target.amount_in_words
        each = [f"{name!r} from {shown(own['before'])} to {shown(own['now'])}" for name, own in moved]
        lines.append(f"By the guesses, these have changed: {', '.join(each)}.")
    if columns := batch["emptier_columns"]:
        lines.append(f"Far more cells than before are empty or unknown in {some_of(columns, 20)}.")
    for column, categories in list(batch["new_categories"].items())[:NAMED]:
        lines.append(f"New in the column {column!r}, and read as missing: {some_of(categories)}.")
    if batch["compared"]:
        shares = "{now:.0%} of its items are novel, and {before:.0%} of the earlier ones".format(**batch["novel"])
        lines.append(f"Now that this batch has been learned from too, {shares}.")
    return lines
