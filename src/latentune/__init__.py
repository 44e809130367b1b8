"""Train a VAE once, then adapt it: to label from a few examples, to search, and to give readable axes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latentune.errors import LatentuneError as LatentuneError
from latentune.version import __version__ as __version__

if TYPE_CHECKING:
    from latentune import distributions as distributions
    from latentune import metrics as metrics
    from latentune.data.dataset import Dataset as Dataset
    from latentune.distributions.kernel import bayes_factor_kernel as bayes_factor_kernel
    from latentune.estimators import FewShotClassifier as FewShotClassifier
    from latentune.estimators import LatentTransformer as LatentTransformer
    from latentune.events import Notice as Notice
    from latentune.events import Progress as Progress
    from latentune.events import listening as listening
    from latentune.io.loading import load_data as load_data
    from latentune.labelling.label_errors import label_error_scores as label_error_scores
    from latentune.labelling.labeller import Labeller as Labeller
    from latentune.labelling.loading import load_model as load_model
    from latentune.labelling.novelty import novelty_scores as novelty_scores
    from latentune.labelling.selection import select_to_label as select_to_label
    from latentune.studies import reproduce as reproduce
    from latentune.ui.report.report import Report as Report
    from latentune.vae.embedding import Embedding as Embedding
    from latentune.vae.fitting import TrainingDivergedError as TrainingDivergedError
    from latentune.vae.model import Model as Model
    from latentune.verbs.adapt import adapt as adapt
    from latentune.verbs.axes import axes as axes
    from latentune.verbs.axes import name_axes as name_axes
    from latentune.verbs.classify import classify as classify
    from latentune.verbs.decorrelate import decorrelate as decorrelate
    from latentune.verbs.disentangle import changes as changes
    from latentune.verbs.disentangle import disentangle as disentangle
    from latentune.verbs.evaluate import evaluate as evaluate
    from latentune.verbs.export import export as export
    from latentune.verbs.finetune import finetune as finetune
    from latentune.verbs.generate import generate as generate
    from latentune.verbs.label import Labelling as Labelling
    from latentune.verbs.label import audit as audit
    from latentune.verbs.label import label as label
    from latentune.verbs.label import suggest as suggest
    from latentune.verbs.pretrain import pretrain as pretrain
    from latentune.verbs.report import report as report
    from latentune.verbs.score import score as score
    from latentune.verbs.search import search as search

# Each is imported on first use, so that `latentune --help` does not wait for torch.
_VERBS = (
    "adapt axes classify decorrelate disentangle evaluate export finetune generate label pretrain report score search"
)
_HOMES = {
    **{verb: f"verbs.{verb}" for verb in _VERBS.split()},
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
    "audit": "verbs.label",
    "bayes_factor_kernel": "distributions.kernel",
    "changes": "verbs.disentangle",
    "label_error_scores": "labelling.label_errors",
    "listening": "events",
    "load_data": "io.loading",
    "load_model": "labelling.loading",
    "name_axes": "verbs.axes",
    "novelty_scores": "labelling.novelty",
    "reproduce": "studies",
    "select_to_label": "labelling.selection",
    "suggest": "verbs.label",
}

__all__ = sorted([*_HOMES, "LatentuneError", "__version__", "distributions", "metrics"])


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"latentune.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"latentune.{name}")
    raise AttributeError(f"module 'latentune' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
