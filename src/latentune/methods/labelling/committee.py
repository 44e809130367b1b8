"""Holding labels out, and using them to weigh several readers and to calibrate their joint answer."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from latentune.data.dataset import group_by

FOLDS = 3
#: Raising the averaged chances to this power calibrates them on most data. Held-out labels then move it.
USUAL_POWER, POWER_DOUBT = 1.4, 0.25
#: The final answer has every label and averages every fold's model, so it is right more often than it lets on.
FINAL_BOOST = 1.25


def hold_out(labels: np.ndarray, groups: np.ndarray | None, random: np.random.Generator) -> list[np.ndarray]:
    """The positions in each fold that has any. A group stays whole, and no fold takes all of a class's labels."""
    known = np.flatnonzero(labels >= 0)
    units = np.arange(len(known))
    if groups is not None:
        units = np.where(groups[known] == "", units, len(known) + np.unique(groups[known], return_inverse=True)[1])
    units = np.unique(units, return_inverse=True)[1]
    members, total = group_by(units, units.max() + 1), np.bincount(labels[known])
    taken, folds = np.zeros((FOLDS, len(total)), int), np.full(len(known), -1)
    for unit in random.permutation(len(members)):
        counts = np.bincount(labels[known[members[unit]]], minlength=len(total))
        fold = np.lexsort((taken.sum(1), taken @ counts))[0]
        if (taken[fold] + counts < total).all():
            taken[fold] += counts
            folds[members[unit]] = fold
    return [known[folds == fold] for fold in np.unique(folds[folds >= 0])]


def hidden(labels: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """`labels` (N,) with -1 at `positions`."""
    return np.where(np.isin(np.arange(len(labels)), positions), -1, labels)


@dataclass(frozen=True, eq=False)
class Committee:
    weights: np.ndarray  # (M,)
    power: float = USUAL_POWER

    @staticmethod
    def judged_on(chances: np.ndarray, truth: np.ndarray) -> Committee:
        """From M members' `chances` (M, n, K) for n held-out items. The fewer those are, the less they decide."""
        if not len(truth):
            return Committee(np.full(len(chances), 1 / len(chances)))
        accuracy = (chances.argmax(2) == truth).mean(1)
        weights = np.exp((accuracy - accuracy.max()) / (0.02 + 0.5 / len(truth) ** 0.5))
        weights /= weights.sum()

        def surprise(power: float) -> float:
            joint = Committee(weights, power)(chances)
            sure = joint.max(1).clip(0.02, 0.98)
            cost = -np.log(np.where(joint.argmax(1) == truth, sure, 1 - sure)).sum()
            return cost + (np.log(power / USUAL_POWER) / POWER_DOUBT) ** 2 / 2

        return Committee(weights, float(min(USUAL_POWER * np.geomspace(1 / 4, 4, 41), key=surprise)))

    def for_the_final_answer(self) -> Committee:
        return Committee(self.weights, self.power * FINAL_BOOST)

    def __call__(self, chances: np.ndarray) -> np.ndarray:
        """(M, n, K) to (n, K)."""
        joint = np.tensordot(self.weights, chances, 1) ** self.power
        return joint / joint.sum(1, keepdims=True)
