"""One featuriser's vectors: a metric and a nearest-neighbour graph, which need no labels, and the `Evidence` of a few.

That shows how relevant single columns are. There, `values` are (n, D), and `labels` (n,) cover every class.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from latentune.distributions.classes import TINY, sums_of_squares
from latentune.store.contents import Part

#: More components keep finer differences, and more noise.
COMPONENTS, LOCAL_COMPONENTS = 100, 50
NEIGHBOURS, CLOSE_NEIGHBOURS = 10, 5
#: At 0 the metric follows the neighbours' differences wholly, noise and all. At 1 it ignores them.
LOCAL_SHRINKAGE = 0.2
#: How far the points are lifted off their plane before they are scaled to unit length, in their usual lengths.
#: Lower, and angles count for more than distances, which scatters a class that fills the centre.
LIFT = 1.0
ROUNDING = 1e-5
#: Their distances to the largest sample then take 20 MB. From 32 MB, malloc asks the system for fresh pages each time.
SEARCHED_AT_ONCE = 512
#: A column's spread within classes starts from that of the whole data, as if so many labels had shown it.
PRIOR_LABELS = 4
#: A column leaks the target when, alone, it gets this balanced accuracy.
LEAKING = 0.95
MOST_LEAKS = 2
FEWEST_JUDGED, MOST_COMPARED = 3, 1000


@dataclass(frozen=True, eq=False)
class Points:
    """n items as a space sees them."""

    values: Tensor  # (n, D), less their centre
    local: Tensor  # (n, l), of unit length
    neighbours: Tensor  # (n, k) nodes of the space, nearest first
    distances: Tensor  # (n, k), squared

    def __getitem__(self, positions: Any) -> Self:
        return type(self)(**{name: tensor[positions] for name, tensor in vars(self).items()})

    @classmethod
    def cat(cls, parts: list[Self]) -> Self:
        return cls(**{name: torch.cat([vars(part)[name] for part in parts]) for name in vars(parts[0])})

    def closeness(self, count: int) -> Tensor:
        """To the nearest node, which is the item itself if it is one, and to `count` more: (n, ≤ count + 1)."""
        distances = self.distances[:, : count + 1]
        return (-4 * distances / (distances[:, -1:] + ROUNDING)).exp()


class Space(Part):
    """Finds any item's neighbours among the `nodes`: the distinct items that it was fitted on."""

    centre: Tensor  # (D,)
    unit: Tensor  # (D,), which is 0 where the items were all alike
    local_axes: Tensor  # (D, l - 1)
    nodes: Tensor  # (R, l)
    lift: float = LIFT
    neighbours: int = NEIGHBOURS

    @classmethod
    def fit(cls, values: Tensor, in_one_unit: bool) -> Self:
        """On (N, D). Values that are not `in_one_unit` are each given the same variance."""
        values = values.nan_to_num()
        centre = values.mean(0)
        variances = (values - centre).square().mean(0)
        spread = (variances.mean().expand_as(variances) if in_one_unit else variances).sqrt()
        # Classifiers would find classes in rounding errors.
        unit = torch.where(spread > ROUNDING * values.abs().max(), 1 / spread, 0)
        distinct = ((values - centre) * unit).unique(dim=0)
        axes = _local_axes(distinct)
        return cls(centre, unit, axes, _on_sphere(distinct @ axes))

    def scaled(self, values: Tensor) -> Tensor:
        return (values.nan_to_num() - self.centre) * self.unit

    def transform(self, values: Tensor) -> Points:
        """(n, D), with NaN for what is missing."""
        values = self.scaled(values)
        local = _on_sphere(values @ self.local_axes, self.lift)
        return Points(values, local, *_nearest(local, self.nodes, _in_reach(self.neighbours, self.nodes)))

    def transform_many(self, values: Tensor) -> Points:
        """As `transform`, in memory that does not grow with n times the nodes."""
        return Points.cat([self.transform(chunk) for chunk in values.split(SEARCHED_AT_ONCE)])


