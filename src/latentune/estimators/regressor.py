"""A number for each item."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import check_array, check_consistent_length, column_or_1d

from latentune.estimators.base import Estimator
from latentune.labelling.model_with_head import ModelWithHead
from latentune.messages import LatentuneError, counted


def _values(y: Any) -> np.ndarray:
    """(N,), with NaN for an unlabelled item."""
    values = check_array(y, ensure_2d=False, dtype=np.float64, ensure_all_finite="allow-nan", input_name="y")
    return column_or_1d(values, warn=True)


class FewShotRegressor(RegressorMixin, Estimator):
    """Predicts a number from a few examples, with a `Labeller`. In `y`, NaN or None marks an unlabelled item.

    Args:
        model: A model to start from, as for `Labeller`.
        latents, steps, device, random_state: As for `pretrain`, where the last is called `seed`.

    Example:
        >>> X = np.random.default_rng(0).normal(size=(40, 4))
        >>> fitted = lt.FewShotRegressor(steps=2).fit(X, np.where(np.arange(40) < 12, X[:, 0], np.nan))
        >>> fitted.predict(X).shape, fitted.predict_interval(X).shape
        ((40,), (40, 2))
    """

    def fit(self, X: Any, y: Any) -> "FewShotRegressor":
        if y is None:
            raise LatentuneError("FewShotRegressor requires y to be passed, but the target y is None.")
        self._open()
        data, values = self._data(X, reset=True), _values(y)
        check_consistent_length(data.rows, values)
        known = values[~np.isnan(values)]
        if len(set(known)) < 2:
            raise LatentuneError(f"y has {counted(len(known), 'sample')} with a value, but at least 2 must differ.")
        data = data.with_labels(["" if np.isnan(value) else repr(value) for value in values.tolist()])
        self._fit_labeller(data, "number")
        return self

    def _outputs(self, X: Any) -> np.ndarray:
        queries = self._data(X, reset=False)
        assert isinstance(self._model, ModelWithHead)
        return self._model.predict_proba(queries).double().numpy()

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X)[:, 0]

    def predict_interval(self, X: Any) -> np.ndarray:
        """(N, 2): the low and the high end of each item's 90% interval."""
        return self._outputs(X)[:, 1:]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R² on the labelled items.

        Args:
            X, y: The items and their values, as for `fit`.
            sample_weight: One for each item, labelled or not.
        """
        predicted, values = self.predict(X), _values(y)
        check_consistent_length(predicted, values, sample_weight)
        known = ~np.isnan(values)
        if not known.any():
            raise LatentuneError("No item of y has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(r2_score(values[known], predicted[known], sample_weight=weights))
