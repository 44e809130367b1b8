"""Which labels a model was ever trained on, so that none of them is used to estimate its accuracy.

An item is known again by its content, or by its id and label together: a file may be renamed, or saved anew.
"""

import numpy as np
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.preprocessing.inputs import stream
from latentune.store.cache import stamp_of
from latentune.vae.model import Model

#: The setting of a fine-tuning step whose labels are among the hashes. Format 1 kept none.
RECORDED = "labels"


def with_labels_of(model: Model, data: Dataset) -> Tensor:
    """The model's hashes, and those of the labelled items of `data`: (m,)."""
    hashes = _hashes(model, data.subset(data.labelled))
    return torch.from_numpy(np.union1d(model.taught.numpy(), hashes))


def was_taught(model: Model, examples: Dataset) -> np.ndarray:
    """Which of the labelled `examples` the model may have been trained on: (n,)."""
    preprocessing = model.config.preprocessing
    is_taught = _was_itself_taught(model, examples)
    return is_taught | was_taught(preprocessing.base.model, examples) if preprocessing.kind == "frozen" else is_taught


def _was_itself_taught(model: Model, examples: Dataset) -> np.ndarray:
    config = model.config
    unrecorded = [step for step in config.history if step.verb == "finetune" and RECORDED not in step.settings]
    # Of such a step only the classes are known, and only until the model is trained again.
    knows_its_classes = len(unrecorded) == 1 and config.is_fine_tuned and model.prototypes and not len(model.taught)
    if unrecorded and not (knows_its_classes and set(config.classes).isdisjoint(examples.classes)):
        return np.ones(len(examples), bool)
    if not len(model.taught):
        return np.zeros(len(examples), bool)
    return np.isin(_hashes(model, examples), model.taught.numpy()).sum(1) > 0


def _hashes(model: Model, examples: Dataset) -> np.ndarray:
    """(n, 2)."""
    chunks = stream(examples, model.config.preprocessing, torch.device("cpu"), "Checking")
    # At half precision, so that the last digits of a number do not matter.
    contents = [stamp_of((item + 0.0).half().numpy().tobytes()) for chunk in chunks for item in chunk]
    names = [stamp_of(*each) for each in zip(examples.ids.tolist(), examples.label_names.tolist(), strict=True)]
    return np.array([contents, names], np.int64).T
