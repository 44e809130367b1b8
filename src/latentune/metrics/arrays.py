"""Checking and binning the arrays that the metrics take."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from latentune.messages import LatentuneError, counted

BINS = 20
ENOUGH_ROWS = 1000
MOST_FRACTIONAL_CLASSES = 50


class MetricWarning(UserWarning):
    """A value rests on too few rows, or on a rule for a case where the reference has none."""


def warn(message: str) -> None:
    warnings.warn(message, MetricWarning, stacklevel=3)


def as_matrix(values: ArrayLike, name: str) -> np.ndarray:
    """Checks `values`, and returns them in float64: (N, columns)."""
    matrix = np.asarray(values)
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or len(matrix) < 2 or matrix.shape[1] < 1 or matrix.dtype.kind not in "biuf":
        raise LatentuneError(
            f"The {name} must be numbers with a row for each of at least 2 items, not {matrix.dtype} {matrix.shape}."
        )
    if not np.isfinite(matrix).all():
        raise LatentuneError(f"Row {np.isfinite(matrix).all(1).argmin()} of the {name} holds NaN or infinity.")
    return matrix.astype(np.float64)


def as_codes(codes: ArrayLike) -> np.ndarray:
    matrix = as_matrix(codes, "codes")
    if len(matrix) < ENOUGH_ROWS:
        warn(f"{len(matrix)} rows are too few samples to mean much: use {ENOUGH_ROWS:,} at least, or better 10,000.")
    return matrix


def as_rows(codes: ArrayLike, factors: ArrayLike, discrete: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """Codes (N, d), and the factors (N, K) that vary, as classes unless `discrete` is off."""
    z, y = as_codes(codes), as_matrix(factors, "factors")
    _check_lengths(z, y)
    y = y[:, _varying_factors(y)]
    return z, _as_classes(y) if discrete else y


def as_split(
    codes: ArrayLike, factors: ArrayLike, test_codes: ArrayLike, test_factors: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """`as_rows` for training and test rows, with the classes of both numbered alike."""
    z, y = as_codes(codes), as_matrix(factors, "factors")
    test_z, test_y = as_matrix(test_codes, "test codes"), as_matrix(test_factors, "test factors")
    _check_lengths(z, y)
    _check_lengths(test_z, test_y)
    if (z.shape[1], y.shape[1]) != (test_z.shape[1], test_y.shape[1]):
        raise LatentuneError("The test rows must have as many codes and factors as the training rows.")
    classes = _as_classes(np.vstack([y, test_y])[:, _varying_factors(y)])
    return z, classes[: len(y)], test_z, classes[len(y) :]


def _check_lengths(codes: np.ndarray, factors: np.ndarray) -> None:
    if len(codes) != len(factors):
        raise LatentuneError(f"Codes {codes.shape} and factors {factors.shape} must both have one row an item.")


def _varying_factors(factors: np.ndarray) -> np.ndarray:
    varies = np.ptp(factors, axis=0) > 0
    if not varies.any():
        raise LatentuneError("No factor varies, so there is nothing to score against.")
    if not varies.all():
        warn(f"Left out {counted(int((~varies).sum()), 'constant factor')}.")
    return varies


def _as_classes(factors: np.ndarray) -> np.ndarray:
    columns = []
    for column in factors.T:
        values, classes = np.unique(column, return_inverse=True)
        if len(values) > MOST_FRACTIONAL_CLASSES and (values % 1).any():
            warn(f"A continuous factor was cut into {BINS} equal bins.")
            classes = binned(column[:, None])[:, 0]
        columns.append(classes)
    return np.stack(columns, 1)


def varying_codes(codes: np.ndarray) -> np.ndarray:
    """A mask (d,) of the codes that are not constant."""
    varies = np.ptp(codes, axis=0) > 0
    if not varies.all():
        warn(f"Left out {counted(int((~varies).sum()), 'constant code')} where a metric is undefined for them.")
    return varies


def binned(values: np.ndarray) -> np.ndarray:
    """Each column of (N, d) cut into equal bins from its least value to its greatest."""
    return np.stack([np.digitize(c, np.linspace(c.min(), c.max(), BINS + 1)[1:-1]) for c in values.T], 1)


def top_two_gap(scores: np.ndarray) -> np.ndarray:
    """The best less the second best of each column of (d, K). A lone code's rival scores 0."""
    ordered = np.sort(np.vstack([scores, np.zeros(scores.shape[1])]), axis=0)
    return ordered[-1] - ordered[-2]
