"""Several coders: how well they agree, and the items on which they do not."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.labelling.inference.agreement import alpha, kappa
from latentune.labelling.targets import Target
from latentune.messages import counted, percent, some_of

CLASSES_NAMED = 3
#: A class that fewer codings name is not called hard to agree on.
FEWEST_CODINGS = 5


def agreement_of(data: Dataset, target: Target) -> dict[str, Any]:
    """For a summary: `kappa` of two coders, `alpha` of any number, and the rest under `coders`."""
    if data.codings is None:
        return {"kappa": None, "alpha": None, "coders": None}
    is_given = data.codings != ""
    is_shared = is_given.sum(1) > 1
    coders: dict[str, Any] = {
        "names": list(data.coders),
        "items": int(is_shared.sum()),
        "disputed": int(target.disputed(data.codings).sum()),
        "unsettled": int((is_shared & data.is_open).sum()),
    }
    if not is_shared.any():
        return {"kappa": None, "alpha": None, "coders": coders}
    items, whose = np.nonzero(is_given[is_shared])
    frame = target.amounts(data.every_coding(is_shared))
    amounts = frame.to_numpy(float)
    kappas, pairs = [], []
    for one, other in combinations(range(len(data.coders)), 2):
        is_common = (is_given[is_shared, one] & is_given[is_shared, other])[items]
        if is_common.any():
            kappas.append(kappa(amounts[is_common & (whose == one)], amounts[is_common & (whose == other)]))
            names, count = [data.coders[one], data.coders[other]], int((is_common & (whose == one)).sum())
            pairs.append({"names": names, "items": count, "kappa": kappas[-1].overall})
    of_all = alpha(amounts, items)
    of_two = kappas[0] if len(data.coders) == 2 else None
    coders |= {"kappa_interval": of_two and of_two.interval, "alpha_interval": of_all.interval, "pairs": pairs}
    coders["by_class"] = {
        name: {"codings": int(count), "kappa": of_two and of_two.each[place], "alpha": of_all.each[place]}
        for place, (name, count) in enumerate((frame != 0).sum().items())
        if count and target.classes
    }
    return {"kappa": of_two and of_two.overall, "alpha": of_all.overall, "coders": coders}


def agreement_in_words(summary: dict[str, Any], target: type[Target]) -> list[str]:
    if not (coders := summary.get("coders")):
        return []
    if not coders["items"]:
        return [f"No item is labelled in two of {some_of(coders['names'])}, so there is no agreement to measure."]
    name, key = ("Cohen's kappa", "kappa") if len(coders["names"]) == 2 else ("Krippendorff's alpha", "alpha")
    agreed = coders["items"] - coders["disputed"]
    lines = [
        f"The coders agree on {agreed:,} of the {counted(coders['items'], 'item')} that more than one of them labelled "
        f"({percent(agreed / coders['items'])}). {name} is {_figure(summary[key], coders[f'{key}_interval'])}.",
        *target.agreeing,
    ]
    common = {each: own[key] for each, own in coders["by_class"].items() if own["codings"] >= FEWEST_CODINGS}
    worst = sorted((value, each) for each, value in common.items() if value is not None)
    if named := [f"{each!r} ({value:.2f})" for value, each in worst[:CLASSES_NAMED] if value < 1]:
        lines.append(f"Its lowest values by {target.noun}: {', '.join(named)}.")
    if coders["disputed"]:
        lines.append(
            f"`audit` lists the {counted(coders['disputed'], 'disagreement')}. Where most of an item's coders agree, "
            "their label is used."
        )
    if coders["unsettled"]:
        lines[-1] += f" That leaves {coders['unsettled']:,} unlabelled. Any estimate omits those, so it is too good."
    return lines


def _figure(value: float | None, interval: list[float] | None) -> str:
    if value is None:
        return "not defined, since all their labels are the same"
    return f"{value:.2f}" + (" (95% interval {:.2f} to {:.2f})".format(*interval) if interval else "")


def with_disagreements(audited: pd.DataFrame, data: Dataset, target: Target, guesses: pd.Series) -> pd.DataFrame:
    """The items that the coders dispute go before the rest of an audit, and each coder's label is added.

    `audited` has the items' positions as its index, as our own `guesses` do. A disputed item's score is 1, since some
    label of it is wrong.
    """
    assert data.codings is not None
    positions = np.flatnonzero(target.disputed(data.codings))
    positions = positions[np.argsort(data.labels[positions] >= 0, kind="stable")]
    labels = audited["label"].reindex(positions)
    labels = labels if pd.api.types.is_float_dtype(labels) else labels.fillna("")
    disputed = {"id": data.ids[positions], "label": labels, "suggested": guesses[positions]}
    table = pd.concat([pd.DataFrame(disputed, positions).assign(score=1.0), audited.drop(positions, errors="ignore")])
    return table.assign(**dict(zip(data.coders, data.codings[table.index].T, strict=True)))
