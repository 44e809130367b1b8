"""`label`."""

from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from latentune.data.dataset import Dataset
from latentune.data.loading import Data, load_data
from latentune.errors import LatentuneError
from latentune.files import PathLike
from latentune.models.model import Model
from latentune.options import Architecture, Augment
from latentune.workflows.finetuning import check_two_classes
from latentune.workflows.labeller import Labeller
from latentune.workflows.reporting import Report, named_report
from latentune.workflows.summaries import in_words


@dataclass(frozen=True, eq=False)
class Labelling:
    """`table` has the `id`, `label` and `confidence` of each unlabelled item; `summary` says how far to trust it.

    The `labeller` that gave them takes more labels, and labels later items.
    """

    table: pd.DataFrame
    summary: dict[str, Any]
    model: Model | None
    labeller: Labeller = field(repr=False)
    _data: Dataset = field(repr=False)
    _shown: Model = field(repr=False)  # the labeller's, before any update
    _seed: int = field(repr=False)

    def __str__(self) -> str:
        return in_words(self.summary)

    def report(self) -> Report:
        """Shows these labels, in the latent space of the model that they were read from."""
        return named_report([("the labeller", self._shown)], self._data, self._seed, str(self).splitlines())


def label(
    data: Data,
    model: Model | PathLike | None = None,
    *,
    keep_model: bool = False,
    augment: Augment | None = None,
    latents: int | None = None,
    size: int | None = None,
    arch: Architecture | None = None,
    backbone: str | None = None,
    **training: Any,
) -> Labelling:
    """Labels the unlabelled items of `data` from the labelled ones, by a `Labeller` with these arguments.

    With `keep_model`, the result's `model` holds that labeller, and `classify` labels later data with it.
    """
    labeller = Labeller(model, augment=augment, latents=latents, size=size, arch=arch, backbone=backbone, **training)
    data = load_data(data)
    check_two_classes(data)
    if len(data.labelled) == len(data) and not keep_model:
        raise LatentuneError(
            f"Every item of {data.name} has a label already. Leave a label empty, or put an image under "
            "unlabelled/, to have it labelled."
        )
    table = labeller.fit(data).predict()
    confidence = table["confidence"].astype(float)
    summary = labeller.summary | {"mean_confidence": float(confidence.mean()) if len(table) else None}
    table = table.assign(confidence=confidence.round(4))
    kept = labeller.model if keep_model else None
    return Labelling(table, summary, kept, labeller, data, labeller.model, training.get("seed", 0))
