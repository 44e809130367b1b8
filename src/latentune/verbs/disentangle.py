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
    """Learns axes that each follow one factor, from pairs of items that differ in a few factors (Ada-GVAE).

    Args:
        model: A VAE to start from, or None.
        data: The items. Without `pairs` or `sequence`, they are paired by their known factors.
        pairs: A table or an array with two ids a row.
        sequence, gap: Pair the frames or rows that are at most `gap` steps apart, by default 8.
        changed: How many factors differ in a pair, or "random". By default 1 when pairing by factors.
        coin_flip: Change either one factor or `changed` of them, at random, as disentanglement_lib does.
        known_k: Tell the model how many factors changed.
        aggregate: How the shared dimensions of a pair are averaged: as in GVAE or ML-VAE.
        divergence: The KL divergence that finds which dimensions changed.
        sharing: `hard` makes the shared dimensions equal, and `soft` lets them drift a little.
        strength, tries: β or several, and how many seeds to try. The best run on held-out pairs is returned.
        sparsity: The weight of the penalties on changes. 0 gives the paper's own loss.
        keep_axes: Train on from the present axes. By default new ones are first solved for from the pairs.
        latents, size, arch, backbone, training: As for `pretrain`.

    Example:
        >>> walk = np.random.default_rng(0).normal(size=(50, 6)).cumsum(0)
        >>> lt.disentangle(None, walk, sequence=True, latents=3, steps=2).embed(walk).mean.shape
        (50, 3)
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

    Args:
        model, data: A VAE, usually from `disentangle`, and the items.
        pairs, sequence, gap, changed, coin_flip, seed: As for `disentangle`. From a factor grid, 10,000 are drawn.
        estimator: By `evidence`, an axis changed if its Bayes factor speaks against one value for both items.
            `threshold` is the paper's rule, which seldom finds more than one change.

    Example:
        >>> list(lt.changes(lt.pretrain("digits", latents=2, steps=2), "digits", pairs=[[0, 10], [1, 11]]))
        ['first', 'second', 'k', 'axis_0', 'axis_1']
    """
    check_choice("estimator", estimator, Estimator)
    check_at_least(0, seed=seed)
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    return changes_within(load_model(model), load_data(data), pairing, estimator, seed)
