"""`report`."""

import os
from pathlib import Path

from latentune.files import PathLike
from latentune.io.loading import Data
from latentune.labelling.loading import load_model
from latentune.ui.report.report import Report, named_report
from latentune.vae.model import Model


def report(model: Model | PathLike, data: Data, *, compare: Model | PathLike | None = None, seed: int = 0) -> Report:
    """Shows what `model` learned, on a sample of `data` that `seed` draws. `compare` sets another model beside it."""
    given = [model] if compare is None else [model, compare]
    return named_report([(name_of(each), load_model(each)) for each in given], data, seed)


def name_of(model: Model | PathLike) -> str:
    if isinstance(model, str | os.PathLike):
        return Path(model).resolve().name
    return " + ".join(step.verb for step in load_model(model).config.history) or "the model"
