"""A model's latent axes: which are active, and what they are called."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np

from latentune.errors import LatentuneError, some_of
from latentune.events import notice
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model

#: An axis is active if its items spread this much, against their uncertainty. Burda et al. (2016) ask as much of 1.
ACTIVE_SPREAD = 0.01


def active_axes(model: Model, embedding: Embedding) -> tuple[np.ndarray, np.ndarray | None]:
    """Their numbers (a,), most informative first, and the bits (d,) that a Gaussian channel so noisy would carry."""
    spread = embedding.mean.var(0)
    if not model.config.decoder_trained:  # nor then are its variances
        return np.argsort(-spread, kind="stable")[: (spread > 0).sum()], None
    signal = spread / embedding.variance.mean(0)
    return np.argsort(-signal, kind="stable")[: (signal > ACTIVE_SPREAD).sum()], np.log2(1 + signal) / 2


def mention_lost_names(model: Model) -> None:
    if names := model.config.axis_names:
        notice(f"The axes will move, so the new model does not keep the names {some_of(names.values())}.")


def axis_number(model: Model, axis: int | str, count: int) -> int:
    """From a number below `count`, or a name."""
    numbers = {name: number for number, name in model.config.axis_names.items()}
    if axis in numbers:
        return numbers[str(axis)]
    if str(axis).isdecimal() and int(axis) < count:
        return int(axis)
    names = f", or one of {some_of(numbers, 12)}" if numbers else ""
    raise LatentuneError(f"The model has no axis {axis!r}. Give a number from 0 to {count - 1}{names}.")


def with_axis_names(base: Model, names: Mapping[int | str, str]) -> Model:
    given = {axis_number(base, axis, base.config.latents): name.strip() for axis, name in names.items()}
    named = {number: name for number, name in sorted((base.config.axis_names | given).items()) if name}
    for name in named.values():
        if name.isdecimal() or list(named.values()).count(name) > 1:
            raise LatentuneError(
                f"{name!r} would stand for two axes. Give each a name of its own that is not a number."
            )
    model = deepcopy(base)
    model.configure(axis_names=named)
    return model
