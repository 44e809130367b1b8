"""`audit` and `suggest`."""

from typing import Any

import pandas as pd

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.labeller import Labeller, check_count
from latentune.vae.model import Model
from latentune.verbs.finetune import check_two_classes


def audit(
    data: Data, model: Model | PathLike | None = None, *, top: int | None = None, **settings: Any
) -> pd.DataFrame:
    """The given labels of `data` that look wrong, worst first: `id`, `label`, `suggested` and `score`.

    `top` is that of `Labeller.audit`, and `settings` are the arguments of `label`.
    """
    if top is not None:
        check_count("top", top)
    labeller = Labeller(model, **settings)
    data = load_data(data)
    check_two_classes(data)
    return labeller.fit(data).audit(top)


def suggest(
    data: Data, model: Model | PathLike | None = None, *, count: int = 10, check: bool = False, **settings: Any
) -> pd.DataFrame:
    """The `count` items of `data` to label next, from no labels on: `id`, `guess` and `reason`.

    With `check` they are drawn at random, to measure the accuracy. `settings` are the arguments of `label`.
    """
    check_count("count", count)
    return Labeller(model, **settings).fit(data).suggest(count, check=check)
