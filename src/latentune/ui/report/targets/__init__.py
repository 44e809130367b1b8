"""All that differs in a report by the kind of label."""

from latentune.data import Dataset
from latentune.labelling.model_with_head import predictor_of
from latentune.labelling.targets import name_of
from latentune.ui.report.targets.classes import ClassesView
from latentune.ui.report.targets.multilabel import CodesView
from latentune.ui.report.targets.number import NumbersView
from latentune.ui.report.targets.view import View
from latentune.vae.model import Model

#: By the target's name. Without a labeller, the first that suits the labels is taken.
VIEWS: dict[str, type[View]] = {"multilabel": CodesView, "number": NumbersView, "class": ClassesView}


def view_of(model: Model, data: Dataset) -> View | None:
    """Of the labeller that it holds, or of its own classes if they cover the data's."""
    predictor = predictor_of(model)
    if predictor and (predictor.record or set(data.classes) <= set(predictor.target.classes)):
        return VIEWS[name_of(predictor.target)](predictor.target)
    return None


def view_of_labels(data: Dataset) -> View:
    said = data if data.codings is None else data.every_coding()
    return next(kind(target) for kind in VIEWS.values() if (target := kind.target_for(said)))
