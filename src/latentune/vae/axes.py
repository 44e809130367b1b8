"""A model's latent axes: which are active, what they are called, and what they follow."""

import math
from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import pandas as pd
import torch

from latentune.data import Dataset
from latentune.data.images.measures import measure
from latentune.messages import LatentuneError, notice, some_of
from latentune.preprocessing.inputs import stream
from latentune.vae.config import Group
from latentune.vae.embedding import Embedding
from latentune.vae.groups import unrolled
from latentune.vae.model import Model

#: An axis is active if its items spread this much, against their uncertainty. Burda et al. (2016) ask as much of 1.
ACTIVE_SPREAD = 0.01
ITEMS_SAMPLED = 5000
#: More bins follow a curve more closely, and each holds fewer items.
BINS = 12
#: A known factor's values may be names, so they are binned only if each has fewer items than this.
ITEMS_A_VALUE = 5
#: An axis follows whatever explains this share of its variance, and at least half as much as the best does.
LEAST_SHARE = 0.1
MOST_NAMED = 3
#: The rank correlation from which something is said to fall along an axis.
FALLING = -0.2


def active_axes(model: Model, embedding: Embedding) -> tuple[np.ndarray, np.ndarray | None]:
    """Their numbers (a,), most informative first, and the bits (d,) that a Gaussian channel so noisy would carry."""
    spread = embedding.mean.var(0)
    if not model.config.decoder_trained:  # nor then are its variances
        return np.argsort(-spread, kind="stable")[: (spread > 0).sum()], None
    signal = spread / embedding.variance.mean(0)
    for group in model.groups:
        if group.kind == "choice":  # however sharp, it tells only which of its states an item is in
            signal[group.axes[0]] = min(signal[group.axes[0]], group.states**2 - 1)
    return np.argsort(-signal, kind="stable")[: (signal > ACTIVE_SPREAD).sum()], np.log2(1 + signal) / 2


def forget_names(model: Model, keeps_groups: bool = False) -> None:
    """Of the axes that are about to move."""
    names, fixed = model.config.axis_names, [group.axes[0] for group in model.groups if keeps_groups]
    if lost := [name for axis, name in names.items() if axis not in fixed]:
        notice(f"The axes will move, so the new model does not keep the names {some_of(lost)}.")
    model.configure(axis_names={axis: name for axis, name in names.items() if axis in fixed})


def group_of(model: Model, axis: int) -> Group | None:
    return next((group for group in model.groups if axis in group.axes), None)


def axes_with(model: Model, axis: int) -> tuple[int, ...]:
    """All those of its factor. An axis in no group stands alone."""
    return group.axes if (group := group_of(model, axis)) else (axis,)


def axis_number(model: Model, axis: int | str, count: int) -> int:
    """From a number below `count`, or a name."""
    numbers = {name: number for number, name in [*model.config.axis_names.items(), *model.axis_names.items()]}
    if axis in numbers:
        return numbers[str(axis)]
    if str(axis).isdecimal() and int(axis) < count:
        return int(axis)
    names = f", or one of {some_of(numbers, 12)}" if numbers else ""
    raise LatentuneError(f"The model has no axis {axis!r}. Give a number from 0 to {count - 1}{names}.")


def with_axis_names(base: Model, names: Mapping[int | str, str]) -> Model:
    """To name any axis of a group is to name its factor."""
    given: dict[int, str] = {}
    for axis, name in names.items():
        first, *others = axes_with(base, axis_number(base, axis, base.config.latents))
        if given.setdefault(first, name.strip()) != name.strip() and others:
            raise LatentuneError(
                f"Axes {first} to {others[-1]} are one factor, which has one name. Name only one of them."
            )
    named = {number: name for number, name in sorted((base.config.axis_names | given).items()) if name}
    model = deepcopy(base)
    model.configure(axis_names=named)
    taken = [name for _, name in {*named.items(), *model.axis_names.items()}]
    for name in sorted(taken):
        if name.isdecimal() or taken.count(name) > 1:
            raise LatentuneError(
                f"{name!r} would stand for two axes. Give each a name of its own that is not a number."
            )
    return model


