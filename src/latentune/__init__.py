"""Train a VAE once, then adapt it: to label from a few examples, to search, and to give readable axes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latentune.errors import LatentuneError
from latentune.version import __version__

if TYPE_CHECKING:
    from latentune import distributions, metrics
    from latentune.data.dataset import Dataset
    from latentune.distributions.kernel import bayes_factor_kernel
    from latentune.estimators import FewShotClassifier, LatentTransformer
    from latentune.events import Notice, Progress, listening
    from latentune.io.loading import load_data
    from latentune.labelling.label_errors import label_error_scores
    from latentune.labelling.labeller import Labeller
    from latentune.labelling.loading import load_model
    from latentune.labelling.novelty import novelty_scores
    from latentune.labelling.selection import select_to_label
    from latentune.studies import reproduce
    from latentune.ui.report.report import Report
    from latentune.vae.embedding import Embedding
    from latentune.vae.fitting import TrainingDivergedError
    from latentune.vae.model import Model
    from latentune.verbs.adapt import adapt
    from latentune.verbs.axes import axes, name_axes
    from latentune.verbs.classify import classify
    from latentune.verbs.decorrelate import decorrelate
    from latentune.verbs.disentangle import changes, disentangle
    from latentune.verbs.evaluate import evaluate
    from latentune.verbs.export import export
    from latentune.verbs.finetune import finetune
    from latentune.verbs.generate import generate
    from latentune.verbs.label import Labelling, audit, label, suggest
    from latentune.verbs.pretrain import pretrain
    from latentune.verbs.report import report
    from latentune.verbs.score import score
    from latentune.verbs.search import search

# Each is imported on first use, so that `latentune --help` does not wait for torch.
_HOMES = {
    "Dataset": "data.dataset",
    "Embedding": "vae.embedding",
    "FewShotClassifier": "estimators",
    "Labeller": "labelling.labeller",
    "Labelling": "verbs.label",
    "LatentTransformer": "estimators",
    "Model": "vae.model",
    "Notice": "events",
    "Progress": "events",
    "Report": "ui.report.report",
    "TrainingDivergedError": "vae.fitting",
    "adapt": "verbs.adapt",
    "audit": "verbs.label",
    "axes": "verbs.axes",
    "bayes_factor_kernel": "distributions.kernel",
    "changes": "verbs.disentangle",
    "classify": "verbs.classify",
    "decorrelate": "verbs.decorrelate",
    "disentangle": "verbs.disentangle",
    "evaluate": "verbs.evaluate",
    "export": "verbs.export",
    "finetune": "verbs.finetune",
    "generate": "verbs.generate",
    "label": "verbs.label",
    "label_error_scores": "labelling.label_errors",
    "listening": "events",
    "load_data": "io.loading",
    "load_model": "labelling.loading",
    "name_axes": "verbs.axes",
    "novelty_scores": "labelling.novelty",
    "pretrain": "verbs.pretrain",
    "report": "verbs.report",
    "reproduce": "studies",
    "score": "verbs.score",
    "search": "verbs.search",
    "select_to_label": "labelling.selection",
    "suggest": "verbs.label",
}

__all__ = [
    "Dataset",
    "Embedding",
    "FewShotClassifier",
    "Labeller",
    "Labelling",
    "LatentTransformer",
    "LatentuneError",
    "Model",
    "Notice",
    "Progress",
    "Report",
    "TrainingDivergedError",
    "__version__",
    "adapt",
    "audit",
    "axes",
    "bayes_factor_kernel",
    "changes",
    "classify",
    "decorrelate",
    "disentangle",
    "distributions",
    "evaluate",
    "export",
    "finetune",
    "generate",
    "label",
    "label_error_scores",
    "listening",
    "load_data",
    "load_model",
    "metrics",
    "name_axes",
    "novelty_scores",
    "pretrain",
    "report",
    "reproduce",
    "score",
    "search",
    "select_to_label",
    "suggest",
]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"latentune.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"latentune.{name}")
    raise AttributeError(f"module 'latentune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
