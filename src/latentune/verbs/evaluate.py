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
    """Scores a model on one task.

    - `fewshot`: `accuracy` and `ci95`.
    - `retrieval`: `map` and `r_precision`.
    - `generative`: `elbo`, `reconstruction` and `kl`, in nats an item.
    - `factors`: the metrics of `latentune.metrics`.
    - `downstream`: predicting the factors from few rows and under a shift, unfairness, and abstract reasoning.

    Args:
        model, data, task: The model, the held-out items to score it on, and one of the tasks above.
        ways, shots: The classes in an episode, and the examples of each: by default 1, or 3 for retrieval.
        episodes: How many episodes or searches to average over.
        within_groups: Draw an episode's classes from one parent folder.
        refine: Move the prototypes towards an episode's queries, as `classify` does.
        metrics, representation, seed: As for `score`.
        steps: How long the network for abstract reasoning trains. By default 2,000.

    Example:
        >>> 0 <= lt.evaluate(lt.pretrain("digits", steps=2), "digits", episodes=20)["accuracy"] <= 1
        True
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
