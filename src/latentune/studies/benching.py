"""A user's method beside ours and the paper's, on the same pairs, seeds and budget.

It calls only the public verbs, so `default` is whatever `disentangle` does by default.
"""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune import options
from latentune.data import Dataset
from latentune.files import PathLike, as_path, check_output, write_text
from latentune.io.loading import Data, load_data
from latentune.io.writers.tables import write_table
from latentune.messages import LatentuneError, counted, each_notice_once, notice
from latentune.metrics.evaluation.generative import squared_error
from latentune.metrics.table import parse_metrics, split_rows
from latentune.preprocessing import fit_preprocessing
from latentune.preprocessing.inputs import Inputs
from latentune.studies.entrants import Entrant, entrants_of
from latentune.studies.tables import HEADINGS, Row, as_latex, as_markdown, summary_of
from latentune.studies.workspace import RunFolder, each, patiently, provenance
from latentune.vae.fitting import TRAINING_VERSION, Network, TrainingDivergedError
from latentune.vae.model import Model
from latentune.vae.pairs.pairing import Pairing
from latentune.vae.training.settings import Training, choose_device
from latentune.verbs.measure import evaluate
from latentune.verbs.train import disentangle
from latentune.version import __version__

STEPS = 6000
#: Every model is scored on the items that this seed draws.
SCORING_SEED = 0
RECORD = "bench.json"
TABLES = CSV, MARKDOWN, LATEX, RUNS = ("bench.csv", "bench.md", "bench.tex", "bench-runs.csv")


@options.plain_numbers
def bench(
    data: Data,
    methods: Any = (),
    folder: PathLike = "bench",
    *,
    baselines: bool = True,
    seeds: int = 3,
    steps: int | None = None,
    minutes: float | None = None,
    metrics: Sequence[str] | str | None = None,
    pairs: Any = None,
    sequence: bool = False,
    gap: int | None = None,
    changed: options.Changed | None = None,
    coin_flip: bool = False,
    known_k: bool = False,
    encoder: Any = None,
    latents: int | None = None,
    size: int | None = None,
    arch: options.Architecture | None = None,
    backbone: str | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    schedule: options.Schedule = "anneal",
    precision: options.Precision = "auto",
    device: str = "auto",
) -> dict[str, Any]:
    """Trains and scores several ways to disentangle, and writes their table as CSV, Markdown and LaTeX.

    It gives the table's `rows`, the single `runs`, the `markdown`, and the `files` that it wrote.

    Args:
        data: Items with ground-truth factors.
        methods: One, a list, or a dictionary by the rows' names. Each is your objective or encoder, as `disentangle`
            takes them; "default", "ada-gvae" or "ada-ml-vae"; a name with a strength, as in "ada-gvae@4"; or a
            dictionary of `disentangle`'s arguments.
        folder: Keeps the runs and the tables. A run is repeated only if its code, data or settings have changed.
        baselines: Add the default and the paper's two losses.
        seeds: How many runs each method gets.
        steps, minutes: The budget of each run, which ends at whichever comes first. By default 6,000 steps.
        metrics: As for `score`. By default all are computed, and the paper's six are shown.
        pairs, sequence, gap, changed, coin_flip, known_k: As for `disentangle`, for every method.
        encoder, latents, size, arch, backbone: As for `pretrain`, for every method.
        batch_size, learning_rate, schedule, precision, device: The same.

    Example:
        >>> factors = np.indices((40, 40)).reshape(2, -1).T
        >>> np.savez("grid.npz", x=factors * 1.0, factors=factors)
        >>> result = lt.bench("grid.npz", "ada-gvae@4", baselines=False, seeds=2, steps=2, metrics="mig")
        >>> [(run["method"], run["seed"]) for run in result["runs"]]
        [('ada-gvae@4', 0), ('ada-gvae@4', 1)]
    """
    options.check_at_least(1, seeds=seeds)
    pairing = Pairing(pairs=pairs, sequence=sequence, gap=gap, changed=changed, coin_flip=coin_flip, known_k=known_k)
    network = Network(latents, size, arch, backbone)
    budget: dict[str, Any] = {"steps": STEPS if steps is None and minutes is None else steps, "minutes": minutes}
    training: dict[str, Any] = {"batch_size": batch_size, "learning_rate": learning_rate, "schedule": schedule}
    training |= budget | {"precision": precision}
    Training(**training)  # to refuse a bad setting before any work
    names = parse_metrics(metrics)
    runs = RunFolder(as_path(folder), str(choose_device(device)))
    earlier = _record_in(runs.folder)
    entrants = entrants_of(methods, baselines, options.chosen(network) | training | {"encoder": encoder})
    grid = load_data(data)
    if grid.factors is None:
        raise LatentuneError(
            f"`bench` scores against ground-truth factors, and {grid.name} has none. Give a named set such as "
            "dsprites, or an .npz with `factors`."
        )
    with each_notice_once():
        contest = _Contest(runs, grid, pairing, _origin_of(grid, pairing, network), names)
        _record(runs.folder, earlier, contest.origin, entrants)
        # Seed by seed, so that every method has been tried before any is repeated.
        turns = list(product(range(seeds), entrants))
        results = patiently(lambda: each(lambda turn: contest.run(*turn), turns))
    by_method = [[row for row, _ in results[place :: len(entrants)]] for place in range(len(entrants))]
    caption = _caption(grid, pairing, budget, seeds) + provenance((model for _, model in results), seeds)
    return _written(runs.folder, by_method, names is None, f"Disentangling {Path(grid.name).name}", caption)


