"""The user's labels. A change is on disk before it is in memory, so whatever the page shows as saved is."""

import csv
import os
import threading
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from pydantic import BaseModel, ValidationError

from latentune.data import Dataset, TableItems
from latentune.data.codes import refuse_codes
from latentune.data.labels import check_classes
from latentune.data.tables.cells import trimmed, visible
from latentune.files import write_text
from latentune.io.readers.checks import notes_path
from latentune.io.writers.tables import write_table
from latentune.messages import LatentuneError
from latentune.store.cache import stamp_of

MOST_UNDOS = 200
ITEMS_STAMPED = 20
COLUMNS_STAMPED = 5


class Check(BaseModel, frozen=True):
    """Items drawn at random, by id, with the `guesses` made of them from `labels` labels, before she saw them."""

    guesses: dict[str, str]
    labels: int


class Estimate(BaseModel, frozen=True):
    labels: int
    accuracy: float
    interval: tuple[float, float]


class Notes(BaseModel, frozen=True):
    """What `id,label` has no room for. `chosen` are the ids whose labels are no random sample."""

    chosen: frozenset[str] = frozenset()
    skipped: frozenset[str] = frozenset()
    classes: tuple[str, ...] = ()  # in the order of their keys and colours
    copied: dict[str, str] = {}  # the data's own labels, as they last were
    stamps: dict[str, int] = {}  # of some labelled items' content, where the ids are only their numbers
    check: Check | None = None
    estimates: tuple[Estimate, ...] = ()


@dataclass(frozen=True)
class Saved:
    """Never changed, so that any thread may read it. `labels` go by position, and an empty one was taken away."""

    labels: Mapping[int, str]
    notes: Notes
    revision: int = 0

    def is_open(self, position: int, data: Dataset) -> bool:
        """Whether the item is neither labelled nor skipped."""
        return not self.labels.get(position) and data.ids[position] not in self.notes.skipped


def read_notes(path: Path) -> Notes:
    """Those that go with the labels at `path`."""
    if not notes_path(path).exists():
        return Notes()
    try:
        return Notes.model_validate_json(notes_path(path).read_bytes())
    except ValidationError:
        raise LatentuneError(
            f"{notes_path(path)} is damaged. Delete it: the labels themselves are in {path}."
        ) from None


