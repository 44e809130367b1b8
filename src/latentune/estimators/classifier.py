"""One class for each item, or any number of codes."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from latentune.data import Dataset
from latentune.estimators.base import Estimator
from latentune.estimators.code_sets import CodeSets, code_sets_in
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

    For several codes an item, `y` is an indicator matrix, or a list of lists or sets. `predict` then gives an indicator
    matrix, whose columns are the `classes_`: 1 where a code's probability reaches its entry in `thresholds_`.

    Args:
        model: With one, `fit` only encodes the examples, as `classify` does with a support set. Without, it fits a
            `Labeller`, which learns from the unlabelled items too. For several codes it always does, from any `model`.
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
        self.thresholds_: np.ndarray | None = None
        if sets := code_sets_in(y):
            return self._fit_codes(data, sets)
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
            self._fit_labeller(data, "class")
        else:
            self._model = with_support(self._model, data)
        return self

    def _fit_codes(self, data: Dataset, sets: CodeSets) -> "FewShotClassifier":
        check_consistent_length(data.rows, sets.known)
        labeller = self._fit_labeller(sets.as_labels_of(data), "multilabel")
        self.classes_, self._order = sets.codes, [labeller.classes.index(name) for name in sets.names]
        self.thresholds_ = np.array([labeller.summary["thresholds"][name] for name in sets.names], np.float32)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        queries = self._data(X, reset=False)
        assert isinstance(self._model, ModelWithHead)
        probabilities = self._model.predict_proba(queries).numpy()
        return probabilities if self.thresholds_ is None else probabilities[:, self._order]

    def predict(self, X: Any) -> np.ndarray:
        probabilities = self.predict_proba(X)
        if self.thresholds_ is None:
            return self.classes_[probabilities.argmax(1)]
        return (probabilities >= self.thresholds_).astype(int)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the labelled items. With several codes, an item is right if all of them are.

        Args:
            X, y: The items and their labels, as for `fit`.
            sample_weight: One for each item, labelled or not.
        """
        predicted = self.predict(X)
        sets = None if self.thresholds_ is None else code_sets_in(y, self.classes_)
        given, known = (sets.members, sets.known) if sets else _labels(y, self.classes_)
        check_consistent_length(predicted, known, sample_weight)
        if not known.any():
            raise LatentuneError("No item of y has a label, so there is nothing to score.")
        weights = None if sample_weight is None else np.asarray(sample_weight)[known]
        return float(accuracy_score(given, predicted[known], sample_weight=weights))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