class Graph:
    """Symmetric `weights` (R, R) between nodes, their sums `degrees` (R,), and a random `walk` (R, R) along them."""

    def __init__(self, weights: sparse.csr_array) -> None:
        self.weights = weights
        self.degrees = weights.sum(1).clip(min=ROUNDING)
        self.walk = sparse.diags_array(1 / self.degrees) @ weights
        #: What label propagation has spread (R,) from single examples so far.
        self.responses: dict[Any, np.ndarray] = {}


class Sample:
    """The items that a `space` was fitted on, as `points`, with what classifiers would else work out anew.

    `columns` (D,) numbers the column that each of the `values` (N, D) came from, since a category spreads over several.
    """

    def __init__(self, values: Tensor, columns: Tensor | None = None, in_one_unit: bool = True) -> None:
        self.space = Space.fit(values, in_one_unit)
        self.points = self.space.transform_many(values)
        self.has_columns = columns is not None
        self.columns = torch.arange(values.shape[1]) if columns is None else columns
        self.variances = self.points.values.var(0, correction=0)
        self._graphs: dict[int, Graph] = {}

    @cached_property
    def principal_axes(self) -> Tensor:
        """(D, p)."""
        return principal_axes(self.points.values, COMPONENTS)

    @cached_property
    def principal(self) -> Tensor:
        """(N, p)."""
        return self.points.values @ self.principal_axes

    @cached_property
    def principal_gram(self) -> Tensor:
        """(p, p)."""
        return self.principal.T @ self.principal

    @cached_property
    def extents(self) -> Tensor:
        """(D,): how far each value gets from its centre."""
        return self.points.values.abs().amax(0)

    def standardised(self, points: Points) -> Tensor:
        """Their local coordinates (n, l), about the sample's centre and in its usual distance from there."""
        centre, spread = self._local_moments
        return (points.local - centre) / spread

    @cached_property
    def _local_moments(self) -> tuple[Tensor, Tensor]:
        centre = self.points.local.mean(0)
        return centre, _usual_length(self.points.local - centre)

    def around(self, points: Points, values: Tensor) -> Tensor:
        """For each of n `points`, the mean (n, K) of the sample's `values` (N, K) at the nodes next to its own."""
        nodes = self.points.neighbours[:, 0]
        sums = torch.zeros(len(self.space.nodes), values.shape[1]).index_add_(0, nodes, values)
        counts = nodes.bincount(minlength=len(sums))
        others = points.neighbours[:, -NEIGHBOURS:]
        return sums[others].sum(1) / counts[others].sum(1, keepdim=True).clamp(min=1)

    def graph(self, count: int) -> Graph:
        """Joins each node to its `count` nearest, both ways."""
        if count not in self._graphs:
            nodes, first = np.unique(self.points.neighbours[:, 0], return_index=True)
            points = self.points[first]
            weights = points.closeness(count)[:, 1:].numpy()
            ends = (nodes.repeat(weights.shape[1]), points.neighbours[:, 1 : count + 1].flatten().numpy())
            one_way = sparse.csr_array((weights.ravel(), ends), shape=(len(self.space.nodes),) * 2)
            self._graphs[count] = Graph(one_way + one_way.T)
        return self._graphs[count]


def shrunk(covariance: Tensor, share: float) -> Tensor:
    """Towards a sphere of the same size."""
    sphere = share * covariance.diagonal().mean() + ROUNDING
    return (1 - share) * covariance + sphere * torch.eye(len(covariance))


def _local_axes(values: Tensor) -> Tensor:
    """Close neighbours mostly share a class, so these axes (D, l) shrink the directions in which they differ."""
    axes = principal_axes(values, COMPONENTS)
    points = values @ axes
    directions = _on_sphere(points / _usual_length(points))
    close = nearest_of_many(directions, directions, _in_reach(CLOSE_NEIGHBOURS, directions))[0]
    gaps = (points[:, None] - points[close[:, 1:]]).flatten(0, 1)
    variances, vectors = torch.linalg.eigh(shrunk(gaps.T @ gaps / max(len(gaps), 1), LOCAL_SHRINKAGE))
    axes = axes @ (vectors / variances.sqrt())
    axes = axes @ principal_axes(values @ axes, LOCAL_COMPONENTS)
    return axes / _usual_length(values @ axes)


