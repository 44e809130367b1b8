"""Items as latents."""

from typing import Any

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from latentune.estimators.base import Estimator
from latentune.verbs.train import pretrain


class LatentTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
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
            self._model = pretrain(data, **self._training())
        self._n_features_out = self._model.config.latents
        return self

    def transform(self, X: Any) -> np.ndarray:
        data = self._data(X, reset=False)
        return self._model.embed(data).mean

    def inverse_transform(self, X: Any) -> Any:
        """What the decoder makes of latents (n, d), as `Model.decode` gives it."""
        check_is_fitted(self)
        return self._model.decode(np.asarray(X))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
