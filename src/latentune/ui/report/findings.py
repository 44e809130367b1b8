"""All that a report shows of one model, as arrays and frames."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.metrics.arrays import binned
from latentune.metrics.information import discrete_information
from latentune.ui.report.assessment import Assessment, answers_of, to_check
from latentune.ui.report.predictions import ClassView, Predictions, model_predictions
from latentune.ui.report.selection import Selection
from latentune.ui.report.traversals import Traversal, generates, traverse
from latentune.ui.shared.maps import laid_out
from latentune.ui.shared.rows import as_texts, deviations
from latentune.vae.axes import active_axes
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model

MOST_AXES = 64
MOST_CLASSES = 200
MOST_POINTS, MOST_CLASSES_MAPPED = 2000, 40
IMAGES_GENERATED, ROWS_GENERATED, COLUMNS_GENERATED = 12, 3, 12
MOST_FACTOR_VALUES = 50


@dataclass(frozen=True, eq=False)
class Findings:
    """Each part is worked out when first asked for, and is None where it does not apply.

    `beside` is the model that this one is compared with, whose items its map then shows too. A model that
    holds a labeller has an `assessment`.
    """

    name: str
    model: Model
    selection: Selection
    seed: int
    beside: "Findings | None" = None
    assessment: Assessment | None = None

    @cached_property
    def embedding(self) -> Embedding:
        return self.model.embed(self.selection.data)

    @cached_property
    def rows(self) -> pd.DataFrame | None:
        is_rows = self.model.config.preprocessing.kind in ("table", "vector")
        return self.model.given_rows(self.selection.data) if is_rows else None

    @cached_property
    def active(self) -> np.ndarray:
        """Axes' numbers, most informative first."""
        return active_axes(self.model, self.embedding)[0]

    @cached_property
    def axes(self) -> list[Traversal]:
        bits, shown = active_axes(self.model, self.embedding)[1], self.active[:MOST_AXES].tolist()
        return [
            traverse(self.model, self.embedding, n, None if bits is None else bits[n], self.selection.order, self.rows)
            for n in shown
        ]

    @cached_property
    def predictions(self) -> Predictions | None:
        return model_predictions(self.selection, self.model)

    @cached_property
    def all_classes(self) -> list[ClassView]:
        """In the order of the model that this one is compared with, if any."""
        views = self.predictions.by_class(self.selection) if self.predictions else []
        places = {view.name: place for place, view in enumerate(self.beside.all_classes)} if self.beside else {}
        return sorted(views, key=lambda view: places.get(view.name, len(places)))

    @cached_property
    def answers(self) -> pd.DataFrame:
        return answers_of(self.selection, self.predictions, self.assessment)

    @cached_property
    def checks(self) -> pd.DataFrame:
        return to_check(self.answers)

    @property
    def has_checks(self) -> bool:
        return len(self.checks) > 0

    @cached_property
    def novel_groups(self) -> list[tuple[str, np.ndarray]]:
        return self.assessment.novel_groups() if self.assessment else []

    @property
    def classes(self) -> list[ClassView]:
        return self.all_classes[:MOST_CLASSES]

    @cached_property
    def labels(self) -> np.ndarray:
        """(n,) given, or else predicted, or else empty."""
        given = self.selection.data.label_names.astype(object)
        return np.where(given == "", self.predictions.labels, given) if self.predictions else given

    @cached_property
    def mapped(self) -> np.ndarray:
        """Positions of the items on the map. A few items of each of many classes would show no clusters."""
        if self.beside:
            return self.beside.mapped
        order, labels = self.selection.order, self.labels
        order = order[pd.Series(labels[order]).isin(pd.unique(labels[order])[:MOST_CLASSES_MAPPED])]
        is_example = np.isin(order, self.selection.examples)
        return np.sort(np.append(order[is_example], order[~is_example])[:MOST_POINTS])

    @cached_property
    def points(self) -> np.ndarray:
        """Where t-SNE puts them, from 0 to 1: (m, 2)."""
        return laid_out(self.embedding.mean[self.mapped], self.seed)

    @property
    def generates(self) -> bool:
        return generates(self.model)

    @property
    def reconstructed(self) -> np.ndarray:
        """Positions."""
        return self.selection.order[: IMAGES_GENERATED if self.rows is None else ROWS_GENERATED]

    @cached_property
    def generated(self) -> dict[str, Any]:
        """Images (n, H, W, C) from 0 to 1, or frames of text."""
        z = torch.from_numpy(self.embedding.decoder_means()[self.reconstructed])
        drawn = torch.randn(z.shape, generator=torch.Generator().manual_seed(self.seed % 2**63))
        made = {"Reconstructions": self.model.decode(z), "Samples": self.model.decode(drawn)}
        if self.rows is None:
            return {"Originals": self.model.as_seen(self.selection.data.subset(self.reconstructed))} | made
        made = {"Originals": self.rows.iloc[self.reconstructed]} | made
        columns, spread = self.rows.columns[:COLUMNS_GENERATED], deviations(self.rows)
        return {name: as_texts(self.model.as_frame(rows)[columns], spread) for name, rows in made.items()}

    @cached_property
    def correlation(self) -> pd.DataFrame | None:
        """Between the means along the axes that are shown."""
        shown = self.active[:MOST_AXES]
        return pd.DataFrame(self.embedding.mean[:, shown], columns=shown).corr() if len(shown) > 1 else None

    @cached_property
    def factor_shares(self) -> pd.DataFrame | None:
        """Of each factor's entropy, the share that each axis holds."""
        data, shown = self.selection.data, self.active[:MOST_AXES]
        if data.factors is None or not len(shown) or not (varies := np.ptp(data.factors * 1.0, axis=0) > 0).any():
            return None
        factors = np.stack([_levels(column * 1.0) for column in data.factors.T[varies]], 1)
        information = discrete_information(factors, binned(self.embedding.mean[:, shown]))
        entropies = discrete_information(factors, factors).diagonal()
        return pd.DataFrame(information / entropies[:, None], np.array(data.factor_names)[varies], shown)


def _levels(values: np.ndarray) -> np.ndarray:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes if len(distinct) <= MOST_FACTOR_VALUES else binned(values[:, None])[:, 0]
