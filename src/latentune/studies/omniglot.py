"""The Omniglot runs that the studies of chapters 3 and 4 share."""

from functools import cache
from typing import Any

import numpy as np

from latentune.io.loading import load_data
from latentune.studies.workspace import Workspace, each, provenance
from latentune.vae.model import Model
from latentune.verbs.measure import evaluate
from latentune.verbs.train import finetune, pretrain

SIZE = 28
FEW_LABELS = 0.1
#: The thesis has none of our additions.
THESIS_FORM = {"self_train": False, "hard_episodes": False, "views": 1}


class Omniglot:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.budget = workspace, workspace.budget
        self.split = cache(lambda split: load_data(f"omniglot:{split}"))
        self._used: list[Model] = []

    def pretrained(self) -> Model:
        """One VAE for every study. It sees the validation images, but no label and no test image."""
        return self.workspace.model(
            "vae",
            lambda **s: pretrain(self.split("trainval"), size=SIZE, **s),
            "omniglot",
            steps=self.budget.pretraining_steps,
        )

    def tuned(self, split: str, labels: float, seed: int = 0, **settings: Any) -> Model:
        """Fine-tuned on `split` with a fraction of its `labels`. The baselines start from scratch."""
        base = self.pretrained() if settings["method"] in ("gcn", "lrn") else None
        model = self.workspace.model(
            settings["method"],
            lambda **s: finetune(base, self.split(split).keep_labels(labels, seed), size=None if base else SIZE, **s),
            (split, labels, base and base.fingerprint()),
            augment="characters",
            seed=seed,
            **settings,
        )
        self._used.append(model)
        return model

    def measure(self, model: Model, split: str, **settings: Any) -> dict[str, Any]:
        settings["episodes"] = self.budget.episodes
        return self.workspace.measured(model, lambda **s: evaluate(model, self.split(split), **s), split, **settings)

    def best_C(self, **settings: Any) -> float:
        """Short trials on the training classes, judged on the validation classes at 20 ways."""

        def accuracy(C: float) -> float:
            trial = self.tuned("train", FEW_LABELS, C=C, steps=self.budget.trial_steps, **settings)
            return self.measure(trial, "val", ways=20)["accuracy"]

        return self.budget.trial_Cs[int(np.argmax(each(accuracy, self.budget.trial_Cs)))]

    def method(self, steps: int, seeds: int = 1) -> str:
        return (
            f"{self.budget.pretraining_steps:,} steps of pretraining and {steps:,} of fine-tuning, at 28 pixels with "
            f"`--augment characters`. Percent, with 95% intervals; {self.budget.episodes:,} episodes. "
            f"{provenance(self._used, seeds)}"
        )
