"""Metrics that fit a predictor of each factor."""

import warnings

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import ArrayLike
from scipy.stats import entropy
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.svm import LinearSVC

from latentune.messages import Task, notice
from latentune.metrics.arrays import as_rows, as_split, top_two_gap, varying_codes, warn

# Below this many rows × classes, starting worker processes takes longer than the fitting.
WORTH_WORKERS = 20_000


def sap(codes: ArrayLike, factors: ArrayLike, test_codes: ArrayLike, test_factors: ArrayLike) -> float:
    """Separated attribute predictability (Kumar et al., 2018): the best single code's lead in accuracy over the next.

    Args:
        codes, factors, test_codes, test_factors: As for `dci`.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.sap(codes, factors, codes, factors)
        0.5
    """
    z, y, test_z, test_y = as_split(codes, factors, test_codes, test_factors)
    accuracy = np.empty((z.shape[1], y.shape[1]))
    with Task("SAP") as progress:
        for done, (i, j) in enumerate(np.ndindex(accuracy.shape), 1):
            machine = LinearSVC(C=0.01, class_weight="balanced", random_state=0).fit(z[:, [i]], y[:, j])
            accuracy[i, j] = machine.score(test_z[:, [i]], test_y[:, j])
            progress.update(done / accuracy.size)
    return float(top_two_gap(accuracy).mean())


def sap_continuous(codes: ArrayLike, factors: ArrayLike) -> float:
    """`sap` with squared correlation in place of accuracy.

    Args:
        codes, factors: (N, d) numbers from any model, and (N, K) the ground truth.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.sap_continuous(codes, factors)
        1.0
    """
    z, y = as_rows(codes, factors, discrete=False)
    covariance = (z - z.mean(0)).T @ (y - y.mean(0)) / len(z)
    variance = np.where(z.var(0) > 1e-12, z.var(0), np.inf)
    return float(top_two_gap(covariance**2 / np.outer(variance, y.var(0))).mean())


def fit_logistic(features: np.ndarray, targets: np.ndarray) -> LogisticRegression:
    """Logistic regression with disentanglement_lib's limit of 100 iterations, which is part of the definition."""
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return LogisticRegression().fit(features, targets)


def explicitness(codes: ArrayLike, factors: ArrayLike, test_codes: ArrayLike, test_factors: ArrayLike) -> float:
    """The one-against-rest ROC-AUC of logistic regression (Ridgeway and Mozer, 2018). Chance is 0.5.

    Args:
        codes, factors, test_codes, test_factors: As for `dci`.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> lt.metrics.explicitness(codes, factors, codes, factors)
        1.0
    """
    z, y, test_z, test_y = as_split(codes, factors, test_codes, test_factors)
    kept = varying_codes(z)
    if not kept.any():
        return 0.5
    centre, scale = z[:, kept].mean(0), z[:, kept].std(0)
    scores = []
    for train, test in zip(y.T, test_y.T, strict=True):
        fitted = fit_logistic((z[:, kept] - centre) / scale, train)
        chances = fitted.predict_proba((test_z[:, kept] - centre) / scale)
        testable = [(test == value, chances[:, i]) for i, value in enumerate(fitted.classes_)]
        areas = [roc_auc_score(truth, chance) for truth, chance in testable if 0 < truth.sum() < len(truth)]
        if len(areas) != len(np.union1d(train, test)):
            warn("Explicitness leaves out factor values that are not in both the training and the test rows.")
        scores.append(np.mean(areas) if areas else 0.5)
    return float(np.mean(scores))


def dci(
    codes: ArrayLike, factors: ArrayLike, test_codes: ArrayLike, test_factors: ArrayLike, jobs: int = -1
) -> dict[str, float]:
    """`dci_disentanglement`, `dci_completeness` and `informativeness` (Eastwood and Williams, 2018).

    Args:
        codes, factors: (N, d) numbers from any model, and (N, K) the ground truth.
        test_codes, test_factors: (M, d) and (M, K), those of other items, to test on.
        jobs: The processes that fit the trees, which are slow. By default there is one a core.

    Example:
        >>> codes = factors = np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (250, 1))
        >>> round(lt.metrics.dci(codes, factors, codes, factors)["dci_disentanglement"], 2)
        1.0
    """
    z, y, test_z, test_y = as_split(codes, factors, test_codes, test_factors)
    costs = y.max(0) + 1
    importance, accuracy, done = np.empty((z.shape[1], len(costs))), np.empty(len(costs)), 0
    tasks = (delayed(_boost)(j, z, y[:, j], test_z, test_y[:, j]) for j in np.argsort(-costs))
    if len(z) * costs.sum() > WORTH_WORKERS:
        notice(f"DCI: fitting {100 * costs.sum():,} trees to {len(z):,} rows, which may take minutes.")
    else:
        jobs = 1
    with Task("DCI", in_workers=jobs != 1) as progress:
        for j, importance_j, accuracy_j in Parallel(jobs, return_as="generator_unordered")(tasks):
            importance[:, j], accuracy[j], done = importance_j, accuracy_j, done + costs[j]
            progress.update(done / costs.sum())
    return {
        "dci_disentanglement": _concentration(importance),
        "dci_completeness": _concentration(importance.T),
        "informativeness": float(accuracy.mean()),
    }


def _boost(
    factor: int, z: np.ndarray, y: np.ndarray, test_z: np.ndarray, test_y: np.ndarray
) -> tuple[int, np.ndarray, float]:
    trees = GradientBoostingClassifier(random_state=0).fit(z, y)
    with np.errstate(invalid="ignore"):  # trees that never gain give 0/0
        return factor, np.abs(np.nan_to_num(trees.feature_importances_)), trees.score(test_z, test_y)


def _concentration(importance: np.ndarray) -> float:
    """1 less the normalised entropy of each row, weighted by the row's mass."""
    mass, columns = importance.sum(1), importance.shape[1]
    if not mass.any():
        return 0.0
    spread = entropy(importance[mass > 0], base=max(columns, 2), axis=1)
    return float(np.average(1 - spread, weights=mass[mass > 0]))
