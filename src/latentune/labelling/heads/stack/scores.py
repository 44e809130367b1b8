"""What speaks for each of K codes: its frequency, its examples, its description, single columns, and similar items."""

from typing import Self

import torch
from torch import Tensor

from latentune.features import INPUTS, USED_COLUMNS
from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads.ensemble.head import WIDEST_CATEGORY
from latentune.labelling.heads.stack.kernel_ridge import KernelRidge, evenly, shares_of
from latentune.labelling.spaces import ROUNDING, Sample
from latentune.store.contents import Part

#: Before any label, an item is taken to have so many codes, and a code to be on at most this share of the items.
USUAL_CODES, COMMONEST = 1.5, 0.3
#: So many items show how the scores are spread, and get pseudo-labels.
MOST_ITEMS = 2000
#: A description that fits puts its code's items so many deviations above the rest. That counts for so many examples.
USUAL_LEAD, PRIOR_LEADS = 1.0, 3
#: The logit of a pseudo-label: a constant, and the weights of the frequency, the examples and the description.
PSEUDO_BIAS, BY_FREQUENCY, BY_EXAMPLES, BY_DESCRIPTION = -0.5, 1.2, 1.0, 0.4
#: Each code has a regression of its own on so many values, under this ridge.
MOST_COLUMNS, COLUMN_RIDGE = 16, 0.5


class Linear(Part):
    """K scores, from the values of any number of featurisers."""

    weights: dict[str, Tensor]  # (D, K)
    bias: Tensor  # (K,)

    def __call__(self, features: Features) -> Tensor:
        """(n, K)."""
        bias = self.bias.expand(features.main.values.shape[0], -1)
        return sum((features.points[name].values @ weight for name, weight in self.weights.items()), bias)

    def scaled(self, scales: Tensor) -> "Linear":
        """By (K,)."""
        return Linear({name: scales * weight for name, weight in self.weights.items()}, scales * self.bias)

    def standardised(self, items: Features) -> "Linear":
        """The values are centred already. A score that hardly varies among the `items` stays near 0."""
        return self.scaled(1 / (self(items).std(0, correction=0) + ROUNDING))


class Scorer(Part):
    """Each of its scores is on one scale for all the codes, so that one weight serves them all."""

    best_features: str
    frequencies: Tensor  # (K,)
    ridge: KernelRidge | None
    spreads: Tensor  # (K,), of the ridge's predictions among the items
    self_trained: Linear
    described: Linear
    by_columns: Linear

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        assert training.targets is not None
        count, codes = training.targets.shape
        counts = training.targets.sum(0)
        frequencies = (counts + 0.5) / (count + 0.5 / min(USUAL_CODES / codes, COMMONEST))
        residuals = training.targets - counts / max(count, 1)
        items = training.items[evenly(len(training.is_unlabelled), MOST_ITEMS)]
        shares = shares_of(training, residuals)
        ridge = KernelRidge.fit(training, residuals, shares) if count else None
        predicted = ridge(items) if ridge else torch.zeros(len(items.is_blank), codes)
        spreads = predicted.std(0, correction=0) + 1e-3
        described = _described(training, items)
        fading = (1 + counts) ** -0.5  # a description gives way to its code's examples
        logits = BY_FREQUENCY * frequencies.logit() + BY_EXAMPLES * predicted / spreads
        logits += PSEUDO_BIAS + (BY_DESCRIPTION + fading) * described(items)
        shares = dict.fromkeys(training.anchors, 1.0) | shares
        self_trained = _regressed(training, items, logits.sigmoid(), shares)
        by_columns = _by_columns(training, residuals / _deviations(frequencies))
        best = max(shares, key=lambda name: shares[name])
        return cls(best, frequencies, ridge, spreads, self_trained, described.scaled(fading), by_columns)

    def __call__(self, features: Features) -> Tensor:
        """(n, K, 7). The first is a constant, and the fifth is what self-training changes in the ridge's ranking."""
        self_trained = self.self_trained(features)
        predicted = self.ridge(features) if self.ridge else torch.zeros_like(self_trained)
        scores = (
            torch.ones_like(predicted),
            self.frequencies.logit().expand_as(predicted),
            predicted / _deviations(self.frequencies),
            5 * predicted,
            self_trained - predicted / self.spreads,
            self.described(features),
            self.by_columns(features),
        )
        return torch.stack(scores, 2)

    def ranking(self, scores: Tensor) -> Tensor:
        """The ridge's predictions (n, K) in deviations among the items, from the `scores` that this gave."""
        return scores[..., 2] * _deviations(self.frequencies) / self.spreads

    def reads(self, featuriser: str) -> bool:
        return featuriser in self.self_trained.weights or featuriser in self.by_columns.weights


