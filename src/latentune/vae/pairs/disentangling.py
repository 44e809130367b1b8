"""Training a model on pairs, judging it by held-out pairs with no labels, and listing what changes within each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.data import Dataset
from latentune.distributions import Gaussian
from latentune.messages import LatentuneError, in_chunks, notice
from latentune.options import Aggregate, Estimator, check_at_least, refuse_unused
from latentune.preprocessing.inputs import Inputs, as_floats
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.own.code import OwnCode
from latentune.vae.own.objectives import OwnMethod, own_objective
from latentune.vae.pairs.adaptive import Adaptive, Penalties, Sharing, Start, evidently_changed, learning_rate_for
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.pairs.pairing import Pairing, Pairs
from latentune.vae.pairs.refitting import check_refittable, refit_heads, silence_inactive_axes
from latentune.vae.training.settings import Training, seeded

#: The paper's losses by name, and how each averages the dimensions that a pair shares.
PAPERS_LOSSES: dict[str, Aggregate] = {"ada-gvae": "gvae", "ada-ml-vae": "mlvae"}
BATCH_SIZE = 64
LATENTS = 10
STRENGTH = 1.0
# The reconstruction loss grows with an item's size, and a penalty that outweighs it switches every axis off.
SPARSITY_AN_INPUT = 0.0025
JITTER, CARRY_OVER = 1.2, 20  # times the sparsity
PENALTIES_FROM = 0.2  # of a new model's run
PAIRS_LISTED_FROM_A_GRID = 10_000
#: An axis is called changing if it changes at least this often, relative to the one that changes most.
OFTEN = 0.5
#: Correcting an axis's rate of change for the changes that go undetected may at most double it.
LEAST_SEEN = 0.5


@dataclass(frozen=True)
class Disentangling:
    """The choices of `disentangle`, under the same names."""

    pairing: Pairing
    sharing: Sharing
    strength: float | Sequence[float] | None
    sparsity: float | None
    tries: int
    keep_axes: bool
    objective: str | OwnCode | None = None

    def __post_init__(self) -> None:
        check_at_least(1, tries=self.tries)
        check_at_least(0, sparsity=self.sparsity, strength=np.min(self.strengths) if self.strengths else np.nan)

    @property
    def strengths(self) -> list[float]:
        return [float(each) for each in np.atleast_1d(STRENGTH if self.strength is None else self.strength)]

    def with_objective(self, objective: Any) -> "Disentangling":
        """One of the paper's losses or the user's own, with none of the default's penalties or new axes."""
        if objective is None:
            return self
        others = {"sparsity": self.sparsity, "keep_axes": self.keep_axes, "aggregate": self.sharing.aggregate != "gvae"}
        refuse_unused("--objective chooses the whole loss", **others)
        bare = replace(self, sparsity=0, keep_axes=True)
        if isinstance(objective, str) and objective in PAPERS_LOSSES:
            return replace(bare, objective=objective, sharing=replace(self.sharing, aggregate=PAPERS_LOSSES[objective]))
        refuse_unused("your own objective decides what a pair shares", sharing=self.sharing.rule != "hard")
        return replace(bare, objective=own_objective(objective, tuple(PAPERS_LOSSES), self.strength))


def disentangled(data: Dataset, base: Model | None, plan: Disentangling, network: Network, run: Training) -> Model:
    """Of one run for each strength and seed, the model that best reconstructs the held-out pairs."""
    runs = _Runs(data, base, plan, network, plan.pairing.of(data, run.seed))
    run = run.or_else(steps=min(max(len(data), 2000), 6000), batch_size=BATCH_SIZE)
    candidates = list(product(plan.strengths, range(run.seed, run.seed + plan.tries)))
    if len(candidates) == 1:
        return runs.trained(plan.strengths[0], run)[0]
    models, tried = [], list[dict[str, Any]]()
    for number, (beta, seed) in enumerate(candidates, 1):
        strength = "" if plan.strength is None else f"strength {beta:g}, "
        notice(f"Run {number} of {len(candidates)}: {strength}seed {seed}.")
        model, loss = runs.trained(beta, run.numbered(number, seed=seed))
        models.append(model)
        used = model.config.history[-1].settings.get("strength")
        tried.append({"strength": used, "seed": seed, "held_out_reconstruction": loss})
    best = models[int(np.argmin([each["held_out_reconstruction"] for each in tried]))]
    best.add_results({"tried": tried})
    return best


