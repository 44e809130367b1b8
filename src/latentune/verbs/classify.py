"""`classify`."""

import pandas as pd
import torch

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.io.writers.sheets import full_frame
from latentune.labelling.loading import load_model
from latentune.labelling.model_with_head import ModelWithHead, predictor_of, with_support
from latentune.labelling.targets.classes import SURE, check_sure
from latentune.preprocessing.inputs import mention_differences
from latentune.vae.model import Model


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
    """Predicts the class of every item: a table of `id`, `label` and `confidence`.

    Args:
        model, data: A model, and the items to label.
        support: Labelled examples of the classes. By default they are the model's own, from `label` or `finetune`.
        refine: Move the classes' prototypes towards the items of `data`, by soft k-means.
        full, sure, reject: As for `label`.

    Example:
        >>> digits = lt.load_data("digits").subset(slice(100))
        >>> lt.classify(lt.pretrain(digits, steps=2), digits, support=digits.subset(slice(10))).shape
        (100, 3)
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
    """As `Labeller.assess` gives it, whichever head the model has."""
    check_sure(sure)
    if support is not None:
        model = with_support(model, load_data(support))
    if not isinstance(model, ModelWithHead):
        raise LatentuneError("This model knows no classes. Give examples with --support, or fine-tune it.")
    if reject and not model.predictor.novelty:
        raise LatentuneError("Only a labeller tells novel items. For --reject, use a model from `label --save-model`.")
    mention_differences(model.preprocessing, data)
    assessed = (model.refined(data) if refine else model).assess(data, sure)
    return rejecting(assessed) if reject else assessed


def without_batch_names(data: Dataset, model: Model) -> Dataset:
    """The folders of later images are more often batches than classes, so only the model's classes stay as labels."""
    if not data.items.are_files:
        return data
    classes = predictor.target.classes if (predictor := predictor_of(model)) else ()
    return data.with_labels([name if name in classes else "" for name in data.label_names])


def rejecting(assessed: pd.DataFrame) -> pd.DataFrame:
    return assessed.assign(label=assessed["label"].mask(assessed["status"] == "novel", ""))
