"""All that a report shows of one model, as arrays and frames."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.io.writers.pictures import as_bytes
from latentune.messages import counted
from latentune.metrics.arrays import binned
from latentune.metrics.information import discrete_information
from latentune.ui.report.predictions import Assessment, ClassView, Predictions, Selection, answers_of, model_predictions
from latentune.ui.shared.maps import laid_out
from latentune.ui.shared.rows import as_texts, deviations, shortened
from latentune.vae.axes import active_axes
from latentune.vae.embedding import Embedding
from latentune.vae.model import Model

STOPS = 9
ITEMS_MOVED = 3
COLUMNS_SHOWN = 5
SHOWN_OF_A_GROUP = 16
MOST_AXES = 64
MOST_CLASSES = 200
MOST_POINTS, MOST_CLASSES_MAPPED = 2000, 40
IMAGES_GENERATED, ROWS_GENERATED, COLUMNS_GENERATED = 12, 3, 12
MOST_FACTOR_VALUES = 50


@dataclass(frozen=True, eq=False)
class Traversal:
    """An axis at `stops` (T,): decoded `images` (T, A, H, W, C) or `rows` (T, columns), or real `items` (T, A)."""

    number: int
    name: str
    bits: float | None
    stops: np.ndarray
    images: np.ndarray | None = None
    rows: pd.DataFrame | None = None
    items: np.ndarray | None = None

    @property
    def title(self) -> str:
        return f"{self.number}, {self.name}" if self.name else str(self.number)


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
        bits = active_axes(self.model, self.embedding)[1]
        return [self._traversal(n, None if bits is None else bits[n]) for n in self.active[:MOST_AXES].tolist()]

    def _traversal(self, number: int, bits: float | None) -> Traversal:
        """From the 1st to the 99th percentile. Images start from random items, and a row from the average."""
        config, means = self.model.config, self.embedding.mean
        along = means[:, number]
        stops = np.linspace(np.quantile(along, 0.01), np.quantile(along, 0.99), STOPS)
        axis = Traversal(number, shortened(config.axis_names.get(number, ""), 40), bits, stops)
        nearest = np.argsort(abs(along - stops[:, None]), 1)[:, :ITEMS_MOVED]
        # With a private part, the decoder hardly reads the axes that `embed` gives.
        if not self.generates or config.private:
            return replace(axis, items=nearest)
        origins = means[self.selection.order[:ITEMS_MOVED]] if self.rows is None else means.mean(0, keepdims=True)
        z = torch.from_numpy(origins).repeat(STOPS, 1, 1)
        z[..., number] = torch.from_numpy(stops)[:, None]
        decoded = self.model.decode(z.flatten(0, 1))
        if self.rows is not None:
            return replace(axis, rows=_most_moved(self.model.as_frame(decoded), deviations(self.rows)))
        images = as_bytes(decoded.reshape(STOPS, -1, *decoded.shape[1:]))
        # Fine-tuning blurs the decoder, so real items are shown too.
        return replace(axis, images=images, items=nearest[:, :1] if config.fine_tuned or config.contrastive else None)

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
        """The suspect rows, then the novel ones from the strangest, then the unsure ones from the least certain."""
        answers = self.answers
        suspect, novel, unsure = (answers[answers["status"] == each] for each in ("suspect", "novel", "unsure"))
        return pd.concat([suspect, novel.sort_values("novelty", ascending=False), unsure.sort_values("confidence")])

    @cached_property
    def novel_groups(self) -> list[tuple[str, np.ndarray]]:
        """A title and a few items, for each possible new class and then for the strangest of the rest."""
        new_classes = self.assessment.new_classes if self.assessment else ()
        groups = {f"Possible new class {number}": own for number, own in enumerate(new_classes, 1)}
        novel = self.checks.index[self.checks["status"] == "novel"].to_numpy()
        rest = novel[~np.isin(novel, np.concatenate([np.empty(0, int), *new_classes]))]
        if len(rest):
            groups["In no group, the strangest first" if groups else "The strangest first"] = rest
        return [(f"{title} ({counted(len(own), 'item')})", own[:SHOWN_OF_A_GROUP]) for title, own in groups.items()]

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
        return self.model.config.decoder_trained and not self.model.config.base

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


def _most_moved(decoded: pd.DataFrame, deviation: pd.Series) -> pd.DataFrame:
    """A change of category counts as two deviations."""
    numbers = decoded.select_dtypes("number")
    moved = 2.0 * (decoded.nunique() > 1)
    moved[numbers.columns] = (numbers.max() - numbers.min()) / deviation
    return decoded[moved.nlargest(min(max((moved > 0).sum(), 1), COLUMNS_SHOWN)).index]
