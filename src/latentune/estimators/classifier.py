"""One class for each item."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from latentune.estimators.base import Estimator
from latentune.labelling.labeller import Labeller
from latentune.labelling.model_with_head import ModelWithHead, with_support
from latentune.messages import LatentuneError


def _labels(y: Any, classes: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The labels (n,) that are given, and a mask (N,) of the items that have one.

    -1 is a label only in a binary problem of -1 and 1. Once there are fitted `classes`, they say whether this is one.
    """
    cells = y if isinstance(y, np.ndarray) else np.asarray(y, object)  # else a NaN beside text would become text
    y = column_or_1d(cells if np.any(pd.isna(cells)) else y, warn=True)
    known = pd.notna(y)
    if set((y[known] if classes is None else classes).tolist()) != {-1, 1}:
        known[known] = [str(label) not in ("-1", "-1.0", "") for label in y[known]]
    given = y[known]
    # Without the blanks, the rest have the type that they were given in.
    if given.dtype == object and pd.api.types.infer_dtype(given) != "string":
        given = np.array(given.tolist())
    return given, known


class FewShotClassifier(ClassifierMixin, Estimator):
    """Classifies from a few examples. In `y`, -1, NaN or None marks an unlabelled item.

    Args:
        model: With one, `fit` only encodes the examples, as `classify` does with a support set. Without, it fits a
            `Labeller`, which learns from the unlabelled items too.
        latents, steps, device, random_state: As for `pretrain`, where the last is called `seed`.

    Example:
        >>> X, y = np.random.default_rng(0).normal(size=(40, 4)), [0, 1] * 3 + [-1] * 34
        >>> lt.FewShotClassifier(steps=2).fit(X, y).predict_proba(X).shape
        (40, 2)
    """

    def fit(self, X: Any, y: Any) -> "FewShotClassifier":
        if y is None:
            raise LatentuneError("FewShotClassifier requires y to be passed, but the target y is None.")
        self._open()
        data = self._data(X, reset=True)
        given, known = _labels(y)
        check_consistent_length(data.rows, known)
        check_classification_targets(given)
        self.classes_, codes = np.unique(given, return_inverse=True)
        if len(self.classes_) < 2:
            raise LatentuneError(f"y has {len(self.classes_)} class, but at least 2 classes need an example.")
        names = np.full(len(known), "", dtype="U10")
        names[known] = np.char.zfill(codes.astype(str), 10)
        data = data.with_labels(names)
        if self.model is None:
            self.model_ = Labeller(target="class", **self._training()).fit(data).in_use
        else:
            self.model_ = with_support(self.model_, data)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        queries = self._data(X, reset=False)
        assert isinstance(self.model_, ModelWithHead)
        return self.model_.predict_proba(queries).numpy()

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled items.

        Args:
            X, y: The items and their labels, as for `fit`.
            sample_weight: One for each item, labelled or not.
        """
        predicted = self.predict(X)
        given, known = _labels(y, self.classes_)
        check_consistent_length(predicted, known, sample_weight)
        if not known.any():
            raise LatentuneError("No item of y has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(given, predicted[known], sample_weight=weights))
