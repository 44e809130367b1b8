"""`axes` and `name_axes`."""

from collections.abc import Mapping

import pandas as pd

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.vae.axes import with_axis_names
from latentune.vae.axis_meanings import meanings_of_axes
from latentune.vae.model import Model


def axes(model: Model | PathLike, data: Data) -> pd.DataFrame:
    """The active axes, the most informative first: `axis`, `name`, `bits`, what each `follows`, and a `share`.

    It may follow a table's columns, known factors, or an image's position, size and brightness. The share is that of
    the axis's variance which the first explains. A minus before a name means that it falls as the axis rises.
    """
    return meanings_of_axes(load_model(model), load_data(data))


def name_axes(model: Model | PathLike, names: Mapping[int | str, str]) -> Model:
    """A copy of `model` whose axes, given by number or by an earlier name, have these `names`. "" removes one."""
    return with_axis_names(load_model(model), names)
