"""Training a model on pairs, judging it by held-out pairs with no labels, and listing what changes within each."""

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
from latentune.options import Aggregate, Estimator, check_at_least, flag_of, refuse_unused
from latentune.preprocessing.inputs import as_floats
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.own.code import OwnCode
from latentune.vae.own.objectives import OwnMethod, own_objective
from latentune.vae.pairs.adaptive import Adaptive, Sharing, evidently_changed, learning_rate_for
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.pairs.discovery import Discovery
from latentune.vae.pairs.inactive import silence_inactive_axes
from latentune.vae.pairs.pairing import Pairing, Pairs
from latentune.vae.training.checkpoint import STAGE, stored_identity
from latentune.vae.training.settings import Training, seeded

#: The paper's losses by name, and how each averages the dimensions that a pair shares.
PAPERS_LOSSES: dict[str, Aggregate] = {"ada-gvae": "gvae", "ada-ml-vae": "mlvae"}
BATCH_SIZE = 64
LATENTS = 10
STRENGTH = 1.0
FEWEST_STEPS, MOST_STEPS = 2000, 8000
#: Of several runs the best is chosen by the first, which only the default has, and then by the second.
HELD_OUT_LOSSES = ("held_out_matching", "held_out_reconstruction")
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
        """One of the paper's losses or the user's own. A setting that only the paper's losses have chooses those."""
        others = {
            "sparsity": self.sparsity is not None,
            "keep_axes": self.keep_axes,
            "aggregate": self.sharing.aggregate != "gvae",
        }
        if objective is None:
            given = [flag_of(name) for name, is_given in (others | {"sharing": self.sharing.rule != "hard"}).items() if is_given]
            if not given:
                return self
            objective = next(name for name, each in PAPERS_LOSSES.items() if each == self.sharing.aggregate)
            notice(f"{given[0]} is a setting of the paper's loss, so this trains {objective} and not the default.")
            return replace(self, objective=objective)
        if isinstance(objective, str) and objective in PAPERS_LOSSES:
            refuse_unused("--objective chooses the average", aggregate=others["aggregate"])
            return replace(self, objective=objective, sharing=replace(self.sharing, aggregate=PAPERS_LOSSES[objective]))
        refuse_unused("--objective chooses the whole loss", **others)
        refuse_unused("your own objective decides what a pair shares", sharing=self.sharing.rule != "hard")
        return replace(self, objective=own_objective(objective, tuple(PAPERS_LOSSES), self.strength))


def disentangled(data: Dataset, base: Model | None, plan: Disentangling, network: Network, run: Training) -> Model:
    """Of one run for each strength and seed, the model that does best on the held-out pairs."""
    runs = _Runs(data, base, plan, network, plan.pairing.of(data, run.seed))
    if not (run.steps or run.minutes):
        run = replace(run, steps=min(max(len(data), FEWEST_STEPS), MOST_STEPS))
    candidates = list(product(plan.strengths, range(run.seed, run.seed + plan.tries)))
    if len(candidates) == 1:
        return runs.trained(plan.strengths[0], run)
    models, tried = [], list[dict[str, Any]]()
    for number, (beta, seed) in enumerate(candidates, 1):
        strength = "" if plan.strength is None else f"strength {beta:g}, "
        notice(f"Run {number} of {len(candidates)}: {strength}seed {seed}.")
        models.append(runs.trained(beta, run.numbered(number, seed=seed)))
        step = models[-1].config.history[-1]
        losses = {name: step.results[name] for name in HELD_OUT_LOSSES if name in step.results}
        tried.append({"strength": step.settings.get("strength"), "seed": seed, **losses})
    best = models[min(range(len(tried)), key=lambda number: [tried[number].get(name, 0) for name in HELD_OUT_LOSSES])]
    best.add_results({"tried": tried})
    return best


class _Runs:
    """Training runs that share their start and their split of the pairs, so that they can be compared."""

    def __init__(self, data: Dataset, base: Model | None, plan: Disentangling, network: Network, pairs: Pairs) -> None:
        self.data, self.base, self.plan, self.network, self.pairs = data, base, plan, network, pairs
        self.training_pairs, self.held_out = (pairs if plan.pairing.known_k else Pairs(pairs.positions)).split()
        if not len(self.held_out):
            notice("There are too few pairs to hold any out, so the run is judged on those it trains on.")

    def trained(self, beta: float, run: Training) -> Model:
        with seeded(run.seed):
            fitting = Fitting(self.base, self.data, run.or_else(1, BATCH_SIZE), self.network, LATENTS, for_factors=True)
            model, inputs = fitting.model, fitting.inputs
            self._prepare(model)
            batches = PairBatches(inputs, self.training_pairs, run.batch_size or BATCH_SIZE)
            resumed = stored_identity(run.checkpoint) if run.checkpoint and run.resume else {}
            if isinstance(self.plan.objective, OwnCode):
                self._on_own_loss(fitting, self.plan.objective, batches, beta, run.batch_size or BATCH_SIZE)
            elif self.plan.objective:
                self._adaptively(fitting, batches, beta)
            else:
                discovery = Discovery(fitting, run, self.training_pairs, self.held_out, resumed.get(STAGE))
                last = discovery.add_factors(self._settings(beta), self.pairs.positions)
                self._adaptively(last, batches, beta)
                results, progress = model.config.history[-1].results, discovery.progress
                model.add_results({"steps": results["steps"] + progress.steps, "seconds": round(results["seconds"] + progress.seconds, 2), "held_out_matching": progress.held_out_matching})
            if not model.config.origin:
                silence_inactive_axes(model.vae, inputs)
            test_pairs = self.held_out if len(self.held_out) else self.training_pairs.some(100)
            judged = judge_on_pairs(model, self.data, test_pairs, self._sharing(model))
        model.add_results({"held_out_pairs": len(self.held_out), **judged})
        return model

    def _on_own_loss(self, fitting: Fitting, code: OwnCode, batches: PairBatches, beta: float, batch_size: int) -> None:
        vae, inputs, pairing = fitting.model.vae, fitting.inputs, self.plan.pairing
        strength = None if self.plan.strength is None else beta
        method = OwnMethod(code, vae, inputs, batch_size, strength, learning_rate_for(vae), batches)
        method.run(fitting, "disentangle", pairing.describe() | {"known_k": pairing.known_k}, self.pairs.positions)

    def _adaptively(self, fitting: Fitting, batches: PairBatches, beta: float) -> None:
        method = Adaptive(fitting.model.vae, batches, self._sharing(fitting.model), beta, self.plan.sparsity or 0)
        fitting.run(method, "disentangle", self._settings(beta), self.pairs.positions)

    def _sharing(self, model: Model) -> Sharing:
        return replace(self.plan.sharing, fixed=sum(len(group.axes) for group in model.config.groups))

    def _prepare(self, model: Model) -> None:
        if self.base:
            model.require_decoder()
            model.make_plain()
        changed, latents = self.training_pairs.changed, model.config.latents
        if changed is not None and changed.max() > latents:
            raise LatentuneError(f"More factors change than the model's {latents} latents. Raise --latents.")
        model.configure(divergence=self.plan.sharing.divergence)

    def _settings(self, beta: float) -> dict[str, Any]:
        pairing, sharing = self.plan.pairing, self.plan.sharing
        settings = pairing.describe() | {"known_k": pairing.known_k, "aggregate": sharing.aggregate}
        settings |= {"divergence": sharing.divergence, "sharing": sharing.rule, "strength": beta}
        return settings | ({"objective": self.plan.objective, "sparsity": self.plan.sparsity or 0.0} if self.plan.objective else {})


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
