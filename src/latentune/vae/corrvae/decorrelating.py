"""CorrVAE: whitening the latent space of a trained model, and then perhaps rotating it."""

from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import torch

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.events import notice
from latentune.files import PathLike, as_path
from latentune.io.readers.annotations import read_factor_labels
from latentune.options import Rotation
from latentune.vae.axes import mention_lost_names
from latentune.vae.corrvae.latent_map import LatentMap
from latentune.vae.corrvae.moments import Moments
from latentune.vae.corrvae.rotations import label_rotation, pair_rotation, posterior_rotation
from latentune.vae.model import Model
from latentune.vae.pairs.evaluation import pair_posteriors
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.training import ranks

FACTOR_LABELS = 100
FEWEST_FACTOR_LABELS = 3
PAIRS_FOR_A_ROTATION = 2000


def decorrelated(
    base: Model, data: Dataset, rotate: Rotation, factors: PathLike | None, pairing: Pairing, seed: int
) -> Model:
    model = deepcopy(base)
    model.require_decoder()
    settings: dict[str, object] = {"rotate": rotate}
    # The labels or pairs come first, so that a mistake in them is reported before the slow encoding.
    if rotate == "labels":
        positions, known = _factor_labels(data, factors, seed)
        known = _usable(known, model.config.latents)
        settings |= {"axes": list(known), "labelled": len(positions)}
    elif rotate == "pairs":
        found = pairing.of(data, seed).some(PAIRS_FOR_A_ROTATION)
        settings |= pairing.describe()
    moments = _moments(model, data)
    matrix = moments.whitening()
    spread = matrix @ moments.covariance_of_means @ matrix.T
    if rotate == "posterior":
        matrix = posterior_rotation(spread) @ matrix
    elif rotate == "labels":
        means = (model.posteriors(data.subset(positions)).mean.double() - moments.centre) @ matrix.T
        matrix = label_rotation(means, [torch.from_numpy(values) for values in known.values()], spread) @ matrix
    elif rotate == "pairs":
        first, second = pair_posteriors(model, data, found).mean.double()
        matrix = pair_rotation((first - second) @ matrix.T, spread) @ matrix
    mention_lost_names(model)
    model.configure(axis_names={})
    model.latent_map = LatentMap(matrix.contiguous(), moments.centre)
    model.record("decorrelate", data, settings=settings, results={"kl_gain": moments.kl_gain()})
    return model


def _moments(model: Model, data: Dataset) -> Moments:
    """Each rank encodes its own share of the items."""
    if not 1 < ranks.count() <= len(data):
        return Moments.of(model.encode_in_chunks(data, model.vae.encoder))
    share = data.subset(np.array_split(np.arange(len(data)), ranks.count())[ranks.own()])
    return Moments.of(model.encode_in_chunks(share, model.vae.encoder)).over_ranks()


def _factor_labels(data: Dataset, table: PathLike | None, seed: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    if table is not None:
        return read_factor_labels(as_path(table), data)
    if data.factors is None:
        raise LatentuneError(
            f"--rotate labels needs factors, and {data.name} has none. Give --factors FILE, a table with `id` and "
            "a column for each factor."
        )
    positions = np.random.default_rng(seed).choice(len(data), min(FACTOR_LABELS, len(data)), replace=False)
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
