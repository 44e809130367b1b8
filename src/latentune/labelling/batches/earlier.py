"""What a labeller keeps of its batches so far, so that a later one can be added without their files."""

from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.features import FEATURISERS, Featuriser
from latentune.labelling.novelty import from_each_class
from latentune.store.contents import Part, one_of

#: These bound a saved labeller's size. The latest batch may fill half of the sample, so that older ones fade from it.
MOST_SAMPLED, MOST_EXAMPLES = 2000, 10_000
#: Stands for NaN, which in a saved array is a sign of damage.
MISSING = torch.finfo(torch.float32).max
#: What is known of each item. Only an example has a `label`, and a `hash` of its content. `is_sampled` marks a random
#: sample, labelled or not. Batches are numbered from 1.
COLUMNS = {"id": object, "label": object, "group": object, "hash": object, "batch": int}
COLUMNS |= dict.fromkeys(("is_chosen", "is_seen", "is_sampled"), bool)


class Earlier(Part):
    """M items: their `vectors` (M, D) by each of the `featurisers` that were tried, and the `COLUMNS` of `facts`."""

    featurisers: dict[str, Annotated[Featuriser, one_of(FEATURISERS)]]
    vectors: dict[str, Tensor]
    facts: dict[str, list[Any]]
    batches: int = 0
    last_size: int = 0
    #: The number of the last batch that drifted. Only labels from that one on can vouch for a later batch.
    alike_since: int = 0

    def __post_init__(self) -> None:
        if {len(self.vectors[name]) for name in self.featurisers} - {len(self.table)}:
            raise ValueError("its earlier items do not match their vectors")

    @classmethod
    def nothing(cls) -> Self:
        """Before the first batch."""
        return cls({}, {}, {name: [] for name in COLUMNS})

    @classmethod
    def of(
        cls, featurisers: dict[str, Featuriser], vectors: dict[str, Tensor], table: pd.DataFrame, **more: int
    ) -> Self:
        facts = {name: table[name].tolist() for name in COLUMNS}
        return cls(featurisers, {name: each.nan_to_num(MISSING) for name, each in vectors.items()}, facts, **more)

    @property
    def table(self) -> pd.DataFrame:
        return pd.DataFrame({name: pd.Series(self.facts[name], dtype=kind) for name, kind in COLUMNS.items()})

    @property
    def recent(self) -> np.ndarray:
        """The positions of the sampled items since the last drift."""
        table = self.table
        return np.flatnonzero(table["is_sampled"] & (table["batch"] >= self.alike_since))

    def vectors_at(self, positions: np.ndarray) -> dict[str, Tensor]:
        """(n, D) by featuriser, with NaN for what is missing."""
        chosen = {name: self.vectors[name][torch.tensor(positions)] for name in self.featurisers}
        return {name: each.masked_fill(each == MISSING, torch.nan) for name, each in chosen.items()}


def bounded(latest: pd.DataFrame, older: pd.DataFrame, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows to keep of two tables of facts: a random sample, and the newest examples of each label in turn."""
    both = pd.concat([latest, older])
    is_latest, random = np.arange(len(both)) < len(latest), np.random.default_rng(seed)
    new, old = (random.permutation(np.flatnonzero(both["is_sampled"] & side)) for side in (is_latest, ~is_latest))
    sampled = np.append(new[: max(MOST_SAMPLED - len(old), MOST_SAMPLED // 2)], old)[:MOST_SAMPLED]
    examples = np.flatnonzero(both["label"] != "")
    examples = examples[from_each_class(pd.factorize(both["label"].iloc[examples])[0], MOST_EXAMPLES)]
    is_sampled, is_example = (np.isin(np.arange(len(both)), each) for each in (sampled, examples))
    both = both.assign(is_sampled=is_sampled, **{name: both[name].where(is_example, "") for name in ("label", "hash")})
    is_kept = is_sampled | is_example
    return both[is_kept & is_latest].copy(), both[is_kept & ~is_latest]
