"""The published experiments, as recipes."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any

from latentune import options
from latentune.data import Dataset
from latentune.files import PathLike, as_path, check_output, write_text
from latentune.io.loading import Data, load_data
from latentune.messages import LatentuneError
from latentune.studies import weak_supervision
from latentune.studies.factor_figures import FIGURES, factor_figure
from latentune.studies.omniglot import TABLES, all_labels, fewshot_table, reconstructions, sweep
from latentune.studies.unlabelled import unlabelled
from latentune.studies.workspace import Budget, Result, Workspace, patiently
from latentune.ui.report.figures import save_figure

WITH_THEIR_OWN_DATA: dict[str, Callable[[Workspace], Result]] = {
    **{name: partial(fewshot_table, name) for name in TABLES},
    "figure-4-1": reconstructions,
    "c-sweep": sweep,
    "all-labels": all_labels,
    "unlabelled": unlabelled,
    "identifiability": weak_supervision.identifiability,
    "drift": weak_supervision.drift,
    "estimated-k": weak_supervision.estimated_k,
}
ON_A_FACTOR_GRID: dict[str, Callable[[Workspace, Dataset], Result]] = {
    **{name: partial(factor_figure, name) for name in FIGURES},
    "pairs": weak_supervision.against_unsupervised,
    "pair-lengths": weak_supervision.lengths,
    "changed-factors": weak_supervision.changed_factors,
    "downstream": weak_supervision.downstream,
    "warm-start": weak_supervision.warm_start,
}
OF_ONE_SEED = ("figure-4-1", "c-sweep")


@options.plain_numbers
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

    Args:
        name: The study, such as "table-3.1" or "pairs". `latentune reproduce --help` lists them.
        folder: Keeps the runs. Finished ones are not repeated, and processes that share it divide the rest.
        budget: "smoke" only checks that the study runs, "cpu" suits a few cores, and "gpu" is the longest.
        data: Data with ground-truth factors, in place of dSprites in the studies that use it.
        seeds: The number of training seeds, in place of the budget's.
        device: "auto", "cpu", "mps", "cuda" or "cuda:N".

    Example:
        >>> np.savez("grid.npz", x=np.eye(16).reshape(16, 4, 4), factors=np.argwhere(np.ones((4, 4))))
        >>> list(lt.reproduce("figure-5-2", budget="smoke", data="grid.npz")["rows"][0])
        ['Model', 'Strength', 'reconstruction', 'kl', 'elbo']
    """
    options.check_choice("name", name, options.Study)
    options.check_choice("budget", budget, options.Budget)
    options.check_at_least(1, seeds=seeds)
    if data is not None and name not in ON_A_FACTOR_GRID:
        raise LatentuneError(f"{name} has its own data. --data is for {', '.join(ON_A_FACTOR_GRID)}.")
    if name in OF_ONE_SEED and seeds != 1:
        options.refuse_unused(f"{name} trains each model once", seeds=seeds)
    check_output(folder, force=True, folder=True)
    workspace = Workspace(as_path(folder), device, Budget(budget, seeds))
    if name in ON_A_FACTOR_GRID:
        grid = load_data("dsprites" if data is None else data)
        if grid.factors is None:
            raise LatentuneError(f"{name} needs data with factors, and {grid.name} has none.")
        result = patiently(lambda: ON_A_FACTOR_GRID[name](workspace, grid))
    else:
        result = patiently(lambda: WITH_THEIR_OWN_DATA[name](workspace))
    stem = workspace.folder / f"{name}-{budget}"
    facts = {"name": name, "budget": budget, "rows": result.rows, "markdown": result.markdown()}
    if result.figure:
        facts["figure"] = f"{stem}.png"
        save_figure(result.figure, f"{stem}.png")
    write_text(f"{stem}.md", result.markdown() + "\n")
    write_text(f"{stem}.json", json.dumps(facts, indent=1) + "\n")
    return facts
