"""Stacking (Wolpert, 1992), with weights that all the codes share. A rare code is so calibrated by the common ones."""

from typing import Self, cast

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from latentune.labelling.features import Features, TrainingSet
from latentune.labelling.heads import CrossValidated, FittedHead
from latentune.labelling.heads.stack.kernel_ridge import evenly
from latentune.labelling.heads.stack.refining import Refiner
from latentune.messages import in_chunks

#: Before any label is held out: the weights of the `Refiner`'s scores, and then of those that `with_rivals` gives.
WEIGHTS = torch.tensor([-0.2, 0.9, 1.2, 0.6, 0.3, 0.9, 0.4, 0.35, 0.4])
RIVALRY = torch.tensor([0.0, 1.0, 0.0])
#: How hard the weights are held to those. Lower, and a few lucky labels decide them.
STIFFNESS = 3.0
#: So many pairs of an example and a code settle the few weights.
MOST_PAIRS = 30_000
NEWTON_STEPS = 20


class Stack(FittedHead):
    refiner: Refiner
    weights: Tensor
    rivalry: Tensor

    target = "multilabel"

    def logits(self, features: Features) -> Tensor:
        return _logits(self.refiner(features), self.weights, self.rivalry)

    def reads(self, featuriser: str) -> bool:
        return self.refiner.scorer.reads(featuriser)

    def shares_of_members(self) -> dict[str, float]:
        kernels = self.refiner.scorer.ridge.kernels if self.refiner.scorer.ridge else {}
        return {f"kernel ridge on {name}": round(kernel.share, 3) for name, kernel in kernels.items()}

    @classmethod
    def fit(cls, training: TrainingSet) -> Self:
        return cast(Self, cls.cross_validate(training).head)

    @classmethod
    def cross_validate(cls, training: TrainingSet) -> CrossValidated:
        """Each fold is scored under the weights that the other folds give."""
        assert training.targets is not None
        refiner, folds = Refiner.fit(training), training.folds
        each = (folds[chunk.start] for chunk in in_chunks(len(folds), 1, "Cross-validating"))
        of_folds = [Refiner.fit(training.without(fold))(training.examples[fold]) for fold in each]
        scores = torch.cat([refiner(training.items[:0]), *of_folds])
        truth = training.targets[training.held_out]
        numbers = torch.arange(len(folds)).repeat_interleave(torch.tensor(list(map(len, folds)), dtype=torch.long))
        head = cls(refiner, *_stacked(scores, truth))
        of_items = head.logits(training.items)
        held = [_logits(own, *_stacked(scores[numbers != at], truth[numbers != at])) for at, own in enumerate(of_folds)]
        return CrossValidated(head, of_items, torch.cat([of_items[:0], *held]))


def _logits(scores: Tensor, weights: Tensor, rivalry: Tensor) -> Tensor:
    return with_rivals(scores @ weights) @ rivalry


def with_rivals(logits: Tensor) -> Tensor:
    """(n, K, 3): a constant, the `logits` (n, K), and the log of how many other codes the item should have."""
    probabilities = logits.sigmoid()
    others = (probabilities.sum(1, keepdim=True) - probabilities).clamp(min=0)
    return torch.stack([torch.ones_like(logits), logits, (others + 0.1).log()], 2)


def _stacked(scores: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """The weights and the rivalry, from out-of-fold `scores` (h, K, 9) and the `truth` (h, K)."""
    some = evenly(len(truth), MOST_PAIRS // truth.shape[1])
    scores, outcomes = scores[some], truth[some].flatten()
    weights = logistic(scores.flatten(0, 1), outcomes, WEIGHTS, STIFFNESS)
    return weights, logistic(with_rivals(scores @ weights).flatten(0, 1), outcomes, RIVALRY, STIFFNESS)


def logistic(values: Tensor, outcomes: Tensor, prior: Tensor, stiffness: float) -> Tensor:
    """The weights (F,) of a logistic regression of `outcomes` (n,) on `values` (n, F), held near a `prior` (F,)."""
    values, outcomes, weights = values.double(), outcomes.double(), prior.double()

    def loss(weights: Tensor) -> Tensor:
        misfit = binary_cross_entropy_with_logits(values @ weights, outcomes, reduction="sum")
        return misfit + stiffness * (weights - prior).square().sum() / 2

    for _ in range(NEWTON_STEPS):
        probabilities = (values @ weights).sigmoid()
        gradient = values.T @ (probabilities - outcomes) + stiffness * (weights - prior)
        curvature = values.T * (probabilities * (1 - probabilities)) @ values + stiffness * torch.eye(len(prior))
        step = torch.linalg.solve(curvature, gradient)
        before = loss(weights)
        while step.abs().max() > 1e-3 and loss(weights - step) > before:
            step /= 2
        weights = weights - step
        if step.abs().max() <= 1e-3:
            break
    return weights.float()
