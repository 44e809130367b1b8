"""`search`."""

from typing import Any

import pandas as pd

from latentune.files import PathLike
from latentune.io.loading import Data
from latentune.labelling.loading import load_model
from latentune.options import check_at_least
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model
from latentune.vae.search import most_alike


def search(model: Model | PathLike, data: Data | Embedding, like: Any, *, top: int | None = None) -> pd.DataFrame:
    """Ranks `data` by likeness to a set of examples: a table of `id` and `score`, best first.

    `like` lists ids in `data` or files, or is itself data. The examples are left out of the result. `data` may
    be what `embed` made of it with this model, which saves encoding it again. A large borrowed model is first given
    an adapter, which learns from `data`.
    """
    check_at_least(1, top=top)
    return most_alike(load_model(model), data, like, top)
