"""Train a VAE once, then adapt it: to label from a few examples, to search, and to give readable axes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latentune.errors import LatentuneError
from latentune.version import __version__

if TYPE_CHECKING:
    from latentune import distributions, metrics
    from latentune.data.dataset import Dataset
    from latentune.data.loading import load_data
    from latentune.estimators import FewShotClassifier, LatentTransformer
    from latentune.events import Notice, Progress, listening
    from latentune.models.embedding import Embedding
    from latentune.models.loading import adapt, load_model
    from latentune.models.model import Model
    from latentune.studies import reproduce
    from latentune.workflows.axes import axes, name_axes
    from latentune.workflows.checking import audit, suggest
    from latentune.workflows.classifying import classify
    from latentune.workflows.decorrelating import decorrelate
    from latentune.workflows.disentangling import changes, disentangle
    from latentune.workflows.evaluating import evaluate
    from latentune.workflows.exporting import export
    from latentune.workflows.finetuning import finetune
    from latentune.workflows.fitting import TrainingDivergedError
    from latentune.workflows.generating import generate
    from latentune.workflows.kernel import bayes_factor_kernel
    from latentune.workflows.labeller import Labeller
    from latentune.workflows.labelling import Labelling, label
    from latentune.workflows.pretraining import pretrain
    from latentune.workflows.reporting import Report, report
    from latentune.workflows.scoring import score
    from latentune.workflows.searching import search

# Each is imported on first use, so that `latentune --help` does not wait for torch.
_HOMES = {
    "Dataset": "data.dataset",
    "Embedding": "models.embedding",
    "FewShotClassifier": "estimators",
    "Labeller": "workflows.labeller",
    "Labelling": "workflows.labelling",
    "LatentTransformer": "estimators",
    "Model": "models.model",
    "Notice": "events",
    "Progress": "events",
    "Report": "workflows.reporting",
    "TrainingDivergedError": "workflows.fitting",
    "adapt": "models.loading",
    "audit": "workflows.checking",
    "axes": "workflows.axes",
    "bayes_factor_kernel": "workflows.kernel",
    "changes": "workflows.disentangling",
    "classify": "workflows.classifying",
    "decorrelate": "workflows.decorrelating",
    "disentangle": "workflows.disentangling",
    "evaluate": "workflows.evaluating",
    "export": "workflows.exporting",
    "finetune": "workflows.finetuning",
    "generate": "workflows.generating",
    "label": "workflows.labelling",
    "listening": "events",
    "load_data": "data.loading",
    "load_model": "models.loading",
    "name_axes": "workflows.axes",
    "pretrain": "workflows.pretraining",
    "report": "workflows.reporting",
    "reproduce": "studies",
    "score": "workflows.scoring",
    "search": "workflows.searching",
    "suggest": "workflows.checking",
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
    "listening",
    "load_data",
    "load_model",
    "metrics",
    "name_axes",
    "pretrain",
    "report",
    "reproduce",
    "score",
    "search",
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
