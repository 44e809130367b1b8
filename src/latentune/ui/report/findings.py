"""All that a report shows of one model, as arrays and frames."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch

from latentune.io.writers.pictures import as_bytes
from latentune.labelling.coders import agreement_of
from latentune.messages import counted
from latentune.metrics.arrays import binned
from latentune.metrics.information import shares_told_by_codes, shares_told_by_states
from latentune.ui.report.answers import Assessment, Guesses, answers_of, guesses_of
from latentune.ui.report.factors import STOPS, Tour, tour_of
from latentune.ui.report.selection import Selection
from latentune.ui.report.targets.view import Colouring, Group, View
from latentune.ui.report.timeline import Timeline, timeline_of
from latentune.ui.shared.maps import laid_out
from latentune.ui.shared.rows import as_texts, deviations, shortened
from latentune.vae.axes import active_axes, axes_with
from latentune.vae.embedding import Embedding
from latentune.vae.groups import Geometry, drawn, in_states, unrolled
from latentune.vae.model import Model

ITEMS_MOVED = 3
COLUMNS_SHOWN = 5
#: Of the column that moves most.
HARDLY_MOVED = 0.02
SHOWN_OF_A_GROUP = 16
MOST_AXES = 64
MOST_CLASSES = MOST_DISPUTED = 200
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
    holds a labeller has an `assessment`. The `view` has all that depends on the kind of label.
    """

    name: str
    model: Model
    selection: Selection
    seed: int
    view: View
    assessment: Assessment | None = None
    beside: "Findings | None" = None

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

    @property
    def other_axes(self) -> np.ndarray:
        """Those that are active, and in no group."""
        return self.active[self.active >= sum(len(group.axes) for group in self.model.groups)]

    @cached_property
    def tours(self) -> list[Tour]:
        return [self._tour(geometry) for geometry in self.model.geometries]

    def _tour(self, geometry: Geometry) -> Tour:
        means = self.embedding.decoder_means()
        name = shortened(self.model.config.axis_names.get(geometry.number, ""), 40)
        tour = tour_of(geometry, name, means, self.selection.order)
        if not self.generates:
            return tour
        z = geometry.placed(self._origins(1).repeat(len(tour.states), 1), geometry.states[tour.states])
        decoded = self.model.decode(z)
        if self.rows is None:
            return replace(tour, images=as_bytes(decoded)[:, None])
        return replace(tour, rows=_most_moved(self.model.as_frame(decoded), deviations(self.rows)))

    def _origins(self, count: int) -> torch.Tensor:
        """The latents of `count` random images, or of one average row."""
        means = torch.from_numpy(self.embedding.decoder_means())
        if self.rows is None:
            return means[self.selection.order[:count]]
        return in_states(self.model.geometries, means.mean(0, keepdim=True))

    def as_texts(self, decoded: pd.DataFrame) -> pd.DataFrame:
        assert self.rows is not None
        return as_texts(decoded, deviations(self.rows[decoded.columns]))

    @cached_property
    def timeline(self) -> Timeline | None:
        return timeline_of(self.model, self.selection.whole, self.other_axes)

    @cached_property
    def axes(self) -> list[Traversal]:
        bits = active_axes(self.model, self.embedding)[1]
        return [self._traversal(n, None if bits is None else bits[n]) for n in self.other_axes[:MOST_AXES].tolist()]

    def _traversal(self, number: int, bits: float | None) -> Traversal:
        """From the 1st to the 99th percentile."""
        config, means = self.model.config, self.embedding.mean
        along = means[:, number]
        stops = np.linspace(np.quantile(along, 0.01), np.quantile(along, 0.99), STOPS)
        axis = Traversal(number, shortened(config.axis_names.get(number, ""), 40), bits, stops)
        nearest = np.argsort(abs(along - stops[:, None]), 1)[:, :ITEMS_MOVED]
        # With a private part, the decoder hardly reads the axes that `embed` gives.
        if not self.generates or config.private:
            return replace(axis, items=nearest)
        z = self._origins(ITEMS_MOVED).repeat(STOPS, 1, 1)
        z[..., number] = torch.from_numpy(stops)[:, None]
        decoded = self.model.decode(z.flatten(0, 1))
        if self.rows is not None:
            return replace(axis, rows=_most_moved(self.model.as_frame(decoded), deviations(self.rows)))
        images = as_bytes(decoded.reshape(STOPS, -1, *decoded.shape[1:]))
        # Fine-tuning blurs the decoder, so real items are shown too.
        return replace(axis, images=images, items=nearest[:, :1] if config.fine_tuned or config.contrastive else None)

    @cached_property
    def guesses(self) -> Guesses | None:
        if self.assessment:
            return self.assessment.guesses
        return guesses_of(self.model, self.selection) if self.view.has_classes else None

    @cached_property
    def answers(self) -> pd.DataFrame:
        """The one source of all that the page says of an item."""
        return self.view.completed(
            answers_of(self.selection, self.view.target, self.guesses, self.assessment), self.assessment
        )

    @cached_property
    def all_classes(self) -> list[Group]:
        """Or codes, or ranges. They are in the order of the model that this one is compared with, if any."""
        groups = self.view.groups(self.answers, self.assessment) if self.guesses else []
        places = {group.name: place for place, group in enumerate(self.beside.all_classes)} if self.beside else {}
        return sorted(groups, key=lambda group: places.get(group.name, len(places)))

    @cached_property
    def differing(self) -> float | None:
        """The share of the predictions that miss the data's own label, if the predicted items have one."""
        asked = self.answers[self.answers["is_asked"]]
        return float(asked["is_missed"].mean()) if len(asked) and asked["is_given"].all() else None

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
        groups = {f"Possible new {self.view.target.noun} {number}": own for number, own in enumerate(new_classes, 1)}
        novel = self.checks.index[self.checks["status"] == "novel"].to_numpy()
        rest = novel[~np.isin(novel, np.concatenate([np.empty(0, int), *new_classes]))]
        if len(rest):
            groups["In no group, the strangest first" if groups else "The strangest first"] = rest
        return [(f"{title} ({counted(len(own), 'item')})", own[:SHOWN_OF_A_GROUP]) for title, own in groups.items()]

    @property
    def classes(self) -> list[Group]:
        return self.all_classes[:MOST_CLASSES]

    @cached_property
    def classes_of_items(self) -> np.ndarray:
        """(N,) for the whole data: given, or else predicted. It is empty for neither, or if there are no classes."""
        classes = self.selection.whole.label_names.astype(object)
        if not self.view.has_classes:
            return np.full(len(classes), "", object)
        return np.where(classes == "", self.answers["predicted"].reindex(range(len(classes)), fill_value=""), classes)

    @property
    def classes_on_map(self) -> set[str]:
        return set(self.classes_of_items[self.selection.kept[self.mapped]]) - {""}

    @property
    def classes_met(self) -> set[str]:
        return set(self.classes_of_items[self.selection.kept]) - {""}

    @cached_property
    def colourings(self) -> list[Colouring]:
        """Of the items on the map: by their labels, and then by each factor, from the clearest."""
        data, shares = self.selection.data, (self.beside or self).factor_shares
        colourings = self.view.colourings(self.answers.loc[self.selection.kept[self.mapped]])
        if shares is None or data.factors is None:
            return colourings
        factors = dict(zip(data.factor_names, data.factors[self.mapped].T * 1.0, strict=True))
        clearest = shares.max(axis=1).sort_values(ascending=False).index
        return colourings + [Colouring(name, factors[name]) for name in clearest]

    @cached_property
    def agreement(self) -> dict[str, Any] | None:
        """Of the data's coders, as a summary has it."""
        if self.beside or self.selection.whole.codings is None:
            return None
        if self.assessment and self.assessment.is_labelling:
            return self.assessment.summary
        return agreement_of(self.selection.whole, self.view.target)

    @cached_property
    def disputed(self) -> pd.DataFrame:
        """The `label` that is used and our `guess`, by position. Items that were left with no label come first."""
        whole = self.selection.whole
        assert whole.codings is not None
        positions = np.flatnonzero(self.view.target.disputed(whole.codings))
        answers = self.answers.loc[positions[np.isin(positions, self.answers.index)]]
        answers = answers.sort_values("is_given", kind="stable").head(MOST_DISPUTED)
        guesses = self.assessment.held_out() if self.assessment else answers["predicted"]
        return pd.DataFrame({"label": answers["given"], "guess": guesses[answers.index]}).map(self.view.text)

    @cached_property
    def mapped(self) -> np.ndarray:
        """Positions of the items on the map. A few items of each of many classes would show no clusters."""
        if self.beside:
            return self.beside.mapped
        order, labels = self.selection.order, self.classes_of_items[self.selection.kept]
        order = order[pd.Series(labels[order]).isin(pd.unique(labels[order])[:MOST_CLASSES_MAPPED])]
        is_example = np.isin(order, self.selection.examples)
        return np.sort(np.append(order[is_example], order[~is_example])[:MOST_POINTS])

    @cached_property
    def points(self) -> np.ndarray:
        """Where t-SNE puts them, from 0 to 1: (m, 2)."""
        means = torch.from_numpy(self.embedding.mean[self.mapped])
        return laid_out(unrolled(self.model.vae, self.model.groups, means)[0].numpy(), self.seed)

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
        random = drawn(self.model.geometries, z.shape, torch.Generator().manual_seed(self.seed % 2**63))
        made = {"Reconstructions": self.model.decode(z), "Samples": self.model.decode(random)}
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
        """Of each factor's entropy, the share that each axis holds. A group has one column, under its first axis."""
        data, shown = self.selection.data, self.active[:MOST_AXES]
        if data.factors is None or not len(shown) or not (varies := np.ptp(data.factors * 1.0, axis=0) > 0).any():
            return None
        factors = np.stack([_levels(column * 1.0) for column in data.factors.T[varies]], 1)
        shown = pd.unique(np.array([axes_with(self.model, axis)[0] for axis in shown]))
        shares = dict(zip(shown, shares_told_by_codes(self.embedding.mean[:, shown], factors), strict=True))
        if (states := self.embedding.state) is not None:
            numbers = [group.axes[0] for group in self.model.groups]
            shares |= zip(numbers, shares_told_by_states(states, factors).clip(0), strict=True)
        return pd.DataFrame(shares, np.array(data.factor_names)[varies])


def _levels(values: np.ndarray) -> np.ndarray:
    distinct, codes = np.unique(values, return_inverse=True)
    return codes if len(distinct) <= MOST_FACTOR_VALUES else binned(values[:, None])[:, 0]


def _most_moved(decoded: pd.DataFrame, deviation: pd.Series) -> pd.DataFrame:
    """A change of category counts as two deviations."""
    numbers = decoded.select_dtypes("number")
    moved = 2.0 * (decoded.nunique() > 1)
    moved[numbers.columns] = (numbers.max() - numbers.min()) / deviation
    count = (moved > HARDLY_MOVED * moved.max()).sum()
    return decoded[moved.nlargest(min(max(count, 1), COLUMNS_SHOWN)).index]
