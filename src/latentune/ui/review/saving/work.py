"""All that she has said of the items. Each edit gives a new `Work`, so that any thread may read one."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from latentune.labelling.selection import at_random
from latentune.messages import LatentuneError
from latentune.ui.review.answers import Answering
from latentune.ui.review.saving.codebook import Codebook


class Entry(NamedTuple):
    """Of one item."""

    label: str = ""
    copied: str = ""  # the data's own label, as it last was
    is_chosen: bool = False  # the label is no random sample
    is_skipped: bool = False
    turn: int | None = None  # its place in the order of the check's draw
    is_blind: bool = False  # the label is her answer to the check
    is_flagged: bool = False
    note: str = ""
    is_settled: bool = False  # the label is her ruling between coders

    @property
    def is_in_check(self) -> bool:
        """One that she labels elsewhere first leaves it. The rest are still a random sample of the unlabelled items."""
        return self.turn is not None and (self.is_blind or not self.label)

    @property
    def was_checked(self) -> bool:
        """Whether she has met it in the check. To let another view change it then would bias the measurement."""
        return self.is_in_check and (self.is_blind or self.is_skipped)

    @property
    def is_open(self) -> bool:
        return not (self.label or self.is_skipped)


BLANK = Entry()


class Missing(NamedTuple):
    """An item that the data no longer has. The `stamp` is of its content, if that is known."""

    id: str
    stamp: int | None
    entry: Entry


@dataclass(frozen=True, eq=False)
class Work:
    """`entries` go by the position among so many `items`, and none is blank."""

    items: int
    target: Answering
    entries: Mapping[int, Entry]
    codebook: Codebook
    missing: tuple[Missing, ...] = ()
    labels_at_draw: int = 0  # how many there were outside the check, when it began
    earlier_check: str = ""  # in words, one that no longer counts
    disputed: frozenset[int] = frozenset()  # on which the coders differ
    revision: int = 0
    #: Since the command started: the revision that made each, and the old and the new name.
    renames: tuple[tuple[int, str, str], ...] = ()

    def __getitem__(self, position: int) -> Entry:
        return self.entries.get(position, BLANK)

    @cached_property
    def labels(self) -> dict[int, str]:
        """With her answers to the check."""
        return {at: entry.label for at, entry in self.entries.items() if entry.label}

    @cached_property
    def in_use(self) -> set[str]:
        """The classes that some label has."""
        return {name for label in set(self.labels.values()) for name in self.target.classes_in(label)}

    @cached_property
    def check(self) -> list[int]:
        """Its items, in the order of the draw."""
        drawn = ((entry.turn, at) for at, entry in self.entries.items() if entry.is_in_check)
        return [at for _, at in sorted(drawn)]

    @property
    def answers(self) -> dict[int, str]:
        """As `--checked` takes them. There, only an item before the last answer is skipped, so that answer waits."""
        order = list(self.check)
        if answered := [at for at in order if self[at].is_blind]:
            last_met = max(place for place, at in enumerate(order) if self[at].was_checked)
            order.remove(answered[-1])
            order.insert(last_met, answered[-1])
        return {at: self[at].label for at in order}

    @property
    def examples(self) -> int:
        """How many labels there are outside the check."""
        return len(self.labels) - sum(self[at].is_blind for at in self.check)

    @cached_property
    def unsettled(self) -> list[int]:
        """The disputed items that wait for her, those with no majority first. Those of the check are answered there."""
        waiting = (at for at in self.disputed if not (self[at].is_settled or self[at].is_in_check))
        return sorted(waiting, key=lambda at: (bool(self[at].label), at))

    def where(self, attribute: str) -> np.ndarray:
        """(N,): whether each item's entry has it."""
        has_it = np.zeros(self.items, bool)
        has_it[[at for at, entry in self.entries.items() if getattr(entry, attribute)]] = True
        return has_it

    def texts(self, attribute: str) -> np.ndarray:
        """(N,), from each item's entry."""
        texts = np.full(self.items, "", object)
        texts[list(self.entries)] = [getattr(entry, attribute) for entry in self.entries.values()]
        return texts

    def current(self, label: str, since: int) -> str:
        """A `label` from that revision, under today's names."""
        for revision, old, new in self.renames:
            label = self.target.renamed(label, old, new) if revision > since else label
        return label

    def as_renamed(self, label: str) -> str:
        """A `label` from the data, which may use the names of any earlier day."""
        for old in self.target.classes_in(label):
            label = self.target.renamed(label, old, self.codebook.renamed.get(old, old))
        return label

    def read(self, typed: str) -> str:
        """The label to save for it, or else `BadLabel`."""
        return typed and self.target.read(typed, self.labels.values(), self.codebook.descriptions)

    def with_class(self, name: str, is_added: bool, starts: Mapping[int, str]) -> dict[int, str]:
        """The labels that adding or removing it gives the items of `starts`. One with no label starts from that."""
        labels = {}
        for at, start in starts.items():
            names = set(self.target.classes_in(self[at].label or start))
            if is_added or name in names:
                labels[at] = self.target.label_of(names | {name} if is_added else names - {name})
        return labels

    def labelled(self, labels: Mapping[int, str], replacing: Collection[int]) -> Self:
        """An empty label takes one away. A label that is there stays, unless its item is among those `replacing`."""
        changes = {}
        for at, label in labels.items():
            entry = self[at]
            if not entry.was_checked and (at in replacing or not entry.label) and (label or entry.label):
                is_chosen = bool(label) and (entry.is_chosen or not entry.label)
                is_settled = bool(label) and at in self.disputed
                changes[at] = entry._replace(label=label, is_chosen=is_chosen, is_skipped=False, is_settled=is_settled)
        return self.with_entries(changes)

    def answered(self, labels: Mapping[int, str], replacing: Collection[int]) -> Self:
        """Blind, in the check. An answer for an item that has left it is an ordinary label."""
        answers = {
            at: self[at]._replace(
                label=label, is_blind=bool(label), is_skipped=not label, is_settled=bool(label) and at in self.disputed
            )
            for at, label in labels.items()
            if self[at].is_in_check and (at in replacing or not self[at].label)
        }
        return self.with_entries(answers).labelled(labels, replacing=())

    def skipped(self, positions: Iterable[int], is_blind: bool) -> Self:
        """Outside the check, to skip an item says nothing of one that was drawn."""
        return self.marked(
            [at for at in positions if self[at].is_open and (is_blind or not self[at].is_in_check)], is_skipped=True
        )

    def marked(self, positions: Iterable[int], **marks: Any) -> Self:
        return self.with_entries({at: self[at]._replace(**marks) for at in positions})

    def renamed(self, old: str, new: str) -> Self:
        """To the name of another class, which merges the two."""
        if old not in self.codebook.descriptions:
            raise LatentuneError(f"There is no longer a class '{old}'.")
        new = self.target.read_name(new, self.codebook.descriptions.keys() - {old})
        if old == new:
            return self

        def renamed(entry: Entry) -> Entry:
            label = self.target.renamed(entry.label, old, new)
            return entry if label == entry.label else entry._replace(label=label)

        entries = {at: renamed(entry) for at, entry in self.entries.items()}
        missing = tuple(each._replace(entry=renamed(each.entry)) for each in self.missing)
        return replace(self, entries=entries, missing=missing, codebook=self.codebook.renaming(old, new))

    def described(self, name: str, description: str) -> Self:
        return replace(
            self,
            codebook=self.codebook.describing(self.target.read_name(name, self.codebook.descriptions), description),
        )

    def with_more_drawn(self, count: int, seed: int) -> Self:
        """The next of the items that `suggest --check` draws. Those that she skipped elsewhere are among them."""
        drawn = at_random(~self.where("label") & ~self.where("is_in_check"), count, seed).index.tolist()
        if not drawn:
            raise LatentuneError("Every item is labelled or drawn already.")
        first = max(self._turns(), default=-1) + 1
        work = self if self.check else replace(self, labels_at_draw=self.examples)
        return work._with_turns(drawn, first)

    def with_new_items_drawn(self, is_new: np.ndarray, seed: int) -> Self:
        """A check says nothing of later items (N,). So as large a share of them is drawn, and comes first."""
        is_free = ~self.where("label") & ~self.where("is_in_check")
        share = len(self.check) / max(len(self.check) + np.sum(is_free & ~is_new), 1)
        drawn = at_random(is_free & is_new, round(share * np.sum(is_free & is_new)), seed).index.tolist()
        return self._with_turns(drawn, min(self._turns(), default=0) - len(drawn))

    def with_check_stopped(self) -> Self:
        """To stop early is not to skip: the items after the last one that she met are put back."""
        met = max((place + 1 for place, at in enumerate(self.check) if self[at].was_checked), default=0)
        return self.skipped(self.check[:met], is_blind=True).marked(self.check[met:], turn=None)

    def without_check(self) -> Self:
        """Its answers become ordinary labels, which the model learns from."""
        drawn = [at for at, entry in self.entries.items() if entry.turn is not None]
        missing = tuple(each._replace(entry=each.entry._replace(turn=None, is_blind=False)) for each in self.missing)
        return replace(self.marked(drawn, turn=None, is_blind=False), missing=missing, earlier_check="")

    def restored(self, positions: Mapping[str, int]) -> Self:
        """Gives the labels and notes of missing items to those at `positions`, which go by the missing ones' ids."""
        found = {positions[each.id]: each.entry for each in self.missing if each.id in positions}
        entries = {at: entry._replace(copied=self[at].copied) for at, entry in found.items()}
        missing = tuple(each for each in self.missing if each.id not in positions)
        return replace(self.with_entries(entries), missing=missing)

    def with_entries(self, changes: Mapping[int, Entry]) -> Self:
        entries = {**self.entries, **changes}
        for at in [at for at, entry in changes.items() if entry == BLANK]:
            del entries[at]
        return replace(self, entries=entries)

    def settled(self) -> Self:
        """With a class in the codebook for every label."""
        return replace(self, codebook=self.codebook.settled(self.in_use))

    def _turns(self) -> list[int]:
        entries = (*self.entries.values(), *(each.entry for each in self.missing))
        return [entry.turn for entry in entries if entry.turn is not None]

    def _with_turns(self, positions: list[int], first: int) -> Self:
        drawn = {at: self[at]._replace(turn=turn, is_skipped=False) for turn, at in enumerate(positions, first)}
        return self.with_entries(drawn)