def meanings_of_axes(model: Model, data: Dataset) -> pd.DataFrame:
    """What each follows, as `axes` gives it: a column, a known factor, or a plain measure of an item."""
    data = data.subset(np.sort(np.random.default_rng(0).permutation(len(data))[:ITEMS_SAMPLED]))
    embedding = model.embed(data)
    active, bits = active_axes(model, embedding)
    points, axes = unrolled(model.vae, model.groups, torch.from_numpy(embedding.mean))
    places = pd.DataFrame(points.double().numpy(), columns=axes)[active]
    known = _known_of(model, data)
    exact = [name for name in data.factor_names if known[name].nunique() * ITEMS_A_VALUE <= len(data)]
    shares = pd.DataFrame({name: _shares(places, own, name in exact) for name, own in known.items()}, index=active)
    rows = []
    for axis, own in zip(active.tolist(), shares.to_numpy(), strict=True):
        best = pd.Series(own, shares.columns).nlargest(MOST_NAMED)
        followed = best.index[best >= max(LEAST_SHARE, best.max() / 2)]
        group = group_of(model, axis)
        rises_or_falls = not group or group.kind in ("line", "space")
        follows = ", ".join(_signed(name, known[name], places[axis]) if rises_or_falls else name for name in followed)
        information = math.nan if bits is None else round(float(bits[axis]), 2)
        factor = (group.axes[0], group.kind, group.states) if group else (None, "", None)
        rows.append((axis, model.axis_names.get(axis, ""), information, follows, round(best.max(), 2), *factor))
    table = pd.DataFrame(rows, columns=["axis", "name", "bits", "follows", "share", "factor", "kind", "states"])
    return table.astype({"factor": "Int64", "states": "Int64"})


def _known_of(model: Model, data: Dataset) -> dict[str, pd.Series]:
    """What an axis may follow, each (N,)."""
    preprocessing = model.config.preprocessing
    if preprocessing.kind == "image":
        chunks = [measure(images) for images in stream(data, preprocessing, torch.device("cpu"), "Measuring")]
        x, y = torch.cat([each["position"] for each in chunks]).numpy().T
        known = {"x position": x, "y position": y}
        known |= {name: torch.cat([each[name][:, 0] for each in chunks]).numpy() for name in ("size", "brightness")}
    elif preprocessing.features_by:
        known = preprocessing.measures(data)
    else:
        known = {str(name): cells.to_numpy() for name, cells in model.given_rows(data).items()}
    if data.factors is not None:
        known |= dict(zip(data.factor_names, data.factors.T, strict=True))
    return {name: pd.Series(values) for name, values in known.items()}


def _shares(places: pd.DataFrame, values: pd.Series, is_exact: bool) -> pd.Series:
    """Of each axis's variance, less what so many bins would explain by chance. An axis may have several columns."""
    is_graded = not is_exact and values.dtype.kind in "iuf" and values.nunique() > BINS
    bins = places.groupby(pd.qcut(values, BINS, labels=False, duplicates="drop") if is_graded else values, dropna=False)
    spare = len(places) - bins.ngroups
    if spare < len(places) / 2:  # as in a column of texts, which are all different
        return pd.Series(0.0, places.columns.unique())
    left = (places - bins.transform("mean").to_numpy()).pow(2).sum() / spare
    return (1 - left.groupby(level=0).sum() / places.var().groupby(level=0).sum()).clip(lower=0)


def _signed(name: str, values: pd.Series, axis: pd.Series) -> str:
    falls = values.dtype.kind in "iuf" and values.corr(axis, method="spearman") < FALLING
    return f"\N{MINUS SIGN}{name}" if falls else name