@dataclass(frozen=True)
class _Contest:
    """What all the runs share. `origin` tells it from other data, pairs and releases."""

    runs: RunFolder
    data: Dataset
    pairing: Pairing
    origin: dict[str, Any]
    metrics: list[str] | None

    def run(self, seed: int, entrant: Entrant) -> tuple[Row, Model]:
        def train(checkpoint: Path, resume: bool, device: str, **_: Any) -> Model:
            settings = vars(self.pairing) | entrant.settings
            try:
                return disentangle(
                    None, self.data, seed=seed, checkpoint=checkpoint, resume=resume, device=device, **settings
                )
            except TrainingDivergedError as error:  # leaving it out would flatter its method
                notice(f"{entrant.name}, seed {seed}: {error} Its last good weights are scored.")
                return error.model

        origin = (self.origin, entrant.described())
        path = self.runs.trained(entrant.folder_name, train, origin, {"seed": seed}, entrant.name)
        model = self.runs.opened(path, entrant.settings.get("encoder"))
        scores = self.runs.measured(model, partial(self._scores, model), origin, metrics=self.metrics)
        history = [step.results for step in model.config.history]
        spent = {key: sum(results.get(key, 0) for results in history) for key in ("steps", "seconds")}
        facts = {"diverged": any("diverged" in results for results in history), "model": str(path)}
        return {"method": entrant.name, "seed": seed} | scores | spent | facts, model

    def _scores(self, model: Model, metrics: list[str] | None) -> dict[str, float]:
        scores = evaluate(model, self.data, task="factors", metrics=metrics, seed=SCORING_SEED)
        tested = self.data.subset(np.sort(split_rows(len(self.data), SCORING_SEED)[1]))
        nats = evaluate(model, tested, task="generative", seed=SCORING_SEED)["reconstruction"]
        return scores | {"reconstruction": nats, "squared_error": squared_error(model, tested)}


def _origin_of(data: Dataset, pairing: Pairing, network: Network) -> dict[str, Any]:
    """By content, so that a file may be moved, and may not be changed."""
    items = Inputs(data, fit_preprocessing(data, None, network.backbone), torch.device("cpu")).digest()
    known = hashlib.sha256(items.encode() + np.asarray(data.factors, float).tobytes())
    drawn = hashlib.sha256(pairing.of(data, 0).positions.tobytes())
    return {
        "data": known.hexdigest()[:16],
        "pairs": pairing.describe() | {"known_k": pairing.known_k, "drawn": drawn.hexdigest()[:16]},
        "latentune": [__version__, TRAINING_VERSION],
    }


def _record_in(folder: Path) -> dict[str, Any]:
    """What each method was last run with. A bench replaces its own tables, and nobody else's files."""
    check_output(folder, force=True, folder=True)
    with suppress(OSError, ValueError, LookupError, TypeError):
        return dict(json.loads((folder / RECORD).read_bytes())["latentune_bench"])
    for name in (RECORD, *TABLES):
        if (folder / name).exists():
            raise LatentuneError(f"{folder / name} is not from a bench, and would be replaced. Choose another folder.")
    return {}


def _record(folder: Path, earlier: dict[str, Any], origin: dict[str, Any], entrants: list[Entrant]) -> None:
    now = {entrant.name: origin | entrant.described() for entrant in entrants}
    for name, facts in now.items():
        before = earlier.get(name, facts)
        if changes := [key for key in facts | before if facts.get(key) != before.get(key)]:
            notice(f"{name}: the last bench had other {', '.join(changes)}, so its runs are not used.")
    write_text(folder / RECORD, json.dumps({"latentune_bench": earlier | now}, indent=1) + "\n")


def _caption(data: Dataset, pairing: Pairing, budget: dict[str, Any], seeds: int) -> str:
    limits = " or ".join(f"{value:,} {unit}" for unit, value in budget.items() if value)
    train, test = split_rows(len(data), SCORING_SEED)
    return (
        f"{'Means over seeds, with 95% intervals' if seeds > 1 else 'One seed, so there are no intervals'}. Each run "
        f"had {limits}, on {_pairs_in_words(pairing)}. All were scored on the same {len(train):,} training and "
        f"{len(test):,} test items. Reconstruction is in nats an item, and the squared error is summed over an item; "
        "for both, lower is better. "
    )


def _pairs_in_words(pairing: Pairing) -> str:
    told = ", with k known" * pairing.known_k
    if pairing.sequence:
        return f"pairs at most {counted(pairing.describe()['gap'], 'step')} apart in a sequence{told}"
    if not pairing.by_factors:
        return f"the given pairs{told}"
    changed = "a random number of factors" if pairing.changed == "random" else counted(pairing.changed or 1, "factor")
    return f"pairs with {'either one or ' * pairing.coin_flip}{changed} drawn again{told}"


def _written(folder: Path, by_method: list[list[Row]], only_papers: bool, title: str, caption: str) -> dict[str, Any]:
    rows, runs = list(map(summary_of, by_method)), [run for own in by_method for run in own]
    measured = [key for key in rows[0] if f"{key}_ci95" in rows[0]]
    keys = [key for key in HEADINGS if key in measured] if only_papers else measured
    markdown = as_markdown(rows, keys, title, caption)
    write_table(pd.DataFrame(rows), folder / CSV, force=True)
    write_table(pd.DataFrame(runs), folder / RUNS, force=True)
    write_text(folder / MARKDOWN, markdown + "\n")
    write_text(folder / LATEX, as_latex(rows, keys, title, caption) + "\n")
    return {"rows": rows, "runs": runs, "markdown": markdown, "files": [str(folder / name) for name in TABLES]}
