"""A factor that the model found, at each of a few states, with real items that are in them."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from latentune.vae.config import Group
from latentune.vae.groups import Geometry, evenly

STOPS = 9
MOST_STATES = 24
ITEMS_A_STATE = 3


@dataclass(frozen=True, eq=False)
class Tour:
    """A factor at T `states`, with the `shares` (T,) of the items that are nearest to each and some of those `items`.

    It may be decoded, as `images` (T, A, H, W, C) or as `rows` (T, columns).
    """

    group: Group
    name: str
    states: list[int]
    shares: np.ndarray
    items: list[np.ndarray]
    images: np.ndarray | None = None
    rows: pd.DataFrame | None = None

    @property
    def title(self) -> str:
        return f"{self.group.axes[0]}, {self.name}" if self.name else str(self.group.axes[0])

    @property
    def headings(self) -> list[str]:
        if self.group.kind == "line":
            return ["low end", *["→"] * (len(self.states) - 2), "high end"]
        return [name_of_state(self.group, state) for state in self.states]


def name_of_state(group: Group, state: int) -> str:
    """A circle's states are evenly spaced, though what it follows may not be. So they are no degrees of that."""
    return f"{state / group.states:.0%} round" if group.kind == "circle" else f"state {state}"


def tour_of(geometry: Geometry, name: str, means: np.ndarray, order: np.ndarray) -> Tour:
    """`means` (n, d or 2d) are the items' latents. Of a state's items, those that come first in `order` are shown."""
    distances = geometry.distances(torch.from_numpy(means))
    own = distances.argmin(1).numpy()
    if geometry.group.kind in ("line", "circle"):
        has_ends = geometry.group.kind == "line" and own.min() < own.max()  # these items may not reach the line's own
        states = (evenly(own.min(), own.max(), STOPS) if has_ends else geometry.tour(STOPS)).numpy()
        nearest = states[distances[:, states].argmin(1).numpy()]
    else:
        commonest = np.argsort(-np.bincount(own, minlength=geometry.group.states), kind="stable")[:MOST_STATES]
        states, nearest = np.sort(commonest), own
    order = order[np.argsort(own[order] != nearest[order], kind="stable")]  # those in the very state first
    members = [order[nearest[order] == state] for state in states]
    if geometry.group.kind == "line":
        along = means[:, geometry.columns[0]]
        members[0] = members[0][np.argsort(along[members[0]], kind="stable")]
        members[-1] = members[-1][np.argsort(-along[members[-1]], kind="stable")]
    shares = np.array([len(each) for each in members]) / len(means)
    return Tour(geometry.group, name, states.tolist(), shares, [each[:ITEMS_A_STATE] for each in members])
