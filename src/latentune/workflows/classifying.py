"""`classify`."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.models.prototypes import Prototypes


@torch.no_grad()
def prototypes_of(model: Model, support: Dataset) -> Prototypes:
    """Of each class of `support`, on the model's device."""
    examples = support.subset(support.labelled)
    return Prototypes.of(model.head, model.compared(examples), examples.labels)


@torch.no_grad()
def classify(model: Model | PathLike, data: Data, *, support: Data | None = None, refine: bool = False) -> pd.DataFrame:
    """Labels every item of `data`: a table of `id`, `label` and `confidence`.

    The classes are those labelled in `support`, or else those that the model was fine-tuned on. With
    `refine`, the items themselves help to place the classes (soft k-means).
    """
    model, data = load_model(model), load_data(data)
    prototypes, classes = _classes(model, support)
    if refine:
        picks = [_best(prototypes.refined_logits(model.head, model.compared(data)))]
    else:
        picks = [_best(prototypes.logits(model.head, chunk)) for chunk in model.encode_in_chunks(data, model.in_views)]
    confidence, label = (np.concatenate(column) for column in zip(*picks, strict=True))
    if not np.isfinite(confidence).all():
        raise LatentuneError(
            f"The scores of item '{data.ids[np.isfinite(confidence).argmin()]}' of {data.name} are NaN. "
            "Check that its values are on the scale of the training data."
        )
    return pd.DataFrame({"id": data.ids, "label": np.array(classes)[label], "confidence": confidence})


def _classes(model: Model, support: Data | None) -> tuple[Prototypes, tuple[str, ...]]:
    if support is None:
        if model.prototypes is None:
            raise LatentuneError("This model knows no classes. Give examples with --support, or fine-tune it.")
        return model.prototypes.to(model.device), model.config.classes
    support = load_data(support)
    if len(support.classes) < 2:
        raise LatentuneError(
            f"The support set {support.name} needs labelled examples of at least 2 classes, and has "
            f"{len(support.classes)}. Put each class in a folder of its own. For one class, use `search`."
        )
    return prototypes_of(model, support), support.classes


def _best(logits: Tensor) -> tuple[np.ndarray, np.ndarray]:
    confidence, label = logits.softmax(1).max(1)
    return confidence.numpy(force=True), label.numpy(force=True)
