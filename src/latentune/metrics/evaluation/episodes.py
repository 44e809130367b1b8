"""The tasks that score a model on random draws of a few labelled examples."""

from typing import Any

import torch

from latentune.data.dataset import Dataset
from latentune.errors import LatentuneError
from latentune.metrics.evaluation.fewshot import draw_episodes, fewshot_accuracy
from latentune.metrics.evaluation.retrieval import draw_examples, retrieval_precision
from latentune.options import Task
from latentune.vae.model import Model


def episode_scores(
    model: Model, data: Dataset, task: Task, ways: int, shots: int | None, count: int, within_groups: bool, refine: bool
) -> dict[str, Any]:
    if not data.classes:
        raise LatentuneError(f"--task {task} needs labelled classes, and {data.name} has none. Give --labels.")
    data = data.subset(data.labelled)
    if task == "fewshot":
        episodes = draw_episodes(data, ways, shots or 1, count, within_groups)
        return fewshot_accuracy(model.head, model.compared(data), episodes, shots or 1, refine)
    examples = draw_examples(data, shots or 3, count)
    return retrieval_precision(model.head, model.compared(data), torch.tensor(data.labels), examples)
