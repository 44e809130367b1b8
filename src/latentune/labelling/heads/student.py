"""A small network that imitates a labeller, and is saved in its place. It holds weights and averages, and no row."""

from dataclasses import dataclass, replace
from typing import Self

import torch
from torch import Tensor
from torch.nn.functional import one_hot, pad, silu

from latentune.distributions.classes import FEWEST_AVERAGED
from latentune.labelling.features import Features
from latentune.labelling.heads import Head
from latentune.labelling.spaces import principal_axes

#: So many values at each end are drawn in first, since one that stands alone could be solved from an average.
OUTLIERS = 2
MOST_CENTRES, CLUSTERING_ROUNDS = 64, 5
#: Of each feature's variance towards the mean of its featuriser's. Else a nearly constant one would drown the rest.
SHRINKAGE = 0.1
LEAST_EXTENT, ROUNDING = 3.0, 1e-5
#: Each featuriser counts as much as so many features would.
USUAL_WIDTH = 32
MOST_AXES, LEAST_DEVIATION, SQUASHED_FROM = 32, 1e-4, 4.0


@dataclass(frozen=True, eq=False)
class Scaler:
    """Turns the vectors of S featurisers, D features in all, into a student's inputs."""

    widths: dict[str, int]
    mean: Tensor  # (D,)
    deviation: Tensor  # (D,)
    gains: Tensor  # (D,)
    extents: Tensor  # (D,), in whole deviations: the mean of the farthest values, rounded so that it is none of them
    centres: Tensor  # (C, D) of clusters, standardised
    reach: float = 3.0  # in extents: how far out the teacher was asked
    axes: Tensor | None = None  # (D, k), which whiten the leading principal components of the main features
    floor: float = 0.01  # a squared distance below this tells no more, though its log would go on falling

    @classmethod
    def fit(cls, vectors: dict[str, Tensor], generator: torch.Generator) -> Self:
        widths = {name: each.shape[1] for name, each in vectors.items()}
        values = torch.cat(list(vectors.values()), 1).nan_to_num()
        _, kinds, copies = values.unique(dim=0, return_inverse=True, return_counts=True)
        rank = min(OUTLIERS + 1, (len(values) + 1) // 2)
        values = values.clamp(values.kthvalue(rank, 0).values, -(-values).kthvalue(rank, 0).values)
        is_enough = len(copies) >= FEWEST_AVERAGED  # if not, nothing is stored of any one feature
        mean = is_enough * values.mean(0)
        variances = (values - mean).square().mean(0).split(list(widths.values()))
        deviation = torch.cat([each.lerp(each.mean(), SHRINKAGE if is_enough else 1.0) for each in variances]).sqrt()
        deviation += ROUNDING * (1 + mean.abs())
        gains = torch.cat([torch.full((width,), (USUAL_WIDTH / width) ** 0.5) for width in widths.values()])
        points = (values - mean) / deviation
        farthest = is_enough * points.abs().topk(min(FEWEST_AVERAGED, len(points)), 0).values.mean(0)
        extents = farthest.round().clamp(min=LEAST_EXTENT)
        return cls(widths, mean, deviation, gains, extents, _centres(points, 1 / copies[kinds], generator))

    def whitening(self, points: Tensor) -> Self:
        """With the `axes` of these standardised `points` (N, D). They are too few to span single items."""
        count = min(len(points.unique(dim=0)) // FEWEST_AVERAGED, MOST_AXES)
        if not count:
            return self
        main = self._split(points.clamp(-self.limits, self.limits))[0]
        axes = principal_axes(main, count)
        axes = axes / ((main @ axes).std(0) + LEAST_DEVIATION)
        return replace(self, axes=pad(axes, (0, 0, 0, len(self.mean) - len(axes))))

    @property
    def limits(self) -> Tensor:
        return self.reach * self.extents

    def standardised(self, vectors: dict[str, Tensor]) -> Tensor:
        """(n, D). A missing value is 0 before that, as it is to the ensemble."""
        return (torch.cat([vectors[name] for name in self.widths], 1).nan_to_num() - self.mean) / self.deviation

    def vectors(self, points: Tensor) -> dict[str, Tensor]:
        """The inverse of `standardised`."""
        return dict(zip(self.widths, self._split(points * self.deviation + self.mean), strict=True))

    def inputs(self, points: Tensor) -> Tensor:
        """(n, D + k + 3S): the `points`, any whitened components, and the logs of 3 distances a featuriser.

        Distances from the data grow in every direction, which a network could not learn from a few thousand queries.
        """
        points = points.clamp(-self.limits, self.limits)
        distances = []
        for own, extents, centres in zip(*map(self._split, (points, self.extents, self.centres)), strict=True):
            to_mean = own.square().mean(1)
            to_centre = to_mean + (centres.square().mean(1) - 2 * own @ centres.T / own.shape[1]).amin(1)
            beyond = (own / extents).square().amax(1).clamp(min=1)
            distances += [beyond, to_mean + self.floor, to_centre.clamp(min=0) + self.floor]
        whitened = [] if self.axes is None else [SQUASHED_FROM * (points @ self.axes / SQUASHED_FROM).asinh()]
        return torch.cat([points * self.gains, *whitened, torch.stack(distances, 1).log()], 1)

    def _split(self, values: Tensor) -> tuple[Tensor, ...]:
        return values.split(list(self.widths.values()), -1)


class Student(Head):
    """Three layers with C + 1 outputs: the teacher's logits, and novelty on the teacher's scale."""

    scaler: Scaler
    weights: dict[str, Tensor]  # (inputs, outputs), by layer
    biases: dict[str, Tensor]
    slopes: Tensor  # (3S,), from the distances straight to novelty, so that it extrapolates
    growth: float = 3.0  # of novelty, with the log of a value that is beyond the scaler's limits

    def logits(self, features: Features) -> Tensor:
        return self.outputs(self.scaler.inputs(self.scaler.standardised(features.vectors)))[0]

    def novelty(self, features: Features) -> Tensor:
        points = self.scaler.standardised(features.vectors)
        excess = (points.abs() / self.scaler.limits).amax(1).clamp(min=1)
        return self.outputs(self.scaler.inputs(points))[1] + self.growth * excess.log()

    def outputs(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        """The logits (n, K) and the novelty (n,). A gated linear path (Dauphin et al., 2017) suits embeddings."""
        hidden = self._layer("hidden", inputs)
        gates = self._layer("gates", silu(hidden)).sigmoid()
        outputs = self._layer("outputs", hidden * gates)
        return outputs[:, :-1], outputs[:, -1] + inputs[:, -len(self.slopes) :] @ self.slopes

    def _layer(self, name: str, values: Tensor) -> Tensor:
        return torch.addmm(self.biases[name], values, self.weights[name])


def _centres(points: Tensor, worth: Tensor, generator: torch.Generator) -> Tensor:
    """(C, D), by k-means. The `worth` (N,) of identical points adds up to 1."""
    count = min(int(worth.sum()) // (2 * FEWEST_AVERAGED), MOST_CENTRES)
    if count < 2:
        return torch.zeros_like(points[:1])
    centres = points[torch.multinomial(worth, count, generator=generator)]
    for _ in range(CLUSTERING_ROUNDS):
        distances = torch.cdist(points, centres)
        is_large = distances.argmin(1).bincount(worth, len(centres)).round() >= FEWEST_AVERAGED
        # Small clusters join others. If left out, their items could be worked out from the mean.
        members = one_hot(distances[:, is_large].argmin(1)).float()
        centres = members.T @ points / members.sum(0)[:, None]
    return centres
