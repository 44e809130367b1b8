"""The one path from items to a model's answers, whether it knows its classes by prototypes or by a committee."""

from collections.abc import Iterable, Iterator, Sequence
from copy import copy

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.labelling.recipes import LEARNED
from latentune.labelling.spaces import Placed
from latentune.preprocessing.inputs import stream
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.model import Model, check_finite


def predictions_of(model: Model, data: Dataset) -> pd.DataFrame:
    return as_table(data.ids, model.config.classes, probabilities_of(model, data))


def with_support(model: Model, support: Dataset) -> Model:
    """The same network, which knows the classes of `support` by their prototypes."""
    if len(support.classes) < 2:
        raise LatentuneError(
            f"The support set {support.name} needs labelled examples of at least 2 classes, and has "
            f"{len(support.classes)}. Put each class in a folder of its own. For one class, use `search`."
        )
    changed = copy(model)  # it shares the weights, which may be large
    changed.forget_classes()
    changed.prototypes = prototypes_of(model, support)
    changed.configure(classes=support.classes)
    return changed


@torch.no_grad()
def prototypes_of(model: Model, support: Dataset) -> Prototypes:
    """Of each class of `support`, on the model's device."""
    examples = support.subset(support.labelled)
    return Prototypes.of(model.head, model.compared(examples), examples.labels)


@torch.no_grad()
def probabilities_of(model: Model, data: Dataset) -> Iterator[Tensor]:
    """Of the model's classes, for a few items at a time: each (n, K), on the CPU."""
    done = 0
    for items in stream(data, model.config.preprocessing, model.device, "Labelling"):
        probabilities = model.probabilities(items).cpu()
        check_finite(probabilities, data, done)
        done += len(items)
        yield probabilities


@torch.no_grad()
def placed_by(model: Model, data: Dataset) -> Iterator[Placed]:
    """In the spaces of the model's committee, a few items at a time."""
    assert model.committee
    done = 0
    for items in stream(data, model.config.preprocessing, model.device, "Labelling"):
        described = model.descriptions(items)
        check_finite(described[LEARNED].square(), data, done)
        done += len(items)
        yield model.committee.place(described)


def named(names: Sequence[str], positions: np.ndarray) -> pd.Series:
    """The `names` at `positions`. As objects, so that one long name does not cost its length on every row."""
    return pd.Series(np.array(names, object)[positions], dtype=object)


def as_table(ids: np.ndarray, classes: Sequence[str], probabilities: Iterable[Tensor]) -> pd.DataFrame:
    """`id`, `label` and `confidence`, from chunks of `probabilities` (n, K)."""
    best = [chunk.max(1) for chunk in probabilities]
    labels = named(classes, torch.cat([each.indices for each in best]).numpy())
    return pd.DataFrame({"id": ids, "label": labels, "confidence": torch.cat([each.values for each in best]).numpy()})
