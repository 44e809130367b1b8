"""`evaluate`."""

from collections.abc import Sequence
from typing import Any

from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.io.loading import Data, load_data
from latentune.labelling.loading import load_model
from latentune.metrics.evaluation.episodes import episode_scores
from latentune.metrics.evaluation.generative import elbo
from latentune.options import Representation, Task, check_at_least, check_choice
from latentune.vae.model import Model
from latentune.vae.training.hardware import seeded

TASKS_OF: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("--refine", "--within-groups"), ("fewshot",)),
    **dict.fromkeys(("--metrics", "--representation"), ("factors",)),
    "--shots": ("fewshot", "retrieval"),
    "--steps": ("downstream",),
}


def evaluate(
    model: Model | PathLike,
    data: Data,
    *,
    task: Task = "fewshot",
    ways: int = 5,
    shots: int | None = None,
    episodes: int = 1000,
    within_groups: bool = False,
    refine: bool = False,
    metrics: Sequence[str] | str | None = None,
    representation: Representation = "mean",
    steps: int | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Scores `model` on `data`.

    - `fewshot`: `accuracy` and `ci95`, from 1 shot by default. `within_groups` draws an episode's classes
      from one parent folder, and `refine` lets its queries help one another.
    - `retrieval`: `map` and `r_precision`, from 3 shots by default.
    - `generative`: `elbo`, `reconstruction` and `kl`, in nats an item.
    - `factors`: the `metrics` of `latentune.metrics`, on posterior means or samples.
    - `downstream`: predicting the factors from few rows and under a shift, unfairness, and abstract reasoning,
      whose network trains for `steps`.
    """
    check_choice("task", task, Task)
    check_at_least(2, ways=ways)
    check_at_least(1, shots=shots, episodes=episodes, steps=steps)
    given: dict[str, Any] = {"--metrics": metrics, "--representation": representation != "mean", "--steps": steps}
    given |= {"--refine": refine, "--within-groups": within_groups, "--shots": shots}
    for flag, value in given.items():
        if value and task not in TASKS_OF[flag]:
            raise LatentuneError(f"{flag} is for --task {' or '.join(TASKS_OF[flag])}, not {task}.")
    model, data = load_model(model), load_data(data)
    if task == "factors":
        from latentune.metrics.evaluation.factors import factor_scores  # scikit-learn takes a second to import

        return factor_scores(model, data, metrics, representation, seed)
    with seeded(seed):
        if task == "downstream":
            from latentune.metrics.evaluation.downstream import downstream_scores

            return downstream_scores(model, data, steps, seed)
        if task == "generative":
            return elbo(model, data)
        return episode_scores(model, data, task, ways, shots, episodes, within_groups, refine)
