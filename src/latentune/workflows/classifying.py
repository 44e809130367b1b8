"""`classify`."""

import pandas as pd
import torch

from latentune.data.loading import Data, load_data
from latentune.data.preprocessing import mention_differences
from latentune.errors import LatentuneError
from latentune.events import in_chunks, notice
from latentune.files import PathLike
from latentune.models.loading import load_model
from latentune.models.model import Model
from latentune.models.predicting import as_table, predictions_of, with_support

SCORED_AT_ONCE = 1024


@torch.no_grad()
def classify(model: Model | PathLike, data: Data, *, support: Data | None = None, refine: bool = False) -> pd.DataFrame:
    """Labels every item of `data`: a table of `id`, `label` and `confidence`.

    The classes are those labelled in `support`, or else the model's own, from `label` or `finetune`. With
    `refine`, the items themselves help to place the classes (soft k-means).
    """
    model, data = load_model(model), load_data(data)
    if support is not None:
        model = with_support(model, load_data(support))
    if not model.config.classes:
        raise LatentuneError("This model knows no classes. Give examples with --support, or fine-tune it.")
    mention_differences(model.config.preprocessing, data)
    if refine and model.prototypes:
        queries = model.compared(data)
        refined = model.prototypes.to(model.device).refined(model.head, queries)
        chunks = in_chunks(len(data), SCORED_AT_ONCE, "Labelling")
        return as_table(
            data.ids, model.config.classes, (refined.probabilities(model.head, queries[c]).cpu() for c in chunks)
        )
    if refine:
        notice("--refine changes nothing here: this labeller placed its classes with the unlabelled items' help.")
    return predictions_of(model, data)
