"""The verbs that score a model, or codes from any model."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from latentune.data import Dataset
from latentune.data.codes import refuse_codes
from latentune.data.labels import refuse_measurements
from latentune.files import PathLike, as_path
from latentune.io.loading import Data, load_for
from latentune.io.readers.arrays import open_arrays
from latentune.labelling.model_with_head import load_vae, trained_on
from latentune.messages import LatentuneError, counted, notice, some_of
from latentune.metrics.evaluation.episodes import episode_scores
from latentune.metrics.evaluation.generative import elbo
from latentune.options import Representation, Task, check_at_least, check_choice, flag_of, plain_numbers, refuse_unused
from latentune.vae.embedding import Embedding, is_embedding_file
from latentune.vae.model import Model
from latentune.vae.training.settings import seeded

TASKS_OF: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("ways", "refine", "within_groups"), ("fewshot",)),
    **dict.fromkeys(("metrics", "representation"), ("factors",)),
    **dict.fromkeys(("shots", "episodes"), ("fewshot", "retrieval")),
    "steps": ("downstream",),
}
WAYS, EPISODES = 5, 1000
SCORED_KEYS = ("codes_train", "factors_train", "codes_test", "factors_test")


@plain_numbers
def evaluate(
    model: Model | PathLike | Sequence[Model | PathLike] | Mapping[str, Model | PathLike],
    data: Data,
    *,
    task: Task = "fewshot",
    ways: int = WAYS,
    shots: int | None = None,
    episodes: int = EPISODES,
    within_groups: bool = False,
    refine: bool = False,
    metrics: Sequence[str] | str | None = None,
    representation: Representation = "mean",
    steps: int | None = None,
    seed: int = 0,
) -> Any:
    """Scores a model on one task, and gives a dictionary. Several are scored on the same draws, and give a data frame.

    - `fewshot`: `accuracy` and `ci95`.
    - `retrieval`: `map` and `r_precision`.
    - `generative`: `elbo`, `reconstruction` and `kl`, in nats an item.
    - `factors`: the metrics of `latentune.metrics`.
    - `downstream`: predicting the factors from few rows and under a shift, unfairness, and abstract reasoning.

    Args:
        model: One model; or a list of them, or a dictionary by name, for a row each.
        data, task: The held-out items to score on, and one of the tasks above.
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
    given: dict[str, Any] = {"metrics": metrics, "representation": representation != "mean", "steps": steps}
    given |= {"refine": refine, "within_groups": within_groups, "shots": shots}
    given |= {"ways": ways != WAYS, "episodes": episodes != EPISODES}
    for name, value in given.items():
        if value and task not in TASKS_OF[name]:
            raise LatentuneError(f"{flag_of(name)} is for --task {' or '.join(TASKS_OF[name])}, not {task}.")
    is_several = isinstance(model, list | tuple | Mapping)
    names, models = _named(model if is_several else [model])
    data = load_for(models[0], data)
    if data.classes and not any("/" in name for name in data.classes):
        refuse_unused(f"the classes of {data.name} have no parent folders", within_groups=within_groups)
    if task in ("factors", "downstream"):
        from latentune.metrics.evaluation import factors  # scikit-learn takes a second to import
    if task in ("fewshot", "retrieval"):
        refuse_codes(data, f"--task {task}")
        refuse_measurements(data, f"--task {task}")
        data = _without_seen_labels(models, data)

    def scores_of(one: Model) -> dict[str, Any]:
        with seeded(seed):
            if task == "factors":
                return factors.factor_scores(one, data, metrics, representation, seed)
            if task == "downstream":
                return factors.downstream_scores(one, data, steps, seed)
            if task == "generative":
                return elbo(one, data)
            return episode_scores(one, data, task, ways, shots, episodes, within_groups, refine)

    if not is_several:
        return scores_of(models[0])
    rows = []
    for name, one in zip(names, models, strict=True):
        try:
            rows.append({"model": name} | scores_of(one))
        except LatentuneError as error:
            raise LatentuneError(f"Cannot score {name}: {error}") from error
    return pd.DataFrame(rows)


def _named(given: Any) -> tuple[list[str], list[Model]]:
    """In a list, a folder is named by its path, and a model in memory by its place."""
    if not given:
        raise LatentuneError("There is no model to score. Give at least one.")
    if isinstance(given, Mapping):
        return list(map(str, given)), list(map(load_vae, given.values()))
    names = [f"model {place}" if isinstance(each, Model) else str(each) for place, each in enumerate(given, 1)]
    return names, list(map(load_vae, given))


def _without_seen_labels(models: list[Model], data: Dataset) -> Dataset:
    """Those that any of the models saw, so that all get the same episodes.

    Episodes read only the networks, so the labels of a head beside them do no harm.
    """
    if not data.classes:
        return data
    examples = data.subset(data.labelled)
    is_seen = np.any([trained_on(model.alone(), examples) for model in models], 0)
    which = "the model" if len(models) == 1 else "one model or another"
    if is_seen.all():
        raise LatentuneError(
            f"{which.capitalize()} was fine-tuned on every label of {data.name}, so there are none to score it on. "
            "Give items that it has not seen labelled."
        )
    if is_seen.any():
        notice(f"Leaving out {counted(int(is_seen.sum()), 'label')} that {which} was fine-tuned on.")
    return examples.subset(~is_seen)


@plain_numbers
def score(
    codes: Embedding | PathLike,
    *,
    metrics: Sequence[str] | str | None = None,
    representation: Representation = "mean",
    seed: int = 0,
) -> dict[str, float]:
    """Disentanglement metrics of codes from any model.

    Args:
        codes: What `embed` gave, or an .npz with `codes_train` (N, d), `factors_train` (N, K), `codes_test` and
            `factors_test`.
        metrics: Names from `latentune.metrics`. By default, all that the data allow.
        representation: Score each posterior's `mean`, or a `sample` of it.
        seed: Of the random draws.

    Example:
        >>> factors = np.indices((10, 10, 10)).reshape(3, -1).T
        >>> np.savez("codes.npz", codes_train=factors * 0.5, factors_train=factors)
        >>> round(lt.score("codes.npz", metrics="mig")["mig"], 2)
        1.0
    """
    from latentune.metrics.evaluation.factors import embedding_scores
    from latentune.metrics.table import compute, parse_metrics

    check_at_least(0, seed=seed)
    if isinstance(codes, Embedding):
        return embedding_scores(codes, metrics, representation, seed)
    if is_embedding_file(codes):
        return embedding_scores(Embedding.load(codes), metrics, representation, seed)
    layout = f"Give the .npz that `latentune embed` wrote, or one with the keys {', '.join(SCORED_KEYS)}."
    if as_path(codes).suffix.lower() != ".npz" or not as_path(codes).is_file():
        raise LatentuneError(f"There is no .npz file {codes}. {layout}")
    if representation != "mean":
        raise LatentuneError(f"{codes} holds codes, not posteriors, so there is nothing to sample from.")
    with open_arrays(as_path(codes)) as stored:
        present = tuple(key for key in SCORED_KEYS if key in stored)
        if present not in (SCORED_KEYS[:1], SCORED_KEYS[:2], SCORED_KEYS):
            raise LatentuneError(f"{codes} has the keys {some_of(stored)}. {layout}")
        arrays = [stored[key] for key in present]
    return compute(arrays, parse_metrics(metrics))
