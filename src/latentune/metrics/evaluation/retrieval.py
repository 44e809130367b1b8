"""How well a few examples of a class find the rest of it."""

from typing import Any

import torch

from latentune.data.dataset import Dataset
from latentune.data.sampling.episodes import Classes
from latentune.distributions import Gaussian
from latentune.errors import LatentuneError
from latentune.events import in_chunks
from latentune.metrics.evaluation.intervals import mean_and_interval
from latentune.vae.networks.head import ComparisonHead

SEARCHES_AT_ONCE = 16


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
