"""scikit-learn estimators. `X` is an array of rows or of images, or a data frame."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from latentune.data import Dataset
from latentune.files import PathLike
from latentune.io.loading import load_data
from latentune.io.readers.frames import as_pandas
from latentune.io.readers.tables import Roles, read_frame
from latentune.labelling.labeller import Labeller
from latentune.labelling.model_with_head import ModelWithHead, load_model, with_support
from latentune.messages import LatentuneError
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.training.settings import choose_device
from latentune.verbs.train import pretrain


class _Estimator(BaseEstimator):
    def __init__(
        self,
        model: Model | PathLike | None = None,
        *,
        latents: int | None = None,
        steps: int | None = None,
        device: str = "auto",
        random_state: Any = 0,
    ) -> None:
        self.model = model
        self.latents = latents
        self.steps = steps
        self.device = device
        self.random_state = random_state

    def _training(self) -> dict[str, Any]:
        is_seed = isinstance(self.random_state, Integral)
        seed = self.random_state if is_seed else check_random_state(self.random_state).randint(2**31)
        return {"latents": self.latents, "steps": self.steps, "device": self.device, "seed": seed}

    def _data(self, X: Any, reset: bool) -> Dataset:
        if not reset:
            check_is_fitted(self)
        X = frame if (frame := as_pandas(X)) is not None else X
        if isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X):
            validate_data(self, X, reset=reset, skip_check_array=True)
            return read_frame(X, Roles(by_usual_names=False))
        X = validate_data(self, X, reset=reset, allow_nd=True, dtype=[np.float64, np.float32, np.uint8])
        model = getattr(self, "model_", None) if not reset else self.model_ if self.model is not None else None
        shape = getattr(model and model.config.preprocessing, "source_shape", None)
        # A Pipeline hands images on as flat rows.
        return load_data(X.reshape(-1, *shape) if shape and X.shape[1:] == (np.prod(shape),) else X)

    def _open(self) -> None:
        if self.model is None:
            return
        if self.steps is not None:
            raise LatentuneError("steps would have no effect: a given model is not trained. Leave it out.")
        self.model_ = load_model(self.model)
        Network(self.latents).check_against(self.model_)
        if self.device != "auto" and (device := choose_device(self.device)) != self.model_.device:
            self.model_ = deepcopy(self.model_).to(device)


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


class FewShotClassifier(ClassifierMixin, _Estimator):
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


class LatentTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Estimator):
    """Transforms each item into its posterior mean.

    Args:
        model: The VAE. Without one, `fit` pretrains it.
        latents, steps, device, random_state: As for `pretrain`, where the last is called `seed`.

    Example:
        >>> lt.LatentTransformer(latents=2, steps=2).fit_transform(np.eye(6)).shape
        (6, 2)
    """

    def fit(self, X: Any, y: Any = None) -> "LatentTransformer":
        self._open()
        data = self._data(X, reset=True)
        if self.model is None:
            self.model_ = pretrain(data, **self._training())
        self._n_features_out = self.model_.config.latents
        return self

    def transform(self, X: Any) -> np.ndarray:
        data = self._data(X, reset=False)
        return self.model_.embed(data).mean

    def inverse_transform(self, X: Any) -> Any:
        """What the decoder makes of latents (n, d), as `Model.decode` gives it."""
        check_is_fitted(self)
        return self.model_.decode(np.asarray(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
