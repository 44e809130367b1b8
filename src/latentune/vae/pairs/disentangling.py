"""Training a model on pairs, and choosing among several runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from latentune.data import Dataset
from latentune.messages import LatentuneError, notice
from latentune.options import Aggregate, check_at_least, flag_of, refuse_unused
from latentune.vae.fitting import Fitting, Network
from latentune.vae.model import Model
from latentune.vae.own.code import OwnCode
from latentune.vae.own.objectives import OwnMethod, own_objective
from latentune.vae.pairs.adaptive import Adaptive, Sharing, learning_rate_for
from latentune.vae.pairs.batches import PairBatches
from latentune.vae.pairs.discovery import FEWEST_PAIRS, Discovery
from latentune.vae.pairs.inactive import silence_inactive_axes
from latentune.vae.pairs.judging import judge_on_pairs
from latentune.vae.pairs.pairing import Pairing, Pairs
from latentune.vae.pairs.sequences.discovery import SequenceDiscovery
from latentune.vae.training.checkpoint import STAGE, stored_identity
from latentune.vae.training.settings import Training, seeded

#: The paper's losses by name, and how each averages the dimensions that a pair shares.
PAPERS_LOSSES: dict[str, Aggregate] = {"ada-gvae": "gvae", "ada-ml-vae": "mlvae"}
BATCH_SIZE = 64
LATENTS = 10
MOST_IMPORTED_LATENTS = 64
STRENGTH = 1.0
FEWEST_STEPS, MOST_STEPS = 2000, 8000
#: Of several runs the best is chosen by the first, which only the default has, and then by the second.
HELD_OUT_LOSSES = ("held_out_matching", "held_out_reconstruction")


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

    @property
    def papers_settings(self) -> dict[str, bool]:
        """Whether each of the settings that only the paper's losses have was given."""
        return {
            "aggregate": self.sharing.aggregate != "gvae",
            "sharing": self.sharing.rule != "hard",
            "sparsity": self.sparsity is not None,
            "keep_axes": self.keep_axes,
        }

    def with_objective(self, objective: Any) -> "Disentangling":
        """One of the paper's losses, or the user's own."""
        if objective is None:
            return self
        if isinstance(objective, str) and objective in PAPERS_LOSSES:
            refuse_unused("--objective chooses the average", aggregate=self.papers_settings["aggregate"])
            return replace(self, objective=objective, sharing=replace(self.sharing, aggregate=PAPERS_LOSSES[objective]))
        refuse_unused("your own objective is the whole loss", **self.papers_settings)
        return replace(self, objective=own_objective(objective, tuple(PAPERS_LOSSES), self.strength))

    def settings(self, strength: float) -> dict[str, Any]:
        """For the history, and to know a checkpoint by."""
        sharing = {
            "aggregate": self.sharing.aggregate,
            "divergence": self.sharing.divergence,
            "sharing": self.sharing.rule,
        }
        optional = {"objective": self.objective, "sparsity": self.sparsity, "keep_axes": self.keep_axes or None}
        given = {name: value for name, value in optional.items() if value is not None}
        return self.pairing.describe() | {"known_k": self.pairing.known_k, "strength": strength} | sharing | given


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
    best = min(tried, key=lambda each: [each.get(name, 0) for name in HELD_OUT_LOSSES])
    model = models[tried.index(best)]
    model.add_results({"tried": tried})
    return model


