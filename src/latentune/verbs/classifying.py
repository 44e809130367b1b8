"""`classify`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.events import in_chunks, notice
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.io.writers.sheets import full_frame
from latentune.labelling.assessing import SURE, check_sure
from latentune.labelling.labeller import Labeller
from latentune.labelling.predicting import named, probabilities_of, with_support
from latentune.preprocessing import mention_differences
from latentune.vae.loading import load_model
from latentune.vae.model import Model

SCORED_AT_ONCE = 1024


def classify(
    model: Model | PathLike,
    data: Data,
    *,
    support: Data | None = None,
    refine: bool = False,
    full: bool = False,
    sure: float = SURE,
    reject: bool = False,
) -> pd.DataFrame:
    """Labels every item of `data`: a table of `id`, `label` and `confidence`.

    The classes are those labelled in `support`, or else the model's own, from `label` or `finetune`. With
    `refine`, the items themselves help to place the classes (soft k-means). `full`, `sure` and `reject` are `label`'s.
    """
    data = load_data(data)
    if not full:
        data = data.with_labels([""] * len(data))
    assessed = classified(load_model(model), data, support, refine, sure, reject)
    return full_frame(data, assessed) if full else assessed[["id", "label", "confidence"]]


@torch.no_grad()
def classified(
    model: Model, data: Dataset, support: Data | None, refine: bool, sure: float, reject: bool
) -> pd.DataFrame:
    """As `Labeller.assess` gives it, whether the model knows its classes by a labeller or by prototypes."""
    check_sure(sure)
    if support is not None:
        model = with_support(model, load_data(support))
    if not model.config.classes:
        raise LatentuneError("This model knows no classes. Give examples with --support, or fine-tune it.")
    if reject and not model.committee:
        raise LatentuneError("Only a labeller tells novel items. For --reject, use a model from `label --save-model`.")
    mention_differences(model.config.preprocessing, data)
    if not model.committee:
        return _by_prototypes(model, data, refine, sure)
    if refine:
        notice("--refine changes nothing here: this labeller placed its classes with the unlabelled items' help.")
    assessed = Labeller.load(model).assess(data, sure=sure)
    return rejecting(assessed) if reject else assessed


def rejecting(assessed: pd.DataFrame) -> pd.DataFrame:
    return assessed.assign(label=assessed["label"].mask(assessed["status"] == "novel", ""))


def _by_prototypes(model: Model, data: Dataset, refine: bool, sure: float) -> pd.DataFrame:
    """They tell neither novel items nor suspect labels."""
    chunks = _refined(model, data) if refine else probabilities_of(model, data)
    best = [chunk.topk(min(2, chunk.shape[1])) for chunk in chunks]
    confidence = torch.cat([each.values[:, 0] for each in best]).numpy()
    first, second = (named(model.config.classes, torch.cat([e.indices[:, at] for e in best]).numpy()) for at in (0, -1))
    is_given = data.labels >= 0
    is_other = is_given & (first != data.label_names)
    columns = {
        "id": data.ids,
        "label": np.where(is_given, data.label_names, first),
        "confidence": np.where(is_given, np.nan, confidence),
        "status": np.select([is_given, confidence >= sure], ["given", "sure"], "unsure"),
        "runner_up": np.where(is_other, first, second),
        "novelty": np.nan,
    }
    return pd.DataFrame(columns)


def _refined(model: Model, data: Dataset) -> Iterator[Tensor]:
    assert model.prototypes
    queries = model.compared(data)
    refined = model.prototypes.to(model.device).refined(model.head, queries)
    for chunk in in_chunks(len(data), SCORED_AT_ONCE, "Labelling"):
        yield refined.probabilities(model.head, queries[chunk]).cpu()
