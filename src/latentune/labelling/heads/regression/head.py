"""Which coordinates each Gaussian process reads, and how their answers are averaged."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from scipy.special import softmax
from torch import Tensor

from latentune.features import INPUTS, LEARNED, MIRRORED, PRETRAINED, USED_COLUMNS
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads import CrossValidated, FittedHead
from latentune.labelling.heads.regression.process import TINY, Prior, Process, Tuning
from latentune.labelling.spaces import Sample
from latentune.store.contents import Part

COLUMNS, COMPONENTS = "columns", "components"
#: The log of each member's weight is its log evidence for one label, times the sharpness, plus its lead.
SHARPNESS, LEADS = 8, {COLUMNS: 0.5, COMPONENTS: 0.0}
#: What each featuriser counts for before the labels are read, where that is not 1.
PRIOR_SHARES = {INPUTS: 6.0, USED_COLUMNS: 6.0, PRETRAINED: 6.0, LEARNED: 4.0, MIRRORED: 2.0}
#: The prior deviations of log relevances: of a featuriser, a column, a component, and the power that whitens those.
OF_FEATURISER, OF_COLUMN, OF_COMPONENT, OF_WHITENING = 1.5, 1.1, 1.0, 0.5
#: Where the search may begin: the parameters that whiten the components, that fade them slowly, and quickly. From no
#: whitening it would never find a signal that lies only in a small component.
STARTS = np.array([[0, 0, 0], [2, -1, -1], [2, -2, -2.5], [1.5, -1, -1]])
MOST_VALUES, MOST_COMPONENTS = 1024, 64
#: Beyond so many deviations, a column's value counts by its log. Else one wild cell would decide a prediction.
SQUASHED_FROM = 2.5
#: So many examples choose the kernel, at a cost that grows with their cube. All of them are then fitted.
MOST_TUNED = 300
#: With more examples, fewer folds hide few enough.
MANY_EXAMPLES, FEWER_FOLDS = 400, 3
#: In deviations of the targets. Nothing is known so far out, and a student could not follow.
FARTHEST = 16.0


class Coordinates(Part):
    """Of one featuriser: its values at some `places` (k,), or its components along `axes` (D, k)."""

    places: Tensor | None = None
    axes: Tensor | None = None

    def of(self, values: Tensor) -> Tensor:
        """(n, D) to (n, k), in double precision."""
        if self.axes is not None:
            return values.double() @ self.axes
        return (SQUASHED_FROM * (values[:, self.places] / SQUASHED_FROM).asinh()).double()


def _points(coordinates: dict[str, Coordinates], features: Features) -> Tensor:
    return torch.cat([coordinates[name].of(features.points[name].values) for name in sorted(coordinates)], 1)


class Member(Part):
    coordinates: dict[str, Coordinates]
    process: Process
    weight: float


class Candidate(NamedTuple):
    """A member to be, with the `points` (n, D) of all the examples, of which those at `tuned` choose its kernel."""

    coordinates: dict[str, Coordinates]
    points: Tensor
    tuned: np.ndarray
    tuning: Tuning

    def process(self, targets: Tensor) -> Process:
        return Process.fit(self.points, targets, self.tuning.kernel, len(self.tuned) == len(targets))

    @property
    def loss(self) -> float:
        """For one label."""
        return self.tuning.result.loss / len(self.tuned)


class Regression(FittedHead):
    """The logits (n, 2) are the mean, and the log of the deviation, of a mixture of the `members`.

    One weighs single columns, as suits most tables. The other weighs principal components, and may whiten them, as
    suits spectra and other columns that move together.
    """

    members: dict[str, Member]

    target = "number"

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        candidates = _candidates(training)
        best = min(candidates.values(), key=lambda each: each.loss)
        if len(outliers := best.tuned[best.tuning.are_outliers()]):  # they would blur the whole fit
            training = training.without(outliers)
            candidates = _candidates(training)
        assert training.targets is not None
        targets = training.targets[:, 0].double()
        weights = softmax([LEADS[name] - SHARPNESS * each.loss for name, each in candidates.items()]).tolist()
        members = {
            name: Member(each.coordinates, each.process(targets), weight)
            for (name, each), weight in zip(candidates.items(), weights, strict=True)
        }
        return cls(members)

    @classmethod
    def cross_validate(cls, training: TrainingSet) -> CrossValidated:
        if len(training.labels) > MANY_EXAMPLES and len(training.every_fold) > FEWER_FOLDS:
            parts = np.array_split(np.arange(len(training.every_fold)), FEWER_FOLDS)
            folds = [np.concatenate([training.every_fold[each] for each in part]) for part in parts]
            training = replace(training, every_fold=folds)
        return super().cross_validate(training)

    def logits(self, features: Features) -> Tensor:
        members = [self.members[name] for name in sorted(self.members)]
        answers = [each.process.predict(_points(each.coordinates, features)) for each in members]
        means, variances = (torch.stack(each, 1) for each in zip(*answers, strict=True))
        weights = torch.tensor([each.weight for each in members], dtype=torch.float64)
        mean = (means * weights).sum(1, keepdim=True)
        variance = ((variances + (means - mean).square()) * weights).sum(1, keepdim=True)
        return torch.cat(
            [mean.float().clamp(-FARTHEST, FARTHEST), variance.float().sqrt().clamp(max=FARTHEST).log()], 1
        )

    def reads(self, featuriser: str) -> bool:
        return any(featuriser in each.coordinates for each in self.members.values())

    def shares_of_members(self) -> dict[str, float]:
        return {name: round(each.weight, 3) for name, each in self.members.items()}


def surprise(training: TrainingSet) -> float:
    """The negative log evidence for one of its targets, under the better member."""
    return min(each.loss for each in _candidates(training).values())


def _candidates(training: TrainingSet) -> dict[str, Candidate]:
    assert training.targets is not None
    targets = training.targets[:, 0].double().numpy()
    tuned = np.sort(np.random.default_rng(0).permutation(len(targets))[:MOST_TUNED])
    # The VAE's features of a row add next to nothing to the row itself.
    names = sorted(set(training.samples) - ({LEARNED} if INPUTS in training.samples else set()))
    candidates = {}
    for member in LEADS:
        coordinates, priors = {}, {}
        for name in names:
            sample = training.samples[name]
            if member == COLUMNS and sample.has_columns:
                values = training.examples.points[name].values[tuned]
                coordinates[name], priors[name] = _by_column(sample, values.double().numpy(), targets[tuned])
            else:
                coordinates[name], priors[name] = _by_component(sample, is_free=member == COMPONENTS)
        points = _points(coordinates, training.examples)
        tuning = Tuning(points.numpy()[tuned], targets[tuned], _joined(priors))
        candidates[member] = Candidate(coordinates, points, tuned, tuning)
    return candidates


def _by_column(sample: Sample, values: np.ndarray, targets: np.ndarray) -> tuple[Coordinates, Prior]:
    """A column starts with more relevance if its `values` (n, D) alone explain more of the `targets` (n,)."""
    columns, variances = sample.columns.numpy(), sample.variances.double().numpy()
    values = values - values.mean(0)
    explained = np.square(targets @ values) / (targets.var() + TINY)
    totals = np.square(values).sum(0) + variances + TINY
    places = np.sort(np.argsort(-explained / totals, kind="stable")[:MOST_VALUES])
    offsets = np.log1p(np.bincount(columns, explained) / np.bincount(columns, totals))[columns[places]] / 2
    own = np.unique(columns[places], return_inverse=True)[1]
    design = sparse.csr_array((np.full(len(own), OF_COLUMN), (np.arange(len(own)), own)))
    starts = np.zeros((len(STARTS), design.shape[1]))
    return Coordinates(places=torch.tensor(places)), Prior(offsets, design, variances[places], starts)


def _by_component(sample: Sample, is_free: bool) -> tuple[Coordinates, Prior]:
    """If they are not `free`, the components keep their own sizes."""
    variances = sample.principal[:, :MOST_COMPONENTS].double().var(0, correction=0).numpy() + TINY
    count = max(int(np.sum(variances > 1e-10 * variances[0] + 2 * TINY)), 1)  # the rest are rounding errors
    variances, ranks = variances[:count], np.arange(count)
    whitening = OF_WHITENING * np.log(variances[0] / variances)
    design = np.column_stack([whitening, np.log1p(ranks / 5), ranks / 10, OF_COMPONENT * np.eye(count)])
    free = slice(None if is_free else 0)
    prior = Prior(
        np.zeros(count), sparse.csr_array(design[:, free]), variances, np.pad(STARTS, ((0, 0), (0, count)))[:, free]
    )
    return Coordinates(axes=sample.principal_axes[:, :count].double()), prior


def _joined(priors: dict[str, Prior]) -> Prior:
    """Each featuriser starts from its share of the variance, and has a relevance of its own."""
    offsets, designs = [], []
    for name, (own, design, variances, _) in priors.items():
        offsets.append(own + np.log(PRIOR_SHARES.get(name, 1) / (np.exp(own) @ variances + TINY)))
        designs.append(sparse.hstack([np.full((len(own), 1), OF_FEATURISER), design]))
    variances = np.concatenate([each.variances for each in priors.values()])
    starts = np.hstack([np.pad(each.starts, ((0, 0), (1, 0))) for each in priors.values()])
    return Prior(np.concatenate(offsets), sparse.csr_array(sparse.block_diag(designs)), variances + TINY, starts)
