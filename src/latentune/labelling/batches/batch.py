"""One batch of items beside the earlier ones, of which the first batch has none. Its own labels may still change."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from latentune.data import Dataset
from latentune.features import LEARNED, USED_COLUMNS
from latentune.labelling.batches.drift import Drift
from latentune.labelling.batches.earlier import Earlier, bounded
from latentune.labelling.batches.repeats import Sketches, repeats
from latentune.labelling.batches.unseen import Unseen
from latentune.labelling.encoders import Encoders
from latentune.labelling.feature_index import FeatureIndex
from latentune.labelling.features import Features, TrainingSet, featurised
from latentune.labelling.predictor import Predictor
from latentune.labelling.pretraining import Pretrained
from latentune.messages import counted, notice
from latentune.vae.model import Model
from latentune.vae.seen_labels import content_hashes, were_seen


class Batch:
    """The items of `data`, after those of the `previous` predictor if there is one.

    The `index` holds the batch's own sample, and then the `others`: the earlier items that it does not hold again.
    """

    def __init__(
        self, vae: Pretrained, data: Dataset, seed: int, encoders: Encoders, previous: Predictor | None
    ) -> None:
        self._previous = previous if previous and previous.earlier else None
        self._earlier = earlier = previous.earlier if previous and previous.earlier else Earlier.nothing()
        self.earlier_target = self._previous.target if self._previous else None
        self._seed = seed
        table = earlier.table.assign(position=_positions_in(data, earlier, vae.model))
        self._others = table[table["position"] < 0]
        self._repeated = table[table["position"] >= 0]
        is_the_last = len(data) == earlier.last_size and not (self._others["batch"] == earlier.batches).any()
        #: Whether it brings no new item, but perhaps further labels. Of a large batch, only some items were kept.
        self.is_same = is_the_last or len(self._repeated) == len(data)
        self.number = earlier.batches + (not self.is_same)
        #: How many items there are, with the earlier ones that were kept.
        self.size = len(data) + len(self._others)
        self._numbers = np.full(len(data), self.number)
        self._numbers[self._repeated["position"]] = self._repeated["batch"]
        others = earlier.vectors_at(self._others.index.to_numpy())
        self.index = FeatureIndex(vae, data, seed, encoders, earlier.featurisers, others)
        is_fresh = self._numbers[self.index.positions] > earlier.batches
        self._drift = self._previous and Drift(self._previous, self.index, data, is_fresh, seed)
        self._alike_since = self.number if self._drift and self._drift.why else earlier.alike_since
        self._earlier_labels = np.full(len(data), "", object)
        self._earlier_labels[self._repeated["position"]] = self._repeated["label"]

    # Labels

    def with_earlier_labels(self, data: Dataset) -> Dataset:
        """An earlier example keeps its label unless it has a newer one. It is no random check of a later batch."""
        if not self._previous:
            return data
        target = self._previous.target
        labels = target.spelt(data.label_names.astype(object))
        is_example = self._earlier_labels != ""
        if data.checked is not None:
            is_old = data.is_checked & is_example & (not self.is_same)
            if is_old.any():
                notice(f"Not scoring {counted(int(is_old.sum()), 'check')} of earlier batches. Those are examples now.")
            checked = target.spelt(data.checked.astype(object))
            labels, data = np.where(is_old, checked, labels), replace(data, checked=np.where(is_old, "", checked))
        is_chosen = np.zeros(len(data), bool) if data.is_chosen is None else data.is_chosen.copy()
        is_chosen[self._repeated["position"]] |= self._repeated["is_chosen"].to_numpy()
        is_inherited = is_example & (labels == "") & ~data.is_checked
        if data.is_withdrawn is not None:
            is_inherited &= ~data.is_withdrawn
        data = data.with_labels(np.where(is_inherited, self._earlier_labels, labels))
        return replace(data, is_chosen=is_chosen, is_inherited=is_inherited)

    def examples(self, data: Dataset) -> Dataset:
        """The labelled items of `data`, and then the other examples, of which only the labels and the like are real."""
        own, others = data.labelled, self._other_examples
        examples = data.subset(np.append(own, np.zeros(len(others), int)))
        if others.empty:
            return examples
        both = pd.concat([self._facts(data, own), others])
        groups = both["group"].to_numpy(str) if both["group"].any() else None
        examples = replace(
            examples, ids=both["id"].to_numpy(str), groups=groups, is_chosen=both["is_chosen"].to_numpy()
        )
        return replace(examples.with_labels(both["label"].to_numpy()), checked=None, coders=(), codings=None)

    def features(self, data: Dataset) -> Features:
        """Of those examples."""
        places = len(self.index.positions) + np.flatnonzero(self._others["label"] != "")
        own = [self.index.features(data.labelled)] if len(data.labelled) else []
        return Features.cat([*own, self.index.items[places]])

    def unlabelled(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Which of the index's items have no label, and which are this batch's: each (N,)."""
        is_unlabelled = np.append(data.labels[self.index.positions] < 0, self._others["label"] == "")
        return is_unlabelled, np.arange(len(is_unlabelled)) < len(self.index.positions)

    def were_seen(self, data: Dataset) -> np.ndarray:
        """Which of them (n,) the model may have been fine-tuned on."""
        return np.append(self._seen(data.subset(data.labelled)), self._other_examples["is_seen"])

    def hashes(self, data: Dataset) -> list[str]:
        """Of their content."""
        return [*content_hashes(self.index.model, data.subset(data.labelled)), *self._other_examples["hash"]]

    def untypical(self, data: Dataset) -> np.ndarray:
        """The positions of those that are from before the last drift."""
        numbers = np.append(self._numbers[data.labelled], self._other_examples["batch"])
        return np.flatnonzero(numbers < self._alike_since)

    @cached_property
    def _other_examples(self) -> pd.DataFrame:
        return self._others[self._others["label"] != ""]

    def _seen(self, examples: Dataset) -> np.ndarray:
        return were_seen(self.index.model, examples) if len(examples) else np.empty(0, bool)

    def _facts(self, data: Dataset, positions: np.ndarray) -> pd.DataFrame:
        part = data.subset(positions)
        facts = {
            "id": part.ids.astype(object),
            "label": part.label_names.astype(object),
            "group": "" if part.groups is None else part.groups.astype(object),
            "batch": self._numbers[positions],
            "is_chosen": False if part.is_chosen is None else part.is_chosen,
        }
        return pd.DataFrame(facts)

    # What is new

    def unseen(self, data: Dataset, training: TrainingSet) -> dict[str, Tensor]:
        """As a `Novelty` has it: by the main features and by the learned ones, of which one counts twice if alone."""
        is_new = torch.tensor(np.flatnonzero(self._numbers[data.labelled] == self.number))
        labelled = {name: training.examples.points[name].neighbours[is_new, 0] for name in self._unseen}
        return {name: 2 / len(labelled) * each.without(labelled[name]) for name, each in self._unseen.items()}

    @cached_property
    def _unseen(self) -> dict[str, Unseen]:
        samples = self.index.samples
        names = dict.fromkeys([next(iter(samples)), *{LEARNED} & set(samples)]) if self.number > 1 else {}
        return {name: Unseen.of(samples[name], self._numbers_of_items < self.number) for name in names}

    @property
    def _numbers_of_items(self) -> np.ndarray:
        """(N,): the batch of each of the index's items."""
        return np.append(self._numbers[self.index.positions], self._others["batch"])

    def as_before(self, training: TrainingSet) -> TrainingSet:
        """With only the items from before the last drift, which show what its calibration is good for."""
        is_before = self._numbers_of_items < self._alike_since
        return replace(training, items=training.items[is_before]) if is_before.any() else training

    def summary(self, data: Dataset, predictor: Predictor) -> dict[str, Any] | None:
        """What is new, by the `predictor` that was fitted to all the labels. The first batch has none."""
        if not (self._previous and self._drift) or (self.is_same and self.number == 1):
            return None
        target, is_repeated = predictor.target, self._earlier_labels != ""
        labels = (self._earlier_labels, data.with_checks_as_labels().label_names)
        old, new = (target.written(each[is_repeated & ~data.is_open].tolist()) for each in labels)
        summary = {
            "number": self.number,
            "earlier_examples": len(self._other_examples) + int((data.labels[is_repeated] >= 0).sum()),
            "repeated": int(is_repeated.sum()),
            "relabelled": int(sum(one != other for one, other in zip(old, new, strict=True))),
            "inherited": int((data.is_asked & ~data.is_open).sum()),
            "added_classes": [name for name in target.classes if name not in self._previous.target.classes],
        }
        return summary | self._drift.summary(predictor)

    # The next batch

    def kept(self, data: Dataset) -> Earlier:
        """All the batches so far, in bounded size. The checks of `data` become examples."""
        known, index = data.with_checks_as_labels(), self.index
        positions = np.union1d(index.positions, known.labelled)
        own = self._facts(known, positions).assign(position=positions, is_sampled=np.isin(positions, index.positions))
        own, others = bounded(own.assign(is_seen=False, hash=""), self._others, self._seed)
        is_example = own["label"] != ""
        examples = known.subset(own.loc[is_example, "position"].to_numpy())
        own.loc[is_example, "is_seen"] = self._seen(examples)
        own.loc[is_example, "hash"] = content_hashes(index.model, examples)
        parts = [index.features(np.array(own["position"])).vectors, self._earlier.vectors_at(others.index.to_numpy())]
        vectors = {name: torch.cat([part[name] for part in parts if part]) for name in index.featurisers}
        last_size = self._earlier.last_size if self.is_same else len(data)
        numbers = {"batches": self.number, "last_size": last_size, "alike_since": self._alike_since}
        return Earlier.of(index.featurisers, vectors, pd.concat([own, others]), **numbers)


def _positions_in(data: Dataset, earlier: Earlier, model: Model) -> np.ndarray:
    """Of each earlier item (M,), or -1."""
    if not earlier.batches:
        return np.empty(0, int)
    main = next(iter(earlier.featurisers))
    telling = {name: each for name, each in earlier.featurisers.items() if name in (main, USED_COLUMNS)}
    ids = earlier.table["id"].to_numpy()
    vectors = earlier.vectors_at(np.arange(len(ids)))
    before = Sketches.of([{name: vectors[name] for name in telling}], ids)
    return repeats(before, Sketches.of(featurised(data, telling, model, "Looking for earlier items"), data.ids))
