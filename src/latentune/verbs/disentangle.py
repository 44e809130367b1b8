"""`disentangle`."""

import math
from collections.abc import Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.errors import LatentuneError
from latentune.events import notice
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
from latentune.preprocessing.inputs import Inputs
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.pairs.adaptive import Adaptive, Penalties, Start
from latentune.vae.pairs.evaluation import changed_axes, judge_on_pairs
from latentune.vae.pairs.idle_axes import silence_idle_axes
from latentune.vae.pairs.pairing import Pairing, Pairs
from latentune.vae.pairs.sharing import Sharing
from latentune.vae.pairs.warm_start import refit_heads
from latentune.vae.training.hardware import seeded
from latentune.vae.training.settings import Training

BATCH_SIZE = 64
LATENTS = 10
STRENGTH = 1.0
# The reconstruction loss grows with an item's size, and a penalty that outweighs it switches every axis off.
SPARSITY_AN_INPUT = 0.0025
JITTER, CARRY_OVER = 1.2, 20  # times the sparsity
PENALTIES_FROM = 0.2  # of a new model's run
PAIRS_LISTED_FROM_A_GRID = 10_000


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
    rule, run = Sharing(aggregate, divergence, sharing), Training(**training)
    strengths = [float(each) for each in np.atleast_1d(STRENGTH if strength is None else strength)]
    check_at_least(1, tries=tries)
    check_at_least(0, sparsity=sparsity, strength=np.min(strengths) if strengths else np.nan)
    data, base = load_data(data), None if model is None else load_model(model)
    found = pairing.of(data, run.seed)
    training_pairs, held_out = (found if known_k else Pairs(found.positions)).split()
    if not len(held_out):
        notice("There are too few pairs to hold any out, so the run is judged on those it trains on.")
    run = run.or_else(steps=min(max(len(data), 2000), 6000), batch_size=BATCH_SIZE)
    candidates = list(product(strengths, range(run.seed, run.seed + tries)))
    settings = pairing.describe() | {"known_k": known_k, "aggregate": aggregate, "divergence": divergence}
    settings |= {"sharing": sharing} | ({"keep_axes": keep_axes} if base or keep_axes else {})
    network = Network(latents, size, arch, backbone)

    def trained(beta: float, run: Training) -> Model:
        with seeded(run.seed):
            fitting = Fitting(base, data, run, network, LATENTS, for_factors=True)
            model, inputs = fitting.model, fitting.inputs
            if base is not None:
                _ready_for_pairs(model, inputs, training_pairs, keep_axes)
            if training_pairs.changed is not None and training_pairs.changed.max() > model.config.latents:
                raise LatentuneError(
                    f"More factors change than the model's {model.config.latents} latents. Raise --latents."
                )
            # The norm of a change grows with the number of factors in it.
            factors = 1 if found.changed is None else float(found.changed.mean())
            shape = model.config.preprocessing.input_shape
            asked = SPARSITY_AN_INPUT * math.prod(shape) / factors if sparsity is None else float(sparsity)
            # A pixel's channels mostly repeat one another, so they do not earn a larger penalty.
            l1 = asked / shape[0] if sparsity is None and len(shape) == 3 else asked
            # In a sequence, small changes are the signal.
            penalties = Penalties(beta, l1, 0, CARRY_OVER * l1) if sequence else Penalties(beta, l1, JITTER * l1, 0)
            reshapes = l1 > 0 and not (keep_axes or sequence or model.config.origin)
            start = Start(drops_echoes=reshapes)
            if not (base or sequence):
                start = Start(PENALTIES_FROM, new_heads=reshapes, drops_echoes=reshapes)
            batch_size = run.batch_size or BATCH_SIZE
            method = Adaptive(model.vae, inputs, training_pairs, batch_size, penalties, rule, start)
            model.configure(divergence=divergence)
            chosen = settings | {"strength": beta, "sparsity": asked}
            fitting.run(method, "disentangle", chosen, found.positions, sparsity=l1)
            if not model.config.origin:
                silence_idle_axes(model.vae, inputs)
            judged = judge_on_pairs(model, data, held_out if len(held_out) else training_pairs.some(100), rule)
            model.add_results({"held_out_pairs": len(held_out), **judged})
        return model

    if len(candidates) == 1:
        return trained(strengths[0], run)
    models = []
    for number, (beta, seed) in enumerate(candidates, 1):
        notice(f"Run {number} of {len(candidates)}: strength {beta:g}, seed {seed}.")
        models.append(trained(beta, run.numbered(number, seed=seed)))
    return _best(models)


def _ready_for_pairs(model: Model, inputs: Inputs, pairs: Pairs, keep_axes: bool) -> None:
    model.require_decoder()
    model.make_plain()
    if not (keep_axes or model.config.origin):
        refit_heads(model.vae, inputs, pairs)


def _best(models: list[Model]) -> Model:
    steps = [model.config.history[-1] for model in models]
    losses = [step.results["held_out_reconstruction"] for step in steps]
    best = models[int(np.argmin(losses))]
    tried = [
        {"strength": step.settings["strength"], "seed": step.settings["seed"], "held_out_reconstruction": loss}
        for step, loss in zip(steps, losses, strict=True)
    ]
    best.add_results({"tried": tried})
    return best


@torch.no_grad()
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
    model, data = load_model(model), load_data(data)
    model.require_decoder()
    found = pairing.of(data, seed)
    found = found.some(PAIRS_LISTED_FROM_A_GRID) if pairing.by_factors else found
    sharing = Sharing(divergence=model.config.divergence)
    mask = changed_axes(model, data, found, sharing, estimator)
    first, second = data.ids[found.positions.T]
    axes = {f"axis_{axis}": column.astype(int) for axis, column in enumerate(mask.T)}
    return pd.DataFrame({"first": first, "second": second, "k": mask.sum(1), **axes})
