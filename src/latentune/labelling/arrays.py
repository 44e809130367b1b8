"""Checking the arguments of the public functions that take plain arrays."""

import numpy as np
from numpy.typing import ArrayLike

from latentune.messages import LatentuneError


def checked_matrix(name: str, values: ArrayLike, rows: int | None = None) -> np.ndarray:
    try:
        matrix = np.array(values, np.float32)
    except (TypeError, ValueError) as error:
        raise LatentuneError(f"{name} must be an array of numbers, with a row for each item: {error}.") from error
    if matrix.ndim != 2 or not matrix.size or rows not in (None, len(matrix)):
        raise LatentuneError(f"{name} has shape {matrix.shape}. Give one row for each of the {rows or 'N'} items.")
    if not np.isfinite(matrix).all():
        raise LatentuneError(f"{name} holds NaN or infinity. Fill those in.")
    return matrix


def checked_probabilities(probabilities: ArrayLike, rows: int | None = None) -> np.ndarray:
    """(N, K)."""
    table = checked_matrix("probabilities", probabilities, rows)
    if table.shape[1] < 2 or table.min() < 0 or not np.allclose(table.sum(1), 1, atol=0.02):
        raise LatentuneError("probabilities needs a column for each of two or more classes, and rows that add up to 1.")
    return table


def checked_labels(labels: ArrayLike, rows: int, classes: int) -> np.ndarray:
    """(N,)."""
    given = np.asarray(labels)
    if given.shape != (rows,) or given.dtype.kind not in "iu" or not -1 <= given.min() <= given.max() < classes:
        raise LatentuneError(
            f"labels must be {rows:,} whole numbers: a column of the probabilities, 0 to {classes - 1}, or -1 for none."
        )
    return given.astype(np.int64)
