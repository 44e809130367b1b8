"""`disentangle`."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data.dataset import Dataset
from latentune.data.loading import Data, load_data
from latentune.data.pairs import Pairing, Pairs
from latentune.errors import LatentuneError
from latentune.evaluation.pairs import changed_axes, judge_on_pairs
from latentune.files import PathLike
from latentune.methods.pairs.adaptive import Adaptive
from latentune.methods.pairs.sharing import Sharing
from latentune.models.model import Model, load_model
from latentune.options import Aggregate, Architecture, Changed, Divergence, SharingRule, check_at_least
from latentune.progress import notice
from latentune.training.hardware import choose_device, seeded
from latentune.training.settings import Training
from latentune.workflows.fitting import continued, fit, new_model

BATCH_SIZE = 64
LATENTS = 10
STRENGTH = 4.0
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
    tries: int = 1,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    **training: Any,
) -> Model:
    """Learns axes that each follow one factor, from pairs of items that differ in a few (Ada-GVAE).

    Starts from a copy of `model`, or from scratch if that is None. The pairs come from `pairs` (a table or an
    array of two ids a row), from `sequence` (items at most `gap` apart), or else from the data's factors.
    `known_k` tells the model that `changed` factors differ. `strength` is β. With several strengths or `tries`
    seeds, the run that best reconstructs held-out pairs is returned.
    `training` takes `steps`, `minutes`, `seed`, `device` and the other fields of `Training`.
    """
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    rule, run = Sharing(aggregate, divergence, sharing), Training(**training)
    strengths = [float(each) for each in np.atleast_1d(STRENGTH if strength is None else strength)]
    check_at_least(1, tries=tries)
    check_at_least(0, strength=np.min(strengths) if strengths else np.nan)
    if not pairing.by_factors and known_k != bool(changed):
        raise LatentuneError("With --pairs or --sequence, --known-k and --changed K go together. Give both or neither.")
    data, base = load_data(data), None if model is None else load_model(model)
    found = pairing.of(data, run.seed)
    training_pairs, held_out = (found if known_k else Pairs(found.positions)).split()
    run = run.or_else(steps=min(max(len(data), 2000), 8000), batch_size=BATCH_SIZE)
    candidates = list(product(strengths, range(run.seed, run.seed + tries)))
    shape = {"latents": latents, "size": size, "arch": arch}
    settings = pairing.describe() | {"known_k": known_k, "aggregate": aggregate, "divergence": divergence}
    models = []
    for beta, seed in candidates:
        own = replace(run, seed=seed)
        if len(candidates) > 1:
            notice(f"Run {len(models) + 1} of {len(candidates)}: strength {beta:g}, seed {seed}.")
            own = replace(own, checkpoint=run.checkpoint and Path(f"{run.checkpoint}-{len(models) + 1}"))
        models.append(_train(base, data, training_pairs, rule, beta, own, shape, settings))
        with seeded(run.seed):
            models[-1].add_results(judge_on_pairs(models[-1], data, held_out, rule))
    return _best(models)


def _train(
    base: Model | None,
    data: Dataset,
    pairs: Pairs,
    rule: Sharing,
    strength: float,
    run: Training,
    shape: dict[str, Any],
    settings: dict[str, Any],
) -> Model:
    device = choose_device(run.device)
    with seeded(run.seed):
        if base is None:
            latents = LATENTS if shape["latents"] is None else shape["latents"]
            model, inputs = new_model(data, device, latents, shape["size"], shape["arch"], for_factors=True)
        else:
            model, inputs = continued(base, data, device, **shape)
        method = Adaptive(model, inputs, pairs, run.batch_size or BATCH_SIZE, strength, rule)
        fit(model, method, inputs, run, "disentangle", settings | {"sharing": rule.rule, "strength": strength})
    return model


def _best(models: list[Model]) -> Model:
    steps = [model.config.history[-1] for model in models]
    losses = [step.results["held_out_reconstruction"] for step in steps]
    best = models[int(np.argmin(losses))]
    if len(models) > 1:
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
) -> pd.DataFrame:
    """What differs within each pair: a table of ids `first` and `second`, the estimated `k`, and a column an axis.

    The pairs are made as for `disentangle`. From a factor grid, 10,000 are drawn.
    """
    check_at_least(0, seed=seed)
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip)
    model, data = load_model(model), load_data(data)
    model.require_decoder()
    found = pairing.of(data, seed)
    found = found.some(PAIRS_LISTED_FROM_A_GRID) if pairing.by_factors else found
    trained = [step.settings for step in model.config.history if step.verb == "disentangle"]
    mask = changed_axes(model, data, found, Sharing(divergence=trained[-1]["divergence"] if trained else "one-way"))
    first, second = data.ids[found.positions.T]
    axes = {f"axis_{axis}": column.astype(int) for axis, column in enumerate(mask.T)}
    return pd.DataFrame({"first": first, "second": second, "k": mask.sum(1), **axes})