class _Runs:
    """Training runs that share their start and their split of the pairs, so that they can be compared."""

    def __init__(self, data: Dataset, base: Model | None, plan: Disentangling, network: Network, pairs: Pairs) -> None:
        self.data, self.base, self.plan, self.network, self.pairs = data, base, plan, network, pairs
        self.training_pairs, self.held_out = (pairs if plan.pairing.known_k else Pairs(pairs.positions)).split()
        if not len(self.held_out):
            notice("There are too few pairs to hold any out, so the run is judged on those it trains on.")

    def trained(self, beta: float, run: Training) -> tuple[Model, float]:
        """A model, and its reconstruction loss on the held-out pairs."""
        with seeded(run.seed):
            fitting = Fitting(self.base, self.data, run, self.network, LATENTS, for_factors=True)
            model, inputs = fitting.model, fitting.inputs
            self._prepare(model, inputs)
            if isinstance(self.plan.objective, OwnCode):
                self._on_own_loss(fitting, self.plan.objective, beta, run.batch_size or BATCH_SIZE)
            else:
                self._adaptively(fitting, beta, run.batch_size or BATCH_SIZE)
            if not model.config.origin:
                silence_inactive_axes(model.vae, inputs)
            test_pairs = self.held_out if len(self.held_out) else self.training_pairs.some(100)
            judged = judge_on_pairs(model, self.data, test_pairs, self.plan.sharing)
        model.add_results({"held_out_pairs": len(self.held_out), **judged})
        return model, judged["held_out_reconstruction"]

    def _on_own_loss(self, fitting: Fitting, code: OwnCode, beta: float, batch_size: int) -> None:
        vae, inputs, pairing = fitting.model.vae, fitting.inputs, self.plan.pairing
        strength = None if self.plan.strength is None else beta
        batches = PairBatches(inputs, self.training_pairs, batch_size)
        method = OwnMethod(code, vae, inputs, batch_size, strength, learning_rate_for(vae), batches)
        method.run(fitting, "disentangle", pairing.describe() | {"known_k": pairing.known_k}, self.pairs.positions)

    def _adaptively(self, fitting: Fitting, beta: float, batch_size: int) -> None:
        sparsity, l1 = self._sparsity(fitting.model.config.preprocessing.input_shape)
        method = self._method(fitting.model, fitting.inputs, beta, l1, batch_size)
        settings = self._settings() | {"strength": beta, "sparsity": sparsity}
        fitting.run(method, "disentangle", settings, self.pairs.positions, sparsity=l1)

    def _prepare(self, model: Model, inputs: Inputs) -> None:
        if model.config.encoder and not self.plan.keep_axes:
            check_refittable(model.vae)
        if self.base:
            model.require_decoder()
            model.make_plain()
            if not (self.plan.keep_axes or model.config.origin):
                refit_heads(model.vae, inputs, self.training_pairs)
        changed, latents = self.training_pairs.changed, model.config.latents
        if changed is not None and changed.max() > latents:
            raise LatentuneError(f"More factors change than the model's {latents} latents. Raise --latents.")
        model.configure(divergence=self.plan.sharing.divergence)

    def _sparsity(self, shape: tuple[int, ...]) -> tuple[float, float]:
        """The setting that identifies a checkpoint, and the weight of the L1 penalty that follows from it."""
        if self.plan.sparsity is not None:
            return float(self.plan.sparsity), float(self.plan.sparsity)
        # The norm of a change grows with the number of factors in it.
        factors = 1 if self.pairs.changed is None else float(self.pairs.changed.mean())
        sparsity = SPARSITY_AN_INPUT * math.prod(shape) / factors
        # A pixel's channels mostly repeat one another, so they do not earn a larger penalty.
        return sparsity, sparsity / shape[0] if len(shape) == 3 else sparsity

    def _method(self, model: Model, inputs: Inputs, beta: float, l1: float, batch_size: int) -> Adaptive:
        sequence = self.plan.pairing.sequence
        # In a sequence, small changes are the signal.
        penalties = Penalties(beta, l1, 0, CARRY_OVER * l1) if sequence else Penalties(beta, l1, JITTER * l1, 0)
        reshapes = l1 > 0 and not (self.plan.keep_axes or sequence or model.config.origin)
        start = Start(drops_redundant=reshapes)
        if not (self.base or sequence):
            start = Start(PENALTIES_FROM, new_heads=reshapes, drops_redundant=reshapes)
        return Adaptive(model.vae, inputs, self.training_pairs, batch_size, penalties, self.plan.sharing, start)

    def _settings(self) -> dict[str, Any]:
        pairing, sharing, keep_axes = self.plan.pairing, self.plan.sharing, self.plan.keep_axes
        settings = pairing.describe() | {"known_k": pairing.known_k, "aggregate": sharing.aggregate}
        settings |= {"divergence": sharing.divergence, "sharing": sharing.rule}
        settings |= {"objective": self.plan.objective} if self.plan.objective else {}
        return settings | ({"keep_axes": keep_axes} if self.base or keep_axes else {})