def _deviations(frequencies: Tensor) -> Tensor:
    return (frequencies * (1 - frequencies)).sqrt()


def _whitened(directions: Tensor, sample: Sample, power: float) -> Tensor:
    """(D, K), times that `power` of the inverse of the sample's covariance, shrunk halfway to a sphere."""
    sphere = sample.variances.mean() + ROUNDING
    shrunk = 1 - (sphere / (sample.principal.var(0, correction=0) + sphere)) ** power
    return directions - sample.principal_axes * shrunk @ (sample.principal_axes.T @ directions)


def _described(training: TrainingSet, items: Features) -> Linear:
    """Likeness to each code's description, in deviations. It is trusted as far as the examples bear it out."""
    assert training.targets is not None
    weights = {name: _whitened(each.T, training.samples[name], 0.5) for name, each in training.anchors.items()}
    likeness = Linear(weights, torch.zeros(training.targets.shape[1])).standardised(items)
    # The items of a common code cannot lead by much.
    rarity = 1 - training.targets.sum(0) / (len(training.targets) + 1)
    leads, counts = (likeness(training.examples) * training.targets).sum(0), training.targets.sum(0) * rarity
    overall = (leads.sum() + PRIOR_LEADS * USUAL_LEAD) / (counts.sum() + PRIOR_LEADS)
    own = (leads + PRIOR_LEADS * overall) / (counts + PRIOR_LEADS)
    return likeness.scaled((own / USUAL_LEAD).clamp(0, 1))


def _regressed(training: TrainingSet, items: Features, pseudo_labels: Tensor, shares: dict[str, float]) -> Linear:
    """Ridge regression on the items' `pseudo_labels` (N, K), which turns a code towards a cluster that it is near."""
    centred = pseudo_labels - pseudo_labels.mean(0)
    centred = centred * (centred.std(0, correction=0) > ROUNDING)
    weights = {}
    for name, share in shares.items():
        sample = training.samples[name]
        covariances = items.points[name].values.T @ centred / len(centred)
        weights[name] = share * _whitened(covariances, sample, 1) / (sample.variances.mean() + ROUNDING)
    return Linear(weights, torch.zeros(centred.shape[1])).standardised(items)


def _by_columns(training: TrainingSet, residuals: Tensor) -> Linear:
    """For each code, a ridge regression on the columns, weighted by their correlation with its `residuals` (n, K)."""
    count, codes = residuals.shape
    weights = {}
    for name in (name for name in (INPUTS, USED_COLUMNS) if name in training.samples and count):
        sample, values = training.samples[name], training.examples.points[name].values
        is_single = sample.columns.bincount()[sample.columns] <= WIDEST_CATEGORY  # and no part of a text's embedding
        if not is_single.any():
            continue
        variances = sample.variances + ROUNDING
        relevance = is_single * ((residuals.T @ values / count).square() / variances + 0.2 / count)
        relevance, columns = relevance.topk(min(MOST_COLUMNS, int(is_single.sum())))
        priors = relevance / (relevance * variances[columns]).sum(1, keepdim=True)
        gram = (values.T @ values)[columns[:, :, None], columns[:, None]] + torch.diag_embed(COLUMN_RIDGE / priors)
        own = torch.linalg.solve(gram, (residuals.T @ values).gather(1, columns))
        weights[name] = torch.zeros(codes, values.shape[1]).scatter(1, columns, own).T
    return Linear(weights, torch.zeros(codes))
