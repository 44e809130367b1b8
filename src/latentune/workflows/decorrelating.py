"""`decorrelate`."""

from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path

import numpy as np
import torch

from latentune.data.dataset import Dataset
from latentune.data.factors import read_factor_labels
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.methods.corrvae import Moments
from latentune.methods.rotations import label_rotation, posterior_rotation
from latentune.models.latent_map import LatentMap
from latentune.models.model import Model, load_model
from latentune.options import Rotation, check_at_least, check_choice
from latentune.progress import notice

FACTOR_LABELS = 100
FEWEST_FACTOR_LABELS = 3


def decorrelate(
    model: Model | PathLike,
    data: Data,
    *,
    rotate: Rotation = "none",
    factors: PathLike | None = None,
    labelled: int | None = None,
    seed: int = 0,
) -> Model:
    """A copy of `model` whose aggregate posterior on `data` has mean 0 and covariance I (CorrVAE).

    `rotate="posterior"` decorrelates the means too. `rotate="labels"` makes the first axes follow the factors
    in the table `factors` (`id` and a column a factor), or else the data's own factors on `labelled` random
    items (100 by default). Reconstructions, predictions and searches do not change.
    """
    check_choice("rotate", rotate, Rotation)
    check_at_least(FEWEST_FACTOR_LABELS, labelled=labelled)
    check_at_least(0, seed=seed)
    if rotate != "labels" and (factors is not None or labelled):
        raise LatentuneError("--factors and --labelled are for --rotate labels. Add that, or leave them out.")
    model, data = deepcopy(load_model(model)), load_data(data)
    model.require_decoder()
    settings: dict[str, object] = {"rotate": rotate}
    if rotate == "labels":
        positions, known = _factor_labels(data, factors, labelled or FACTOR_LABELS, seed)
        known = _usable(known, model.config.latents)
        settings |= {"axes": list(known), "labelled": len(positions)}
    moments = Moments.of(model.encode_in_chunks(data))
    matrix = moments.whitening()
    spread = matrix @ moments.covariance_of_means @ matrix.T
    if rotate == "posterior":
        matrix = posterior_rotation(spread) @ matrix
    elif rotate == "labels":
        means = (model.posteriors(data.subset(positions)).mean.double() - moments.centre) @ matrix.T
        matrix = label_rotation(means, [torch.from_numpy(values) for values in known.values()], spread) @ matrix
    model.latent_map = LatentMap(matrix.contiguous(), moments.centre)
    model.record("decorrelate", data, settings=settings, results={"kl_gain": moments.kl_gain()})
    return model


def _factor_labels(
    data: Dataset, table: PathLike | None, count: int, seed: int
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    if table is not None:
        return read_factor_labels(Path(table), data)
    if data.factors is None:
        raise LatentuneError(
            f"--rotate labels needs factors, and {data.name} has none. Give --factors FILE, a table with `id` and "
            "a column for each factor."
        )
    positions = np.random.default_rng(seed).choice(len(data), min(count, len(data)), replace=False)
    notice(f"Using the data's own factors on {len(positions)} random items.")
    columns = data.factors[positions].astype(float).T[..., None]
    return positions, dict(zip(data.factor_names, columns, strict=True))


def _usable(factors: Mapping[str, np.ndarray], latents: int) -> dict[str, np.ndarray]:
    usable = {}
    for name, values in factors.items():
        given = values[np.isfinite(values[:, 0])]
        if len(given) >= FEWEST_FACTOR_LABELS and np.ptp(given, axis=0).any():
            usable[name] = values
        else:
            notice(f"Leaving out the factor '{name}': it is constant, or known for too few items.")
    if not usable:
        raise LatentuneError(f"No factor varies over {FEWEST_FACTOR_LABELS} or more items. Label more of them.")
    if len(usable) > latents:
        raise LatentuneError(f"There are {len(usable)} factors but only {latents} latent axes. Give fewer factors.")
    return usable
