"""`report`."""

import os
from pathlib import Path

from latentune.files import PathLike
from latentune.io.loading import Data
from latentune.labelling.loading import load_model
from latentune.ui.report.report import Report, named_report
from latentune.vae.model import Model


def report(model: Model | PathLike, data: Data, *, compare: Model | PathLike | None = None, seed: int = 0) -> Report:
    """Shows what a model learned, as a page to save or to see in a notebook.

    Args:
        model, data: The model, and the items to show it on.
        compare: Another model, to set beside it.
        seed: Draws the sample of `data` that is shown.

    Example:
        >>> page = lt.report(lt.pretrain("digits", steps=2), "digits")
    """
    given = [model] if compare is None else [model, compare]
    return named_report([(name_of(each), load_model(each)) for each in given], data, seed)


def name_of(model: Model | PathLike) -> str:
    if isinstance(model, str | os.PathLike):
        return Path(model).resolve().name
    return " + ".join(step.verb for step in load_model(model).config.history) or "the model"
