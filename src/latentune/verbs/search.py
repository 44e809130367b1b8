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

    Args:
        model: A VAE. A large one from elsewhere is first given an adapter, which learns from `data`.
        data: The collection, or what `embed` made of it with this model, which saves encoding it again.
        like: The examples: ids in `data`, files, or data of their own. They are left out of the result.
        top: How many to list. By default, all.

    Example:
        >>> lt.search(lt.pretrain("digits", steps=2), "digits", like=[4, 14], top=5).shape
        (5, 2)
    """
    check_at_least(1, top=top)
    return most_alike(load_model(model), data, like, top)