class Store:
    """Starts from the labels of `data`, overruled by those at `path`, and writes that file at once.

    The `offered` classes are listed even while they have no label.
    """

    def __init__(self, data: Dataset, path: Path, offered: Iterable[str] = ()) -> None:
        check_classes(data)
        refuse_codes(data, "`review`")
        self.path = path
        self._data = data
        self._offered = tuple(offered)
        self._lock = threading.RLock()
        #: For each change, the labels that it replaced and the notes before it.
        self._undos: deque[tuple[dict[int, str], Notes]] = deque(maxlen=MOST_UNDOS)
        self._own = {int(position): data.classes[data.labels[position]] for position in data.labelled}
        self.saved = Saved({}, read_notes(path))
        self.estimates = self.saved.notes.estimates
        self._load()

    @property
    def can_undo(self) -> bool:
        return bool(self._undos)

    def label(self, labels: Mapping[int, str]) -> None:
        """An empty label takes one away. An item's first label counts as chosen, unless the check drew it."""
        with self._lock:
            before = self._fresh()
            new = self._ids(position for position in labels if not before.labels.get(position))
            drawn = new.intersection(before.notes.check.guesses if before.notes.check else ())
            self._change(
                labels, chosen=(before.notes.chosen | new) - drawn, skipped=before.notes.skipped - self._ids(labels)
            )

    def skip(self, positions: Iterable[int]) -> None:
        with self._lock:
            self._change({}, skipped=self._fresh().notes.skipped | self._ids(positions))

    def rename(self, old: str, new: str) -> None:
        """To the name of another class, which merges the two."""
        if old in self._offered:
            raise LatentuneError(f"'{old}' comes from --classes. Rename it in that file, start again, and merge here.")
        with self._lock:
            before = self._fresh()
            classes = before.notes.classes
            check = before.notes.check
            if new not in classes:
                classes = tuple(new if name == old else name for name in classes)
            if check:
                guesses = {name: new if guess == old else guess for name, guess in check.guesses.items()}
                check = Check(guesses=guesses, labels=check.labels)
            self._change({at: new for at, name in before.labels.items() if name == old}, classes=classes, check=check)

    def start_check(self, check: Check) -> None:
        with self._lock:
            self._change({}, check=check, skipped=self._fresh().notes.skipped - set(check.guesses))

    def undo(self) -> list[int]:
        """The last change. Gives the positions of the items that it touched."""
        with self._lock:
            before = self._fresh()
            if not self._undos:
                return []
            labels, last = self._undos[-1]
            restored = {"skipped": last.skipped, "classes": last.classes, "check": last.check}
            self._commit({**before.labels, **labels}, before.notes.model_copy(update=restored))
            self._undos.pop()
            return [*labels, *self._data.find(sorted(before.notes.skipped - last.skipped)).tolist()]

    def note_estimate(self, estimate: Estimate) -> None:
        """It goes to disk with the next change."""
        self.estimates = (*(each for each in self.estimates if each.labels < estimate.labels), estimate)

    def _ids(self, positions: Iterable[int]) -> frozenset[str]:
        return frozenset(self._data.ids[list(positions)].tolist())

    def _change(self, labels: Mapping[int, str], **notes: object) -> None:
        before = self.saved
        undone = {at: before.labels.get(at, "") for at, name in labels.items() if name != before.labels.get(at, "")}
        changed = before.notes.model_copy(update=notes)
        if undone or changed != before.notes:
            self._commit({**before.labels, **labels}, changed)
            self._undos.append((undone, before.notes))

    def _commit(self, labels: Mapping[int, str], notes: Notes) -> None:
        # An empty label is kept only where it overrules one of the data's own.
        labels = {position: name for position, name in sorted(labels.items()) if name or position in self._own}
        present = {*labels.values(), *self._offered} - {""}
        in_order = dict.fromkeys([*notes.classes, *self._offered, *sorted(present)])
        classes = tuple(name for name in in_order if name in present)
        notes = notes.model_copy(update={"classes": classes, "estimates": self.estimates})
        notes = notes.model_copy(update={"stamps": _stamps(self._data, list(labels)[:ITEMS_STAMPED])})
        # Notes first: those on a label that never arrives do no harm.
        write_text(notes_path(self.path), notes.model_dump_json())
        table = pd.DataFrame({"id": self._data.ids[list(labels)], "label": list(labels.values())}, dtype=object)
        write_table(table, self.path, force=True)
        _flush_folder(self.path.resolve().parent)
        self._stamp = self._stamp_on_disk()
        self.saved = Saved(labels, notes, self.saved.revision + 1)

    def _stamp_on_disk(self) -> tuple[int, int] | None:
        return (self.path.stat().st_mtime_ns, self.path.stat().st_size) if self.path.exists() else None

    def _fresh(self) -> Saved:
        """With what another program has written to the file meanwhile, which would otherwise be lost."""
        if self._stamp_on_disk() not in (self._stamp, None):
            self._load()
        return self.saved

    def _load(self) -> None:
        notes = self.saved.notes
        given = _read(self.path, self._data, notes.copied)
        if given:
            self._check_order(notes.stamps)
        labels = self._own | given
        known = set(self._data.ids.tolist())
        check = notes.check if notes.check and known.issuperset(notes.check.guesses) else None
        kept = {"chosen": notes.chosen & known, "skipped": notes.skipped & known, "check": check}
        self._commit(labels, notes.model_copy(update=kept))
        # Only once the file has them, or a kill in between would make the old copies pass for her own.
        copied = {str(self._data.ids[position]): label for position, label in self._own.items()}
        if copied != notes.copied:
            self._commit(labels, self.saved.notes.model_copy(update={"copied": copied}))

    def _check_order(self, stamps: dict[str, int]) -> None:
        positions = self._data.find(list(stamps))
        now = _stamps(self._data, positions[positions >= 0].tolist())
        if 3 * sum(now[name] != stamps[name] for name in now) > len(now):
            raise LatentuneError(
                f"{self.path} names items by their numbers, and {self._data.name} now has other items there. Put them "
                f"back in their order, or choose another -o. If only their cells changed, delete "
                f"{notes_path(self.path)}."
            )


def _stamps(data: Dataset, positions: list[int]) -> dict[str, int]:
    """By id. Items that have ids of their own need none."""
    positions = [at for at in positions if data.ids[at] == str(at) and not data.items.are_files]
    if isinstance(data.items, TableItems):
        columns = islice(data.items.columns.values(), COLUMNS_STAMPED)
        contents: Iterable[object] = zip(
            *(column.cells[data.rows[positions]].tolist() for column in columns), strict=True
        )
    else:
        contents = (data.read([at], data.items.shape).tobytes() for at in positions)
    return {str(at): stamp_of(content) for at, content in zip(positions, contents, strict=True)}


def _read(path: Path, data: Dataset, copied: Mapping[str, str]) -> dict[int, str]:
    """To the letter. The reader of sheets makes guesses, and would take a last label of "average" for a footer.

    Labels that were only `copied` from the data are left out, since the data may have been corrected.
    """
    if not path.exists():
        return {}
    refusal = f"{path} is more than a plain CSV of id and label, and would be replaced. Give it as --labels, not as -o."
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[trimmed(cell) for cell in row] for row in csv.reader(file, strict=True) if any(row)]
    except (UnicodeDecodeError, csv.Error):
        raise LatentuneError(refusal) from None
    if rows[:1] not in ([], [["id", "label"]]) or any(len(row) != 2 for row in rows):
        raise LatentuneError(refusal)
    rows[1:] = [[name, label] for name, label in rows[1:] if copied.get(name) != label]
    positions = data.positions_of([name for name, _ in rows[1:]], str(path)).tolist()
    labels: dict[int, str] = {}
    for position, (name, label) in zip(positions, rows[1:], strict=True):
        if labels.setdefault(position, label) != label:
            raise LatentuneError(f"{path} labels '{name}' both '{labels[position]}' and '{label}'. Keep one.")
    return {position: visible(label) for position, label in labels.items()}


def _flush_folder(folder: Path) -> None:
    """So that a file's replacement outlasts a power cut too. Not every system can."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
