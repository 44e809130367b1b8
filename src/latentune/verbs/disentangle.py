"""`disentangle` and `changes`."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.options import (
    Aggregate,
    Architecture,
    Changed,
    Divergence,
    Estimator,
    SharingRule,
    check_at_least,
    check_choice,
)
from latentune.vae.fitting import Network
from latentune.vae.model import Model
from latentune.vae.pairs.disentangling import Disentangling, changes_within, disentangled
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.pairs.sharing import Sharing
from latentune.vae.training.settings import Training


def disentangle(
    model: Model | PathLike | None,
    data: Data,
    *,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: Changed | None = None,
    coin_flip: bool = False,
    known_k: bool = False,
    aggregate: Aggregate = "gvae",
    divergence: Divergence = "one-way",
    sharing: SharingRule = "hard",
    strength: float | Sequence[float] | None = None,
    sparsity: float | None = None,
    tries: int = 1,
    keep_axes: bool = False,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Model:
    """Learns axes that each follow one factor, from pairs of items that differ in a few (Ada-GVAE).

    Starts from scratch if `model` is None, and otherwise from a copy of it. Unless `keep_axes`, the latent heads
    are solved for anew from the pairs, at once or a fifth of the way in.
    The pairs come from `pairs` (a table or an array of two ids a row),
    from `sequence` (items at most `gap` apart), or else from the data's factors.
    `known_k` tells the model that `changed` factors differ. `strength` is β, and `sparsity=0` gives the
    paper's own loss. With several strengths or `tries`
    seeds, the run that best reconstructs held-out pairs is returned.
    `training` takes `steps`, `minutes`, `seed`, `device` and the other fields of `Training`.
    """
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip, known_k=known_k)
    plan = Disentangling(pairing, Sharing(aggregate, divergence, sharing), strength, sparsity, tries, keep_axes)
    network, run = Network(latents, size, arch, backbone), Training(**training)
    return disentangled(load_data(data), None if model is None else load_model(model), plan, network, run)


def changes(
    model: Model | PathLike,
    data: Data,
    *,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: Changed | None = None,
    coin_flip: bool = False,
    seed: int = 0,
    estimator: Estimator = "evidence",
) -> pd.DataFrame:
    """What differs within each pair: a table of ids `first` and `second`, the estimated `k`, and a column an axis.

    The pairs are made as for `disentangle`. From a factor grid, 10,000 are drawn. By `evidence`, an axis changed if
    its Bayes factor speaks against one value for both items. `threshold` is the paper's rule, which seldom finds
    more than one change.
    """
    check_choice("estimator", estimator, Estimator)
    check_at_least(0, seed=seed)
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    return changes_within(load_model(model), load_data(data), pairing, estimator, seed)