class _Runs:
    """Training runs that share their start and their split of the pairs, so that they can be compared."""

    def __init__(self, data: Dataset, base: Model | None, plan: Disentangling, network: Network, pairs: Pairs) -> None:
        self.data, self.base, self.plan, self.network, self.pairs = data, base, plan, network, pairs
        self.training_pairs, self.held_out = (pairs if plan.pairing.known_k else Pairs(pairs.positions)).split()
        if not len(self.held_out):
            notice("There are too few pairs to hold any out, so the run is judged on those it trains on.")

    def trained(self, beta: float, run: Training) -> Model:
        resumed = stored_identity(run.checkpoint) if run.checkpoint and run.resume else {}
        with seeded(run.seed):
            batch_size = run.batch_size or BATCH_SIZE
            fitting = Fitting(self.base, self.data, replace(run, batch_size=batch_size), self.network, LATENTS, True)
            model = fitting.model
            self._prepare(model)
            batches = PairBatches(fitting.inputs, self.training_pairs, batch_size)
            if isinstance(self.plan.objective, OwnCode):
                self._on_own_loss(fitting, self.plan.objective, batches, beta, batch_size)
            elif self.plan.objective:
                self._adaptively(fitting, batches, beta)
            elif reason := self._why_no_factors(resumed):
                notice(f"This run uses the paper's loss alone, since {reason}.")
                self._adaptively(fitting, batches, beta)
            else:
                kind = SequenceDiscovery if self.plan.pairing.sequence else Discovery
                discovery = kind(fitting, run, self.training_pairs, self.held_out, resumed.get(STAGE))
                discovery.add_factors(self.plan.settings(beta), self.pairs.positions)
                last = discovery.decoding if model.groups else Adaptive
                self._adaptively(discovery.last_stage(batch_size), batches, beta, last)
                model.add_results(discovery.totals(model.config.history[-1].results))
        with seeded(run.seed):  # alike whether or not the last step ran in this process
            if not model.config.origin:
                silence_inactive_axes(model.vae, fitting.inputs)
            test_pairs = self.held_out if len(self.held_out) else self.training_pairs.some(100)
            judged = judge_on_pairs(model, self.data, test_pairs, self._sharing(model))
        model.add_results({"held_out_pairs": len(self.held_out), **judged})
        return model

    def _why_no_factors(self, resumed: dict[str, str]) -> str | None:
        """What keeps a run from the default's first stages, given the identity of any checkpoint that is `resumed`."""
        if given := [name for name, is_given in self.plan.papers_settings.items() if is_given]:
            return f"{flag_of(given[0])} is one of its settings"
        if len(self.held_out) < FEWEST_PAIRS // 10:
            return f"it takes {FEWEST_PAIRS} different pairs to find groups of axes"
        if self.base and self.base.config.origin and self.base.config.latents > MOST_IMPORTED_LATENTS:
            return f"an imported decoder of over {MOST_IMPORTED_LATENTS} latents cannot be retrained to read groups"
        return "its checkpoint was trained so" if resumed and STAGE not in resumed else None

    def _on_own_loss(self, fitting: Fitting, code: OwnCode, batches: PairBatches, beta: float, batch_size: int) -> None:
        vae, inputs, pairing = fitting.model.vae, fitting.inputs, self.plan.pairing
        strength = None if self.plan.strength is None else beta
        method = OwnMethod(code, vae, inputs, batch_size, strength, learning_rate_for(vae), batches)
        method.run(fitting, "disentangle", pairing.describe() | {"known_k": pairing.known_k}, self.pairs.positions)

    def _adaptively(self, fitting: Fitting, batches: PairBatches, beta: float, kind: type[Adaptive] = Adaptive) -> None:
        method = kind(fitting.model.vae, batches, self._sharing(fitting.model), beta, self.plan.sparsity or 0)
        fitting.run(method, "disentangle", self.plan.settings(beta), self.pairs.positions)

    def _sharing(self, model: Model) -> Sharing:
        return replace(self.plan.sharing, fixed=sum(len(group.axes) for group in model.groups))

    def _prepare(self, model: Model) -> None:
        if self.base:
            model.require_decoder()
            model.make_plain()
        changed, latents = self.training_pairs.changed, model.config.latents
        if changed is not None and changed.max() > latents:
            raise LatentuneError(f"More factors change than the model's {latents} latents. Raise --latents.")
        model.configure(divergence=self.plan.sharing.divergence, reads_sequences=self.plan.pairing.sequence)
