"""Does the unlabelled data pay? When every class has a few labels, and when only a few classes have any."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from latentune.data import Dataset
from latentune.studies.omniglot import FEW_LABELS, SIZE, Omniglot
from latentune.studies.workspace import Result, Workspace, each, percentage, provenance
from latentune.vae.model import Model
from latentune.verbs.train import finetune, pretrain

EVERY_CLASS = {
    "ProtoNet, 10% of the labels": (FEW_LABELS, "protonet"),
    "GCN, 10% of the labels and the rest unlabelled": (FEW_LABELS, "gcn"),
    "ProtoNet, all labels": (1.0, "protonet"),
}
LABELLED_ALPHABETS = [("Greek",), ("Korean",), ("Latin",), ("Balinese", "Early_Aramaic", "Greek", "Korean", "Latin")]


def unlabelled(workspace: Workspace) -> Result:
    omniglot, budget = Omniglot(workspace), workspace.budget
    alphabets = FewAlphabets(omniglot)
    cases = [partial(_every_class, omniglot), *(partial(alphabets.rows, names) for names in LABELLED_ALPHABETS)]
    rows = [row for rows in each(lambda case: case(), cases) for row in rows]
    method = (
        "All share the encoder and the episode sampler. With every class labelled, the seed also draws the labels: "
        f"{omniglot.method(budget.long_steps, budget.long_seeds)} With a few alphabets labelled, the rest of "
        f"`omniglot:background` is unlabelled, and the GCN's minutes include its contrastive pretraining. "
        f"{provenance([alphabets.pretrained()], 1)}"
    )
    return Result("What the unlabelled data buys, 20-way 1-shot", rows, method)


def _every_class(omniglot: Omniglot) -> list[dict[str, Any]]:
    def row(name: str) -> dict[str, Any]:
        labels, method = EVERY_CLASS[name]
        tuned = partial(omniglot.tuned, "trainval", labels, method=method, steps=omniglot.budget.long_steps)
        models = each(tuned, range(omniglot.budget.long_seeds))
        accuracy = percentage(each(partial(omniglot.measure, split="test", ways=20), models))
        return {"Labelled": "every class", "Model": name, "Test characters": accuracy}

    return each(row, EVERY_CLASS)


@dataclass(frozen=True)
class FewAlphabets:
    omniglot: Omniglot

    def rows(self, alphabets: tuple[str, ...]) -> list[dict[str, Any]]:
        """A ProtoNet may overfit one alphabet in the GCN's time, so it also gets just the GCN's steps."""
        ours = self.tuned(alphabets)
        lengths = {"ProtoNet, the same steps": {"steps": ours.config.history[-1].results["steps"]}}
        if len(alphabets) == 1:
            lengths["ProtoNet, the same time"] = {"minutes": _minutes(ours)}
        baselines = each(lambda name: self._row(alphabets, name, self.protonet(alphabets, **lengths[name])), lengths)
        return [self._row(alphabets, "GCN, the rest unlabelled", ours), *baselines]

    def pretrained(self) -> Model:
        return self.omniglot.workspace.model(
            "views",
            lambda **settings: pretrain(self.omniglot.split("background"), size=SIZE, **settings),
            "omniglot:background",
            objective="views",
            augment="characters",
            steps=self.omniglot.budget.view_steps,
        )

    def tuned(self, alphabets: tuple[str, ...]) -> Model:
        base = self.pretrained()
        return self.omniglot.workspace.model(
            "gcn",
            lambda **settings: finetune(base, self._labelled(alphabets), **settings),
            (alphabets, base.fingerprint()),
            augment="characters",
            steps=self.omniglot.budget.view_steps,
        )

    def protonet(self, alphabets: tuple[str, ...], **length: Any) -> Model:
        return self.omniglot.workspace.model(
            "protonet",
            lambda **settings: finetune(None, self._labelled(alphabets), size=SIZE, **settings),
            alphabets,
            method="protonet",
            augment="characters",
            **length,
        )

    def _labelled(self, alphabets: tuple[str, ...]) -> Dataset:
        data = self.omniglot.split("background")
        is_kept = np.isin([name.partition("/")[0] for name in data.label_names], alphabets)
        return data.with_labels(np.where(is_kept, data.label_names, ""))

    def _row(self, alphabets: tuple[str, ...], name: str, model: Model) -> dict[str, Any]:
        measure = partial(self.omniglot.measure, model, ways=20)
        return {
            "Labelled": alphabets[0] if len(alphabets) == 1 else f"{len(alphabets)} alphabets",
            "Model": name,
            "Test characters": percentage([measure("test")]),
            "Within an alphabet": percentage([measure("evaluation", within_groups=True)]),
            "Steps": " + ".join(f"{step.results['steps']:,}" for step in model.config.history),
            "Minutes": f"{_minutes(model):.1f}",
        }


def _minutes(model: Model) -> float:
    return sum(step.results["seconds"] for step in model.config.history) / 60
