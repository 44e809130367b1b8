"""From a factor's block to axes that a person can read.

The block's clusters are the factor's states. A factor that varies smoothly is cut into short stretches.
"""

import math

import torch
from scipy.cluster.hierarchy import average, fcluster
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import adaptive_avg_pool2d, one_hot

from latentune.vae.config import Group
from latentune.vae.networks.factors import CENTRES, RANGE, Coordinates, Readout, evenly_spaced, nearness
from latentune.vae.pairs.blocks import RARELY, changes
from latentune.vae.pairs.seriation import seriate

ITEMS_CLUSTERED, ITEMS_A_CENTRE = 8000, 10
SAME_STATE = 0.7  # a distance in a block
#: A state with under this share of an even split is a few items that the encoder is unsure of.
RARE = 0.15
MOST_STATES_ON_AN_AXIS = 100
REVEALED = 0.3  # a share of variance
THUMBNAIL_SIDE, MOST_COLUMNS = 16, 1024


class States:
    """Of one factor's `block` (2, P, BLOCK_SIZE) in pairs of items."""

    def __init__(self, block: Tensor) -> None:
        self.block = block
        points = block.flatten(0, 1).unique(dim=0)
        points = points[torch.randperm(len(points))[:ITEMS_CLUSTERED]]
        count = min(max(len(points) // ITEMS_A_CENTRE, 2), CENTRES)
        clusters = KMeans(count, n_init=1, max_iter=20, random_state=0).fit(points.numpy())
        centres = torch.from_numpy(clusters.cluster_centers_)
        state_of = torch.from_numpy(fcluster(average(centres), SAME_STATE, "distance")).long()
        sizes = state_of[torch.from_numpy(clusters.labels_).long()].bincount()
        is_common = sizes[state_of] > RARE * sizes.square().sum() / sizes.sum()
        self.centres = centres[is_common]
        #: (centres, states), with a 1 for each centre's state.
        self.membership = one_hot(state_of[is_common].unique(return_inverse=True)[1]).float()
        self.middles = self.membership.T @ self.centres / self.membership.sum(0)[:, None]

    def __len__(self) -> int:
        return self.membership.shape[1]

    @property
    def fits_one_axis(self) -> bool:
        return len(self) <= MOST_STATES_ON_AN_AXIS

    @property
    def is_steady(self) -> bool:
        return bool((changes(*self.block) > 0.5).float().mean() < RARELY)

    def reveals(self, other: "States") -> bool:
        """Whether an item's state here says much about its place in the `other` factor's block."""
        weights, block = self.weights(), other.block.flatten(0, 1)
        left = block - weights @ (weights.T @ block / weights.sum(0)[:, None])
        return bool(left.var(0).sum() < (1 - REVEALED) * block.var(0).sum())

    def weights(self) -> Tensor:
        """How far each item is in each state: (2P, states)."""
        return nearness(self.block.flatten(0, 1), self.centres) @ self.membership

    def in_order(self, looks: Tensor, axis: int) -> tuple[Group, Coordinates]:
        """On one axis, given what each state `looks` like: (states, ...)."""
        order, kind = seriate(self.middles, looks)
        group = Group(kind=kind, axes=(axis,), states=len(self))
        places = evenly_spaced(len(self))
        values = self.membership[:, order] @ places
        if group.kind == "circle":
            values = torch.cat([(values * math.tau / RANGE).cos(), (values * math.tau / RANGE).sin()], 1)
        return group, self._with_noise(group, Coordinates.around(self.centres, values, places))

    def in_space(self, looks: Tensor, axis: int, most: int) -> tuple[Group, Coordinates]:
        """On at most `most` axes: the block's directions that most change how its states look."""
        centre = self.middles.mean(0)
        middles = self.middles - centre
        _, sizes, turn = torch.linalg.svd(middles, full_matrices=False)
        spanned = turn[sizes > 0.1 * sizes[0]].T
        effects = (middles @ spanned).T @ looks.flatten(1)
        directions = spanned @ torch.linalg.svd(effects, full_matrices=False).U[:, :most]
        matrix = directions / (middles @ directions).std(0)
        group = Group(kind="space", axes=tuple(range(axis, axis + matrix.shape[1])), states=len(self))
        offsets = (-centre @ matrix).expand(len(self.centres), -1)
        coordinates = Coordinates.around(self.centres, offsets, middles @ matrix)._replace(matrix=matrix)
        return group, self._with_noise(group, coordinates)

    def _with_noise(self, group: Group, coordinates: Coordinates) -> Coordinates:
        """Adds the variance that the axes have over the pairs in which the factor stood still."""
        first, second = (Readout(group, coordinates)(side).mean for side in self.block)
        noise = (first - second)[changes(*self.block) < 0.5].square().quantile(0.7, 0) / 2
        return coordinates._replace(variance=(noise + coordinates.variance).clamp(max=1))


def readable(factors: dict[int, States]) -> dict[int, States]:
    """Those with several states, which are not separate ones for each value of something that pairs always share.

    If no pair joins two objects, nothing says which pose of one is which of the other. The paper's loss does better
    there, since its decoder prefers one code for both.
    """
    factors = {number: states for number, states in factors.items() if len(states) > 1}
    steady = [states for states in factors.values() if states.is_steady]
    return {number: own for number, own in factors.items() if own in steady or not any(map(own.reveals, steady))}


def thumbnails(items: Tensor) -> Tensor:
    """Of images (n, C, H, W). Of rows (n, D), some of their columns."""
    if items.ndim == 4:
        height, width = (min(side, THUMBNAIL_SIDE) for side in items.shape[2:])
        return adaptive_avg_pool2d(items, (height, width))
    return items[:, :: math.ceil(items.shape[1] / MOST_COLUMNS)]


def placed(factors: list[States], items: Tensor, latents: int) -> tuple[list[Group], list[Coordinates]]:
    """Each factor gets an axis. Those that need more share the spare ones, but for one that is left to the VAE.

    `items` (2P, ...) are the thumbnails of the pairs that the `factors` are of.
    """
    groups, coordinates, axis = [], [], 0
    spaces = sum(not states.fits_one_axis for states in factors)
    room = 1 + max(latents - len(factors) - 1, 0) // max(spaces, 1)
    for states, looks in zip(factors, looks_of(factors, items) if factors else (), strict=True):
        group, own = states.in_order(looks, axis) if states.fits_one_axis else states.in_space(looks, axis, room)
        groups.append(group)
        coordinates.append(own)
        axis += len(group.axes)
    return groups, coordinates


def looks_of(factors: list[States], items: Tensor) -> tuple[Tensor, ...]:
    """What each factor's states add to `items` (2P, ...), by one regression on all the factors: each (states, ...)."""
    weights = torch.cat([each.weights() for each in factors], 1)
    gram = weights.T @ weights + torch.eye(weights.shape[1])
    looks = torch.linalg.solve(gram, weights.T @ (items - items.mean(0)).flatten(1))
    return looks.unflatten(1, items.shape[1:]).split([len(each) for each in factors])