def principal_axes(centred: Tensor, most: int) -> Tensor:
    """(N, D) to (D, ≤ most), the widest first."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        return torch.svd_lowrank(centred, min(most + 20, *centred.shape), niter=3)[2][:, :most]


def _usual_length(points: Tensor) -> Tensor:
    return points.square().sum(1).mean().sqrt() + ROUNDING


def _on_sphere(points: Tensor, lift: float = LIFT) -> Tensor:
    return torch.nn.functional.normalize(torch.nn.functional.pad(points, (0, 1), value=lift))


def _in_reach(neighbours: int, nodes: Tensor) -> int:
    """The nearest node and so many `neighbours` more, but fewer among few `nodes`."""
    return min(neighbours + 1, len(nodes) // 4 + 2, len(nodes))


def _nearest(directions: Tensor, nodes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Which of the `nodes` (R, l) are nearest to `directions` (n, l), and their squared distances: each (n, count)."""
    cosines, neighbours = (directions @ nodes.T).topk(count)
    return neighbours, (2 - 2 * cosines).clamp(min=0)


def nearest_of_many(directions: Tensor, nodes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """As `_nearest`, in memory that does not grow with n times the nodes."""
    found = [_nearest(chunk, nodes, count) for chunk in directions.split(SEARCHED_AT_ONCE)]
    neighbours, distances = map(torch.cat, zip(*found, strict=True))
    return neighbours, distances


@dataclass(eq=False)
class Evidence:
    """In one space: n `examples` whose `labels` (n,) cover every class, and the `sample` of N items around them.

    `pseudo_labels` (N, K) are other classifiers' probabilities for the sample. What is fitted to a fold `is_trial`,
    and is thrown away once it has been scored.
    """

    examples: Points
    labels: Tensor
    sample: Sample
    pseudo_labels: Tensor | None = None
    is_trial: bool = False

    @cached_property
    def one_hot(self) -> Tensor:
        """(n, K)."""
        return torch.nn.functional.one_hot(self.labels).float()

    @cached_property
    def column_weights(self) -> Tensor:
        """(C,)."""
        return column_weights(self.examples.values, self.labels, self.sample.columns, self.sample.variances)

    @cached_property
    def scales(self) -> Tensor:
        """(D,), which stretch the values that tell the classes apart and shrink the rest."""
        return self.column_weights[self.sample.columns].sqrt()


def column_weights(values: Tensor, labels: Tensor, columns: Tensor, variances: Tensor) -> Tensor:
    """For each of C columns a cautious F statistic (C,), scaled so that weighting keeps the total variance.

    `columns` (D,) numbers the column of each value, and `variances` (D,) are those of the whole data.
    """
    between, within, whole = (columns.bincount(each) for each in (*sums_of_squares(values, labels), variances))
    whole = whole + TINY
    classes = int(labels.max()) + 1
    ratios = (between + whole) / (within + PRIOR_LABELS * whole) / classes
    return (ratios * whole.sum() / (ratios @ whole)).float()


def leaking_columns(values: Tensor, labels: Tensor, columns: Tensor, weights: Tensor) -> list[int]:
    """Target leakage: the one or two columns by which alone nearly every example's nearest other is of its class.

    Where more columns do that, the classes are just far apart. Only those with the highest `weights` (C,) are tried.
    """
    values, labels = values[:MOST_COMPARED], labels[:MOST_COMPARED]
    counts = labels.bincount()
    is_judged = counts >= FEWEST_JUDGED
    # Being nearest is often mutual, so only about half of the examples are independent trials.
    by_chance = ((counts - 1) / len(labels))[is_judged].pow(counts[is_judged] / 2).prod()
    if is_judged.sum() < 2 or by_chance * len(weights) > 0.05 or len(weights) <= MOST_LEAKS:
        return []
    found = []
    for column in weights.topk(MOST_LEAKS + 1).indices.tolist():
        own = values[:, columns == column]
        nearest = torch.cdist(own, own, p=1).fill_diagonal_(torch.inf).argmin(1)
        recalls = labels.bincount((labels[nearest] == labels).float()) / counts
        if recalls[is_judged].mean() >= LEAKING:
            found.append(column)
    return found if len(found) <= MOST_LEAKS else []
