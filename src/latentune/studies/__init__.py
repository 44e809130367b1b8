"""The published experiments, as recipes."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from latentune import options
from latentune.data.loading import Data
from latentune.errors import LatentuneError
from latentune.files import PathLike, check_output
from latentune.report.figures import save_figure
from latentune.studies.budgets import BUDGETS
from latentune.studies.factor_figures import FIGURES, factor_figure
from latentune.studies.fewshot_tables import TABLES, fewshot_table
from latentune.studies.results import Result
from latentune.studies.trade_off import reconstructions, sweep
from latentune.studies.unlabelled import unlabelled
from latentune.studies.workspace import Workspace

ON_OMNIGLOT: dict[str, Callable[[Workspace], Result]] = {
    **{name: partial(fewshot_table, name) for name in TABLES},
    "figure-4-1": reconstructions,
    "c-sweep": sweep,
    "unlabelled": unlabelled,
}


def reproduce(
    name: options.Study,
    folder: PathLike = "runs",
    *,
    budget: options.Budget = "cpu",
    data: Data | None = None,
    seeds: int | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Runs a study, and writes its table (.md, .json) and any figure (.png) into `folder`.

    Runs that `folder` already holds are not repeated. `data` replaces dSprites in the figures of chapter 5,
    and `seeds` the budget's number of training seeds.
    """
    options.check_choice("name", name, options.Study)
    options.check_choice("budget", budget, options.Budget)
    options.check_at_least(1, seeds=seeds)
    if data is not None and name not in FIGURES:
        raise LatentuneError(f"{name} is on Omniglot. --data is for {', '.join(FIGURES)}.")
    check_output(folder, force=True, folder=True)
    allowed = replace(BUDGETS[budget], seeds=seeds, long_seeds=seeds, factor_seeds=seeds) if seeds else BUDGETS[budget]
    workspace = Workspace(Path(folder), allowed, device)
    if name in FIGURES:
        result = factor_figure(name, workspace, "dsprites" if data is None else data)
    else:
        result = ON_OMNIGLOT[name](workspace)
    stem = workspace.folder / f"{name}-{budget}"
    facts = {"name": name, "budget": budget, "rows": result.rows, "markdown": result.markdown()}
    if result.figure:
        facts["figure"] = f"{stem}.png"
        save_figure(result.figure, f"{stem}.png")
    workspace.write(Path(f"{stem}.md"), result.markdown())
    workspace.write(Path(f"{stem}.json"), json.dumps(facts, indent=1))
    return facts
