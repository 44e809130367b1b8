"""What each latent axis follows: a column, a known factor, or a plain measure of an image."""

import math

import numpy as np
import pandas as pd
import torch

from latentune.data.dataset import Dataset
from latentune.data.images.measures import measure
from latentune.preprocessing.inputs import OF_FEATURES, stream
from latentune.vae.axes import active_axes
from latentune.vae.model import Model

ITEMS_SAMPLED = 5000
#: More bins follow a curve more closely, and each holds fewer items.
BINS = 12
#: An axis follows whatever explains this share of its variance, and at least half as much as the best does.
LEAST_SHARE = 0.1
MOST_NAMED = 3


def meanings_of_axes(model: Model, data: Dataset) -> pd.DataFrame:
    """As `axes` gives it."""
    data = data.subset(np.sort(np.random.default_rng(0).permutation(len(data))[:ITEMS_SAMPLED]))
    embedding = model.embed(data)
    active, bits = active_axes(model, embedding)
    means = pd.DataFrame(embedding.mean[:, active].astype(float), columns=active)
    known = _known_of(model, data)
    shares = pd.DataFrame({name: _shares(means, values) for name, values in known.items()}, index=active)
    rows = []
    for axis, own in zip(active.tolist(), shares.to_numpy(), strict=True):
        best = pd.Series(own, shares.columns).nlargest(MOST_NAMED)
        followed = best.index[best >= max(LEAST_SHARE, best.max() / 2)]
        rows.append(
            {
                "axis": axis,
                "name": model.config.axis_names.get(axis, ""),
                "bits": math.nan if bits is None else round(float(bits[axis]), 2),
                "follows": ", ".join(_signed(name, known[name], means[axis]) for name in followed),
                "share": round(best.max(), 2),
            }
        )
    return pd.DataFrame(rows, columns=["axis", "name", "bits", "follows", "share"])


def _known_of(model: Model, data: Dataset) -> dict[str, pd.Series]:
    """What an axis may follow, each (N,)."""
    preprocessing = model.config.preprocessing
    known = {}
    if preprocessing.kind == "image":
        chunks = [measure(images) for images in stream(data, preprocessing, torch.device("cpu"), "Measuring")]
        position, size, brightness = (
            torch.cat([each[q] for each in chunks]).numpy() for q in ("position", "size", "brightness")
        )
        known = {
            "x position": position[:, 0],
            "y position": position[:, 1],
            "size": size[:, 0],
            "brightness": brightness[:, 0],
        }
    elif preprocessing.kind not in OF_FEATURES:
        known = {str(name): cells.to_numpy() for name, cells in model.given_rows(data).items()}
    if data.factors is not None:
        known |= dict(zip(data.factor_names, data.factors.T, strict=True))
    return {name: pd.Series(values) for name, values in known.items()}


def _shares(means: pd.DataFrame, values: pd.Series) -> pd.Series:
    """Of each axis's variance, less what so many groups would explain by chance."""
    is_graded = values.dtype.kind in "iuf" and values.nunique() > BINS
    groups = means.groupby(
        pd.qcut(values, BINS, labels=False, duplicates="drop") if is_graded else values, dropna=False
    )
    spare = len(means) - groups.ngroups
    if spare < len(means) / 2:  # as in a column of texts, which are all different
        return pd.Series(0.0, means.columns)
    return (1 - (means - groups.transform("mean")).pow(2).sum() / spare / means.var()).clip(lower=0)


def _signed(name: str, values: pd.Series, axis: pd.Series) -> str:
    falls = values.dtype.kind in "iuf" and values.corr(axis, method="spearman") < 0
    return f"\N{MINUS SIGN}{name}" if falls else name