@torch.no_grad()
def changes_within(model: Model, data: Dataset, pairing: Pairing, estimator: Estimator, seed: int) -> pd.DataFrame:
    """As `changes` gives it."""
    model.require_decoder()
    found = pairing.of(data, seed)
    found = found.some(PAIRS_LISTED_FROM_A_GRID) if pairing.by_factors else found
    posteriors = pair_posteriors(model, data, found)
    if model.latent_map:  # so that the axes are those that `embed` gives
        posteriors = model.latent_map.marginals(posteriors)
    sharing = Sharing(divergence=model.config.divergence)
    mask = (evidently_changed(posteriors) if estimator == "evidence" else ~sharing.shared(posteriors)).numpy()
    first, second = data.ids[found.positions.T]
    axes = {f"axis_{axis}": column.astype(int) for axis, column in enumerate(mask.T)}
    return pd.DataFrame({"first": first, "second": second, "k": mask.sum(1), **axes})


def pair_posteriors(model: Model, data: Dataset, pairs: Pairs) -> Gaussian:
    """Before any latent map, with each item encoded once: (2, P, d)."""
    items, places = np.unique(pairs.positions.T, return_inverse=True)
    return model.posteriors(data.subset(items))[torch.from_numpy(places.reshape(2, -1))]


def _mean_k(pairs: Gaussian) -> float:
    """How many axes change in `pairs` (2, P, d). Random pairs show what share of changes is too small to detect."""
    order = torch.randperm(pairs.shape[1], generator=torch.Generator().manual_seed(0))
    shuffled = pairs.map(lambda t: torch.stack([t[0], t[1, order]]))
    seen = evidently_changed(shuffled).double().mean(0).clamp(min=LEAST_SEEN)
    rates = evidently_changed(pairs).double().mean(0)
    return (rates / seen).clamp(max=1).sum().item()


@torch.no_grad()
def judge_on_pairs(model: Model, data: Dataset, pairs: Pairs, sharing: Sharing) -> dict[str, Any]:
    """The reconstruction loss is in nats an item, after sharing: it is low only if what is shared really is."""
    posteriors = pair_posteriors(model, data, pairs)
    k = None if pairs.changed is None else torch.from_numpy(pairs.changed)
    z, positions = sharing(posteriors, k).sample().flatten(0, 1), pairs.positions.T.ravel()
    order, total = np.argsort(positions), 0.0  # a video is quick to read only forwards
    for chunk in in_chunks(len(order), 128, "Judging"):
        items = as_floats(model.preprocessing.prepare(data, positions[order[chunk]]).to(model.device))
        total += model.vae.reconstruction_loss(z[order[chunk]].to(model.device), items).sum().item()
    rates = (~sharing.shared(posteriors)).double().mean(0)
    return {
        "held_out_reconstruction": round(total / len(order), 3),
        "estimated_k": round(_mean_k(posteriors), 3),
        "threshold_k": round(rates.sum().item(), 3),
        "change_rates": rates.round(decimals=3).tolist(),
        "changing_axes": ((rates >= OFTEN * rates.max()) & (rates > 0)).nonzero()[:, 0].tolist(),
    }
