"""`axes` and `name_axes`."""

from collections.abc import Mapping

import pandas as pd

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.vae.axes import meanings_of_axes, with_axis_names
from latentune.vae.model import Model


def axes(model: Model | PathLike, data: Data) -> pd.DataFrame:
    """The active axes, the most informative first: `axis`, `name`, `bits`, what each `follows`, and a `share`.

    It may follow a table's columns, known factors, or an image's position, size and brightness. The share is that of
    the axis's variance which the first explains. A minus before a name means that it falls as the axis rises.

    Args:
        model, data: A VAE and the items, of which at most 5,000 are sampled.

    Example:
        >>> list(lt.axes(lt.pretrain("digits", latents=4, steps=2), "digits"))
        ['axis', 'name', 'bits', 'follows', 'share']
    """
    return meanings_of_axes(load_model(model), load_data(data))


def name_axes(model: Model | PathLike, names: Mapping[int | str, str]) -> Model:
    """A copy of `model` with names for its axes, which `embed`, `generate` and the report use.

    Args:
        model: A VAE.
        names: The new name of each axis, by its number or its earlier name. "" removes one.

    Example:
        >>> lt.name_axes(lt.pretrain("digits", latents=2, steps=2), {1: "slant"}).embed("digits").axis_names.tolist()
        ['', 'slant']
    """
    return with_axis_names(load_model(model), names)
