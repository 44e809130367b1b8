"""The tasks that score a model on random draws of a few labelled examples: N-way K-shot accuracy, and retrieval."""

from typing import Any

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from latentune.data import Dataset
from latentune.data.sampling import Classes
from latentune.distributions import Gaussian
from latentune.messages import LatentuneError, in_chunks
from latentune.options import Task
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.model import Model
from latentune.vae.networks import ComparisonHead

QUERIES_A_CLASS = 5
EPISODES_AT_ONCE = 20
SEARCHES_AT_ONCE = 16


def episode_scores(
    model: Model, data: Dataset, task: Task, ways: int, shots: int | None, count: int, within_groups: bool, refine: bool
) -> dict[str, Any]:
    if not data.classes:
        other = "" if data.factors is None else ", or --task factors to score against its known factors"
        raise LatentuneError(f"--task {task} needs labelled classes, and {data.name} has none. Give --labels{other}.")
    data = data.subset(data.labelled)
    if task == "fewshot":
        episodes = draw_episodes(data, ways, shots or 1, count, within_groups)
        return fewshot_accuracy(model.comparer, model.compared(data), episodes, shots or 1, refine)
    examples = draw_examples(data, shots or 3, count)
    return retrieval_precision(model.comparer, model.compared(data), torch.tensor(data.labels), examples)


def draw_episodes(data: Dataset, ways: int, shots: int, episodes: int, within_groups: bool) -> Tensor:
    """Positions (episodes, ways, shots + queries). Classes too small to spare a query are left out.

    `within_groups` draws each episode from classes that share a parent folder, such as an alphabet.
    """
    classes = Classes(torch.tensor(data.labels), len(data.classes))
    groups: dict[str, list[int]] = {}
    for label in (classes.sizes > shots).nonzero()[:, 0].tolist():
        groups.setdefault(data.classes[label].rpartition("/")[0] if within_groups else "", []).append(label)
    pools = [torch.tensor(group) for group in groups.values() if len(group) >= ways]
    if not pools:
        raise LatentuneError(
            f"A {ways}-way {shots}-shot episode needs {ways} classes with at least {shots + 1} labelled items "
            f"each{' in one group' * within_groups}, but {data.name} has "
            f"{max(map(len, groups.values()), default=0)}. Lower --ways or --shots, or label more."
        )
    in_turn = (pools[episode % len(pools)] for episode in range(episodes))
    chosen = torch.cat([pool[torch.randperm(len(pool))[:ways]] for pool in in_turn])
    size = min(shots + QUERIES_A_CLASS, int(classes.sizes[torch.cat(pools)].min()))
    return classes.draw(chosen, size).view(episodes, ways, size)


@torch.no_grad()
def fewshot_accuracy(
    head: ComparisonHead, posteriors: Gaussian, episodes: Tensor, shots: int, refine: bool
) -> dict[str, Any]:
    """The accuracy of `head` on `posteriors` (N, d), over `episodes` from `draw_episodes`."""
    count, ways, size = episodes.shape
    truth = torch.arange(ways).repeat_interleave(size - shots)
    accuracies = []
    for chunk in in_chunks(count, 1 if refine else EPISODES_AT_ONCE, "Episodes"):
        sets = posteriors[episodes[chunk, :, :shots]]
        queries = posteriors[episodes[chunk, :, shots:].flatten(1)]
        if refine:
            support = sets.map(lambda t: t.flatten(0, 2))
            prototypes = Prototypes.of(head, support, np.arange(ways).repeat(shots))
            scores = prototypes.refined(head, queries[0]).probabilities(head, queries[0])[None]
        else:
            scores = head(queries, sets)
        accuracies.append((scores.argmax(-1).cpu() == truth).double().mean(1))
    accuracy, ci95 = mean_and_interval(torch.cat(accuracies).numpy())
    return {"accuracy": accuracy, "ci95": ci95, "ways": ways, "shots": shots, "episodes": count}


def draw_examples(data: Dataset, shots: int, episodes: int) -> torch.Tensor:
    """Positions (episodes, shots), each row from one class."""
    classes = Classes(torch.tensor(data.labels), len(data.classes))
    large_enough = (classes.sizes > shots).nonzero()[:, 0]
    if len(data.classes) < 2 or not len(large_enough):
        raise LatentuneError(
            f"Retrieval needs 2 classes, and one with at least {shots + 1} labelled items, which {data.name} "
            "does not have. Lower --shots, or label more."
        )
    return classes.draw(large_enough[torch.randint(len(large_enough), (episodes,))], shots)


@torch.no_grad()
def retrieval_precision(
    head: ComparisonHead, posteriors: Gaussian, labels: torch.Tensor, examples: torch.Tensor
) -> dict[str, Any]:
    """Ranks `posteriors` (N, d), with `labels` (N,), by each row of `examples`, which are left out.

    `r_precision` is the share of hits in the top R, where R items are there to be found.
    """
    episodes, shots = examples.shape
    ranks = torch.arange(1, len(labels) - shots + 1)
    average_precisions, r_precisions = [], []
    for chunk in in_chunks(episodes, SEARCHES_AT_ONCE, "Searches"):
        scores = head(posteriors, posteriors[examples[chunk]]).T.cpu().scatter(1, examples[chunk], -torch.inf)
        hits = (labels[scores.argsort(descending=True)[:, :-shots]] == labels[examples[chunk, :1]]).double()
        findable = hits.sum(1)
        average_precisions.append((hits.cumsum(1) / ranks * hits).sum(1) / findable)
        r_precisions.append((hits * (ranks <= findable[:, None])).sum(1) / findable)
    mean, ci95 = mean_and_interval(torch.cat(average_precisions).numpy())
    r_precision, r_ci95 = mean_and_interval(torch.cat(r_precisions).numpy())
    return {
        "map": mean,
        "ci95": ci95,
        "r_precision": r_precision,
        "r_precision_ci95": r_ci95,
        "shots": shots,
        "episodes": episodes,
    }


def mean_and_interval(fractions: np.ndarray) -> tuple[float, float]:
    """The mean of (n,) independent values from 0 to 1, and half the width of its 95% interval."""
    count = len(fractions)
    half_width = stdtrit(count - 1, 0.975) * fractions.std(ddof=1) / np.sqrt(count) if count > 1 else 1.0
    return float(fractions.mean()), float(half_width)
