"""Stacking: the members' weights, from their log-probabilities (h, K, M) for held-out labels, the `truth` (h,)."""

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import softmax
from torch import Tensor

#: How hard the weights are held to the recipe's. Lower, and a few lucky labels decide them.
STIFFNESS = 10
#: Added to the probability of a held-out label, so that one mistyped label cannot steer the weights.
MISTYPED = 0.02


def stacked_weights(usual: np.ndarray, held_out: np.ndarray, truth: np.ndarray) -> Tensor:
    """Near the `usual` ones (M,), and with the least log loss."""
    of_truth = held_out[np.arange(len(truth)), truth]

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        probabilities = softmax(held_out @ weights, 1)
        right = probabilities[np.arange(len(truth)), truth]
        pulls = of_truth - np.einsum("hk,hkm->hm", probabilities, held_out)
        loss = STIFFNESS * np.square(weights - usual).sum() / 2 - np.log(right + MISTYPED).sum()
        return loss, STIFFNESS * (weights - usual) - (right / (right + MISTYPED)) @ pulls

    weights = minimize(loss_and_gradient, usual, jac=True, bounds=[(1e-6, None)] * len(usual)).x
    return torch.tensor(weights * usual.sum() / weights.sum()).float()


def out_of_fold_logits(usual: np.ndarray, held_out: Tensor, truth: np.ndarray, folds: list[np.ndarray]) -> Tensor:
    """(h, K), with each fold's weights from the other folds. Weights that had seen a label would flatter it."""
    numbers = np.repeat(np.arange(len(folds)), list(map(len, folds)))
    logits = torch.zeros(held_out.shape[:2])
    for number in range(len(folds)):
        is_own = numbers == number
        logits[is_own] = held_out[is_own] @ stacked_weights(usual, held_out[~is_own].numpy(), truth[~is_own])
    return logits
