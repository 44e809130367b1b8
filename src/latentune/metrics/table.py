"""The metrics by name."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from latentune.messages import LatentuneError, some_of
from latentune.metrics.arrays import as_matrix, warn
from latentune.metrics.information import gaussian_tc, group_mig, mi_score, mig, modularity
from latentune.metrics.interventions import beta_vae, factor_vae, irs
from latentune.metrics.predictors import dci, explicitness, sap, sap_continuous

TRAINING_ROWS, TEST_ROWS = 10_000, 5_000
ROWS_A_VALUE = 5


#: Each function, and how many it takes of: codes, factors, test codes, test factors.
METRICS: dict[str, tuple[Callable[..., float | dict[str, float]], int]] = {
    "mig": (mig, 2),
    "sap": (sap, 4),
    "sap_continuous": (sap_continuous, 2),
    "modularity": (modularity, 2),
    "explicitness": (explicitness, 4),
    "gaussian_tc": (gaussian_tc, 1),
    "mi_score": (mi_score, 1),
    "irs": (irs, 2),
    "factor_vae": (factor_vae, 4),
    "beta_vae": (beta_vae, 4),
    "dci": (dci, 4),
    "group_mig": (group_mig, 2),
}
DCI_KEYS = ("dci_disentanglement", "dci_completeness", "informativeness")


def parse_metrics(names: Sequence[str] | str | None) -> list[str] | None:
    if names is None:
        return None
    names = [name.strip() for name in (names.split(",") if isinstance(names, str) else names)]
    if unknown := [name for name in names if name not in (*METRICS, *DCI_KEYS)]:
        raise LatentuneError(f"--metrics has {some_of(unknown)}. Choose from: {', '.join([*METRICS, *DCI_KEYS])}.")
    return list(dict.fromkeys("dci" if name in DCI_KEYS else name for name in names))


def split_rows(count: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Random training and test rows with none in common: the reference's numbers, or else two to one."""
    rows = np.random.default_rng(seed).permutation(count)[: TRAINING_ROWS + TEST_ROWS]
    return rows[: 2 * len(rows) // 3], rows[2 * len(rows) // 3 :]


def compute(
    arrays: Sequence[np.ndarray], names: list[str] | None, by_group: dict[str, Any] | None = None
) -> dict[str, float]:
    """`arrays` are codes, factors, test codes and test factors, or the first few. No `names` means all they allow.

    A model's posteriors also give the `codes` and `states` that `group_mig` takes, as `by_group`.
    """
    if names is None:
        names = [name for name, (_, needed) in METRICS.items() if needed <= len(arrays)]
        names = [name for name in names if by_group or name != "group_mig"]
        if len(arrays) == 1:
            warn("There are no factors, so only the metrics that need none are given.")
        elif len(arrays) == 4 and not _allows_groups(arrays[3]):
            warn("Too few rows share each factor value for factor_vae and beta_vae, which are left out.")
            names = [name for name in names if name not in ("factor_vae", "beta_vae")]
    scores: dict[str, float] = {}
    for name in names:
        function, needed = METRICS[name]
        if needed > len(arrays):
            missing = "ground-truth factors" if len(arrays) == 1 else "test rows (codes_test and factors_test)"
            raise LatentuneError(f"{name} needs {missing}, and this data has none.")
        value = (
            function(factors=arrays[1], **by_group) if by_group and name == "group_mig" else function(*arrays[:needed])
        )
        scores |= value if isinstance(value, dict) else {name: value}
    return scores


def _allows_groups(factors: np.ndarray) -> bool:
    return all(len(column) >= ROWS_A_VALUE * len(np.unique(column)) for column in as_matrix(factors, "factors").T)
