"""How a batch differs from those before it, in figures and in words."""

from typing import Any

import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features import Featuriser, reading_items
from latentune.labelling.spaces import CLOSE_NEIGHBOURS
from latentune.labelling.targets import Target
from latentune.messages import counted, some_of
from latentune.preprocessing.tables import TablePreprocessing
from latentune.vae.model import Model

MOST_COMPARED, FEWEST_COMPARED = 1000, 10
#: A batch has drifted from this `separation` on, if that is also so many times what chance gives.
APART, BEYOND_CHANCE = 0.25, 3.5
#: A class's share is named if it has moved by so much of its deviation among the items, and beyond chance.
MOVED = 0.15
NAMED = 5


def separation(earlier: Tensor, later: Tensor) -> tuple[float, float]:
    """A nearest-neighbour two-sample statistic (Schilling, 1986) of directions (m, l) and (n, l), and its error.

    It is 0 if an item's neighbours are of either batch alike, and 1 if all are of its own. Exact copies count once.
    """
    earlier, later = (each.unique(dim=0) for each in (earlier, later))
    count = min(len(earlier), len(later))
    if count < FEWEST_COMPARED:
        return 0.0, 1.0
    random = torch.Generator().manual_seed(0)
    points = torch.cat([each[torch.randperm(len(each), generator=random)[:count]] for each in (earlier, later)])
    neighbours = (points @ points.T).fill_diagonal_(-torch.inf).topk(CLOSE_NEIGHBOURS).indices
    is_later = torch.arange(2 * count) >= count
    alike = (is_later[neighbours] == is_later[:, None]).float().mean()
    return float(2 * alike - 1), (CLOSE_NEIGHBOURS * count) ** -0.5


def why_apart(earlier: Tensor, later: Tensor) -> str:
    """As a clause, or else empty text."""
    apart, error = separation(earlier, later)
    if apart < max(APART, BEYOND_CHANCE * error):
        return ""
    return f"{(1 + apart) / 2:.0%} of an item's nearest neighbours are of its own batch, where 50% would be by chance"


def moved_shares(before: pd.DataFrame, now: pd.DataFrame) -> dict[str, dict[str, float]]:
    """Of the earlier items' amounts (m, K) and the later ones' (n, K): the means that differ, by how much they do."""
    if min(len(before), len(now)) < FEWEST_COMPARED:
        return {}
    both = pd.concat([before, now], ignore_index=True).astype(float).fillna(0)
    means = pd.DataFrame({"before": both[: len(before)].mean(), "now": both[len(before) :].mean()})
    moves = ((means["now"] - means["before"]) / both.std()).abs().sort_values(ascending=False)
    least = max(MOVED, BEYOND_CHANCE * (1 / len(before) + 1 / len(now)) ** 0.5)
    return means.loc[moves.index[moves >= least]].round(4).to_dict("index")


def new_categories(data: Dataset, model: Model, featurisers: dict[str, Featuriser]) -> dict[str, list[str]]:
    """By column, of those that the model or a featuriser reads."""
    readers = [(each.preprocessing, each.items_in(data)) for each in reading_items(featurisers).values()]
    found: dict[str, list[str]] = {}
    for preprocessing, items in [(model.config.preprocessing, data), *readers]:
        if isinstance(preprocessing, TablePreprocessing):
            found |= preprocessing.new_categories(items)
    return found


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
        lines.append(
            "Of these items {now:.0%} are novel, and of the earlier ones {before:.0%}.".format(**batch["novel"])
        )
    return lines
