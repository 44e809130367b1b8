"""N-way K-shot accuracy over random episodes."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from latentune.data.dataset import Dataset
from latentune.data.sampling.episodes import Classes
from latentune.distributions import Gaussian
from latentune.errors import LatentuneError
from latentune.events import in_chunks
from latentune.metrics.evaluation.intervals import mean_and_interval
from latentune.vae.fewshot.prototypes import Prototypes
from latentune.vae.networks.head import ComparisonHead

QUERIES_A_CLASS = 5
EPISODES_AT_ONCE = 20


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
