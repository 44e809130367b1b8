"""What the estimators share: their parameters, and how they read `X`."""

from copy import deepcopy
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from latentune.data import Dataset
from latentune.files import PathLike
from latentune.io.loading import load_data
from latentune.io.readers.frames import as_pandas
from latentune.io.readers.tables import Roles, read_frame
from latentune.labelling.labeller import Labeller
from latentune.labelling.model_with_head import load_model
from latentune.messages import LatentuneError
from latentune.options import TargetName
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.training.settings import choose_device


class Estimator(BaseEstimator):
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

    @property
    def model_(self) -> Model:
        """The fitted model. For rows, a labeller trains its VAE only when this is read."""
        return self._labeller.in_use if self._labeller else self._model

    def __dir__(self) -> list[str]:
        """scikit-learn reads all that is listed to show an estimator in a notebook, which would train the VAE."""
        return [name for name in object.__dir__(self) if name != "model_" and hasattr(self, name)]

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
        model = None if reset and self.model is None else self._model
        shape = getattr(model and model.config.preprocessing, "source_shape", None)
        # A Pipeline hands images on as flat rows.
        return load_data(X.reshape(-1, *shape) if shape and X.shape[1:] == (np.prod(shape),) else X)

    def _open(self) -> None:
        self._labeller: Labeller | None = None
        if self.model is None:
            return
        if self.steps is not None:
            raise LatentuneError("steps would have no effect: a given model is not trained. Leave it out.")
        self._model = load_model(self.model)
        Network(self.latents).check_against(self._model)
        if self.device != "auto" and (device := choose_device(self.device)) != self._model.device:
            self._model = deepcopy(self._model).to(device)

    def _fit_labeller(self, data: Dataset, target: TargetName) -> Labeller:
        self._labeller = Labeller(None if self.model is None else self._model, target=target, **self._training())
        self._model = self._labeller.fit(data).answering
        return self._labeller
